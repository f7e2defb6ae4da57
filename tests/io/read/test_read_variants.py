"""Less usual ways to write a picture give the same light as the plain one."""

import io
import struct

import gain_map_files as containers
import imagecodecs
import input_files as files
import numpy as np
import pytest
import tifffile
from input_files import TO_REC2020, codes, light, saved, srgb
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

from tonewright import FileError, InputError, read
from tonewright.image.rows import whole
from tonewright.io.colorspace.primaries import to_rec709
from tonewright.io.metadata import xmp
from tonewright.io.read.reader import opened_scene

LIGHT, DIM = light(), light(peak=1)
CODES, DEEP = codes(srgb(DIM)), codes(srgb(DIM), 16)


@pytest.fixture
def scene_of(tmp_path):
    return lambda data: read(saved(tmp_path / "a", data))


@pytest.mark.parametrize("stream_above", [None, 0])
def test_radiance_exposure_and_colour_correction_are_undone(tmp_path, stream_above):
    header = "FORMAT=32-bit_rle_rgbe\nEXPOSURE=8\nEXPOSURE= 5e-1\nCOLORCORR=2 1 1\n\tEXPOSURE=9"
    data = files.radiance(LIGHT * [8, 4, 4], header=header + "\nEXPOSURE=0")
    with opened_scene(saved(tmp_path / "a", data), None, None, stream_above=stream_above) as scene:
        assert_allclose(whole(scene.rgb), LIGHT, rtol=0.04)


def test_radiance_pixels_are_made_square(scene_of):
    assert scene_of(files.radiance(LIGHT, header="PIXASPECT=2")).rgb.shape == (64, 48, 3)
    assert scene_of(files.radiance(LIGHT, "+X 32 -Y 48", "PIXASPECT=2")).rgb.shape == (96, 32, 3)


@pytest.mark.parametrize("compression", ["zstd", "lzma", "lerc"])
def test_tiff_compressions(scene_of, compression):
    for pixels in (LIGHT, DEEP, np.dstack([CODES, CODES[..., 0]])):
        plain, packed = (scene_of(files.tiff(pixels, compression=c)) for c in (None, compression))
        assert_array_equal(packed.rgb, plain.rgb)
        assert_array_equal(packed.alpha, plain.alpha)


@pytest.mark.parametrize("grey", [CODES[..., 1], DEEP[..., 1], DIM[..., 1], DIM[..., 1] > 0.2])
def test_tiff_in_which_white_is_zero(scene_of, grey):
    inverted = files.tiff(1 - grey if grey.dtype.kind == "f" else ~grey, photometric="miniswhite")
    assert_allclose(scene_of(inverted).rgb, scene_of(files.tiff(grey)).rgb, atol=1e-6)


@pytest.mark.parametrize("subifds", [0, 1])
def test_tiff_that_starts_with_a_preview(scene_of, subifds):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(CODES[::4, ::4], subfiletype=1, subifds=subifds, metadata=None)
        writer.write(LIGHT, photometric="rgb", metadata=None)
    assert_array_equal(scene_of(file.getvalue()).rgb, LIGHT)


def test_logl_tiff(scene_of):
    steps = np.floor(256 * (np.log2(LIGHT[..., 1]) + 64)).astype(">u2")
    # Each row is its high bytes and then its low bytes, each as one literal run.
    planes = steps.view(np.uint8).reshape(32, 48, 2).swapaxes(1, 2)
    strip = np.concatenate([np.full((32, 2, 1), 48, np.uint8), planes], axis=2).tobytes()
    file = io.BytesIO()
    tifffile.imwrite(file, iter([strip]), shape=(32, 48), dtype="i2", compression="zlib")
    file.seek(0)
    with tifffile.TiffFile(file) as opened:
        opened.pages.first.tags["Compression"].overwrite(34676)
        opened.pages.first.tags["PhotometricInterpretation"].overwrite(32844)
    assert_allclose(scene_of(file.getvalue()).rgb, LIGHT[..., [1, 1, 1]], rtol=3e-3)


def test_lab_tiff(scene_of):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(Image.fromarray(CODES))
    file = io.BytesIO()
    lab.save(file, "TIFF")
    assert_allclose(scene_of(file.getvalue()).rgb, DIM, atol=0.02)


@pytest.mark.parametrize("stray", [1.02, 50, np.inf])
def test_a_stray_sample_leaves_a_float_tiffs_profile_in_force(scene_of, stray):
    values = srgb(DIM).astype(np.float32)
    values[0, 0, 0] = stray
    scene = scene_of(files.tiff(values, iccprofile=imagecodecs.cms_profile("srgb")))
    assert_allclose(scene.rgb[1:], DIM[1:], rtol=1e-4)


def cmyk(kind, **options):
    inks = np.dstack([~CODES, np.full((32, 48), 51, np.uint8)])
    file = io.BytesIO()
    Image.frombytes("CMYK", (48, 32), inks.tobytes()).save(file, kind, **options)
    return file.getvalue()


def grey_press():
    """A CMYK profile in which black ink takes L* from 100 to 0, and no other ink shows."""
    corners = np.array([[0xFF00, 0x8000, 0x8000], [0, 0x8000, 0x8000]] * 8, ">u2").tobytes()
    ramp, identity = b"\0\0\xff\xff", (np.eye(3) * 65536).astype(">i4").tobytes()
    table = b"mft2\0\0\0\0\4\3\2\0" + identity + b"\0\2\0\2" + 4 * ramp + corners + 3 * ramp
    header = (
        (144 + len(table)).to_bytes(4) + bytes(4) + b"\2\0\0\0prtrCMYKLab " + bytes(12) + b"acsp"
    )
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize(("kind", "options"), [("JPEG", {"quality": 100}), ("TIFF", {})])
def test_cmyk(scene_of, kind, options):
    assert_allclose(srgb(scene_of(cmyk(kind, **options)).rgb) * 255, CODES * 0.8, atol=2)
    printed = scene_of(cmyk(kind, icc_profile=grey_press(), **options))
    assert_allclose(printed.rgb, ((80 + 16) / 116) ** 3, atol=0.015)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    "profile",
    [grey_press(), imagecodecs.cms_profile("gray", gamma=1.0), files.icc()[:200]],
    ids=["cmyk", "grey", "damaged"],
)
def test_a_profile_that_cannot_apply_is_left_out_with_a_notice(scene_of, kind, profile):
    scene = scene_of(files.pillow(CODES, kind, icc_profile=profile))
    assert_array_equal(scene.rgb, scene_of(files.pillow(CODES, kind)).rgb)
    (notice,) = scene.metadata["notices"]
    assert "ICC profile" in notice


@pytest.mark.parametrize(
    ("code", "chromaticities"),
    [
        (4, (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.310, 0.316)),
        (8, (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, 0.310, 0.316)),
        (22, (0.630, 0.340, 0.295, 0.605, 0.155, 0.077, 0.3127, 0.329)),
    ],
)
def test_the_rarer_cicp_primaries(scene_of, code, chromaticities):
    scene = scene_of(files.png(codes(DIM, 16), cICP=bytes([code, 8, 0, 1])))
    assert_allclose(scene.rgb, DIM @ to_rec709(chromaticities).T, atol=1e-4)


def test_a_still_with_videos_curve_keeps_the_look_that_viewers_give_it(scene_of):
    assert_allclose(scene_of(files.avif(CODES, primaries=1, transfer=1)).rgb, DIM, atol=0.02)


def test_hlg_shows_mid_grey_at_26_nits(scene_of):
    # ITU-R BT.2408, table 1.
    scene = scene_of(files.png(codes(np.full((4, 4, 3), 0.38), 16), cICP=bytes([9, 18, 0, 1])))
    assert_allclose(scene.rgb * 203, 26, atol=0.5)


def test_the_smallest_jpeg_xl_files(scene_of):
    data = imagecodecs.jpegxl_encode(np.full((1, 1, 3), 255, np.uint8), lossless=True)
    assert len(data) < 40
    assert_array_equal(scene_of(data).rgb, np.ones((1, 1, 3)))
    with pytest.raises(FileError, match="damaged"):
        scene_of(data[:-3])


def test_premultiplied_jpeg_xl(scene_of):
    alpha = np.tile(np.linspace(1, 0.1, 48)[:, None], (32, 1, 1))
    pixels = codes(np.dstack([DIM * alpha, alpha]), 16)
    data = bytearray(imagecodecs.jpegxl_encode(pixels, lossless=True, usecontainer=False))
    # The encoder has no such option, so the alpha channel's flag is set in its header.
    flag = 8 * data.index(b"\xff\x0a") + 16 + 9 + 14 + 16
    data[flag // 8] |= 1 << flag % 8
    assert_allclose(scene_of(data).rgb, DIM * alpha, atol=1e-3)


@pytest.mark.parametrize("kind", ["AVIF", "WEBP", "PNG", "JXL"])
def test_an_animation_gives_its_first_frame(scene_of, kind):
    frames = [CODES, ~CODES, CODES[::-1]]
    if kind == "JXL":
        data = imagecodecs.jpegxl_encode(np.stack(frames), lossless=True)
    else:
        more = {"save_all": True, "append_images": list(map(Image.fromarray, frames[1:]))}
        data = files.pillow(CODES, kind, lossless=True, quality=100, subsampling="4:4:4", **more)
    assert_allclose(scene_of(data).rgb, DIM, atol=0.03)


def pq_file(kind, scene):
    signal = files.pq(scene @ TO_REC2020.T)
    if kind == "avif":
        return files.avif(codes(signal, 10), 10, primaries=9, transfer=16)
    tags = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
    return files.heic(codes(signal, 16), **tags)


@pytest.mark.parametrize("kind", ["avif", "heic"])
def test_pq_that_only_the_coded_stream_states(scene_of, kind):
    scene = scene_of(pq_file(kind, LIGHT).replace(b"colr", b"free"))
    assert_allclose(scene.rgb, LIGHT, rtol=0.06)
    assert scene.exposure.kind == "display"


def test_pq_in_the_stream_of_an_animation(scene_of):
    frames = np.stack([codes(files.pq(LIGHT @ TO_REC2020.T), 10)] * 2)
    data = files.avif(frames, 10, primaries=9, transfer=16, pixelformat="yuv444")
    assert_allclose(scene_of(data.replace(b"colr", b"free")).rgb, LIGHT, rtol=0.06)


def test_heif_with_a_mini_box(scene_of):
    scene = light(64, 64)
    _, content, properties = containers.picture_item(pq_file("heic", scene))
    configuration = dict(properties)[b"hvcC"]
    # Full range and CICP; 4:4:4; upright; 64 x 64; 10 bits; Rec. 2020 and PQ; the two lengths.
    fields = f"00 0 0 1 0 1 0 0 0 0 11 000 0 {63:07b} {63:07b} 1 001 {9:08b} {16:08b} {9:08b}"
    fields = f"{fields} 1 1 {len(configuration):012b} {len(content) - 1:028b}".replace(" ", "")
    header = int(fields + "0" * (-len(fields) % 8), 2).to_bytes(-(-len(fields) // 8))
    mini = containers.box(b"mini", header, configuration, content)
    assert_allclose(scene_of(containers.box(b"ftyp", b"mif3heic") + mini).rgb, scene, rtol=0.06)


def with_segments(jpeg, marker, *bodies):
    segments = (bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for body in bodies)
    return jpeg[:2] + b"".join(segments) + jpeg[2:]


def test_extended_xmp_joins_the_main_packet(scene_of):
    core, digest = "http://purl.org/dc/elements/1.1/", "A" * 32
    rights = f'<dc:rights xmlns:dc="{core}">Ours</dc:rights>'
    main = files.xmp_packet("xmpNote", xmp.NOTE, rights, HasExtendedXMP=digest)
    extension = files.xmp_packet("dc", core, description="x" * 70000)
    prefix = b"http://ns.adobe.com/xmp/extension/\0" + digest.encode() + len(extension).to_bytes(4)
    pieces = [prefix + at.to_bytes(4) + extension[at : at + 60000] for at in (60000, 0)]
    scene = scene_of(with_segments(files.pillow(CODES, xmp=main), 0xE1, *pieces))
    assert xmp.parse(scene.metadata["xmp"]).values(core) == {
        "rights": "Ours",
        "description": "x" * 70000,
    }


def test_the_iptc_block_is_kept(scene_of):
    record = b"\x1c\2\x19\0\3sea"
    block = b"Photoshop 3.0\08BIM\4\4\0\0" + len(record).to_bytes(4) + record
    assert scene_of(with_segments(files.pillow(CODES), 0xED, block)).metadata["iptc"] == block
    tagged = files.tiff(CODES, extratags=[(33723, 7, len(record), record)])
    assert scene_of(tagged).metadata["iptc"] == record


def test_file_objects(tmp_path):
    path = files.image(tmp_path / "a.exr", LIGHT)
    inside = io.BytesIO(b"skip" + path.read_bytes())
    inside.seek(4)
    with path.open("rb") as file:
        for each in (file, inside):
            assert_array_equal(read(each).rgb, LIGHT)
            assert not each.closed
    with saved(path, b"text").open("rb") as file, pytest.raises(FileError, match=r"a\.exr: not an"):
        read(file)


@pytest.mark.parametrize("source", [None, 3, b"bytes", io.StringIO("text"), LIGHT])
def test_what_is_no_file_is_an_input_error(source):
    with pytest.raises(InputError, match="expected a path or a file"):
        read(source)


def test_a_full_range_heif_stream_overrules_a_limited_container(scene_of):
    data = files.heic(DEEP, matrix_coefficients=6, full_range_flag=1)
    flag = data.index(b"nclx") + 10
    assert data[flag] == 0x80
    assert_allclose(scene_of(data[:flag] + b"\0" + data[flag + 1 :]).rgb, DIM, atol=5e-3)


@pytest.mark.parametrize(("dtype", "channels"), [("f2", 4), ("f4", 4), ("f2", 3)])
def test_a_jpeg_xr_of_floats_is_scrgb(scene_of, dtype, channels):
    wide = LIGHT * np.float32([1, 1, -0.1])
    values = np.dstack([wide * 203 / 80, np.ones((32, 48))])[..., :channels].astype(dtype)
    scene = scene_of(imagecodecs.jpegxr_encode(values))
    assert_allclose(scene.rgb, wide, rtol=2e-3)
    assert (scene.exposure.kind, scene.alpha) == ("display", None)


@pytest.mark.parametrize(("turn", "expected"), [(0, DIM), (1, DIM[::-1]), (4, np.rot90(DIM, -1))])
def test_a_jpeg_xr_of_codes_is_srgb_and_upright(scene_of, turn, expected):
    entry = struct.pack("<HHI", 0xBC02, 4, 1)
    data = imagecodecs.jpegxr_encode(DEEP).replace(entry + b"\0", entry + bytes([turn]))
    assert_allclose(scene_of(data).rgb, expected, atol=1e-3)
