import struct
from types import SimpleNamespace as Namespace

import numpy as np
import pytest
import rawpy
from gain_map_files import box, picture_item
from input_files import TO_REC2020, codes, dng, heic, light, pillow, pq, saved, srgb
from numpy.testing import assert_allclose

from tonewright import read
from tonewright.errors import FileError
from tonewright.io.metadata import exif
from tonewright.io.metadata.exposure import shot_tags
from tonewright.io.metadata.ifd import EXIF_POINTER, LONG, UNDEFINED, Field, serialise, to_block
from tonewright.io.read.raw import USUAL_WHITE, camera_crop, white_of
from tonewright.io.read.raw_tags import tags_of, with_maker_tags

SCENE = light(96, 128, peak=0.6) + 0.02
INSIDE = np.s_[6:-6, 6:-6]


@pytest.mark.parametrize("exposure", [0.25, 1, 1.5])
def test_raw_is_linear_balanced_and_not_brightened(tmp_path, exposure):
    scene = read(saved(tmp_path / "a.DNG", dng(SCENE * exposure)))
    assert_allclose(scene.rgb[INSIDE], SCENE[INSIDE] * exposure, rtol=0.03)


@pytest.mark.parametrize("saturation", [16000, 13600])
def test_clipped_highlights_are_neutral(tmp_path, saturation):
    ramp = np.geomspace(0.1, 6, 128, dtype=np.float32)[:, None] * np.ones((96, 1, 3))
    rgb = read(saved(tmp_path / "a.dng", dng(ramp, saturation=saturation))).rgb[INSIDE]
    ramp, clipping = ramp[INSIDE], (saturation - 512) / (16000 - 512)
    assert (rgb.max(axis=2) / rgb.min(axis=2)).max() < 1.05
    assert_allclose(rgb[ramp < 0.97 * clipping], ramp[ramp < 0.97 * clipping], rtol=0.02)
    assert rgb[ramp > 1.03 * clipping].min() > clipping
    # Red and blue still hold detail after green has clipped.
    assert rgb[0, -1, 1] > 1.4 * clipping


def test_raw_is_upright_and_known_under_another_name(tmp_path):
    scene = read(saved(tmp_path / "a.tif", dng(SCENE, tags=[(274, "H", 1, 6)])))
    assert_allclose(scene.rgb[INSIDE], np.rot90(SCENE, -1)[INSIDE], rtol=0.03)


@pytest.mark.parametrize("is_mosaic", [True, False])
@pytest.mark.parametrize("peak", [1, 60])
def test_float_dng_keeps_its_shadows(tmp_path, peak, is_mosaic):
    ramp = np.geomspace(1e-6, 0.9, 512)[:, None] * np.full((32, 1, 3), [0.5, 1, 0.8]) * peak
    options = {"compression": "zlib", "predictor": True, "tile": (32, 128)}
    data = dng(ramp, dtype="f4", is_mosaic=is_mosaic, tags=[(274, "H", 1, 3)], **options)
    rgb = read(saved(tmp_path / "a.dng", data)).rgb
    assert_allclose(rgb[INSIDE], ramp[::-1, ::-1][INSIDE], rtol=0.01)


@pytest.mark.parametrize("is_mosaic", [True, False])
def test_float_dng_clips_to_neutral(tmp_path, is_mosaic):
    ramp = np.geomspace(0.1, 6, 256)[:, None] * np.ones((32, 1, 3))
    data = dng(ramp, saturation=1, dtype="f2", is_mosaic=is_mosaic)
    rgb = read(saved(tmp_path / "a.dng", data)).rgb[INSIDE]
    assert (rgb.max(axis=2) / rgb.min(axis=2)).max() < 1.02


def sizes(**crop):
    sensor = {"raw_height": 60, "raw_width": 90, "height": 56, "width": 80}
    margins = {"top_margin": 4, "left_margin": 10, "iheight": 56, "iwidth": 80}
    return rawpy.ImageSizes(**sensor, **margins, pixel_aspect=1.0, flip=0, **crop)


@pytest.mark.parametrize(
    ("crop", "window"),
    [
        ((14, 8, 72, 48), np.s_[4:52, 4:76]),
        ((14, 8, 72, 47), np.s_[3:51, 4:76]),
        ((65535, 65535, 0, 0), np.s_[:]),
        ((14, 8, 90, 48), np.s_[:]),
    ],
)
def test_the_cameras_crop_is_taken_if_it_fits(crop, window):
    names = "crop_left_margin", "crop_top_margin", "crop_width", "crop_height"
    pixels = light(56, 80)
    cropped = camera_crop(pixels, sizes(**dict(zip(names, crop, strict=True))))
    assert np.array_equal(cropped, pixels[window])


@pytest.mark.parametrize("white", [0.3, 0.9])
def test_white_is_metered_from_the_preview_however_it_is_turned(white):
    preview = (SCENE / white).clip(0, 1).astype(np.float32)
    assert white_of(SCENE, np.eye(3), np.rot90(preview)) == pytest.approx(white, rel=0.01)


def test_a_preview_without_midtones_gives_the_usual_white():
    assert white_of(SCENE, np.eye(3), np.zeros((8, 8, 3), np.float32)) == USUAL_WHITE


def cr3(preview):
    """A CR3 of 128 x 96 pixels, whose zeroed planes decode to half of the sensor's range."""
    size, plane = (128, 96), 2048

    band = struct.pack(">2H2I", 0xFF03, 8, plane, 1 << 21)

    def planes(number):
        return struct.pack(">2HIB3x", 0xFF02, 8, plane, number << 4 | 8) + band

    sensor = struct.pack(">2HI4x", 0xFF01, 8, 4 * plane) + b"".join(map(planes, range(4)))
    coding = struct.pack(">3H2x4I2B2xI20x", 0xFF00, 48, 0x100, *size, *size, 14, 0x40, len(sensor))
    sensor += bytes(4 * plane)
    camera = to_block(
        {exif.MAKE: Field.of_text("Canon"), exif.MODEL: Field.of_text("Canon EOS R5")}
    )
    tags = box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48"), box(b"CMT1", camera))
    shown = box(b"PRVW", struct.pack(">6x2H2xI", *size, len(preview)), preview)
    shown = box(b"uuid", bytes.fromhex("eaf42b5e1c984b88b9fbb7dc406e4d16"), bytes(8), shown)

    def header(sensor_at):
        table = box(
            b"stbl",
            box(b"stsd", (1).to_bytes(8), box(b"CRAW", bytes(82), box(b"CMP1", coding))),
            box(b"stsc", struct.pack(">4x4I", 1, 1, 1, 1)),
            box(b"stsz", struct.pack(">4x2I", len(sensor), 1)),
            box(b"co64", struct.pack(">4xIQ", 1, sensor_at)),
        )
        media = box(b"mdia", box(b"hdlr", bytes(8), b"vide", bytes(13)), box(b"minf", table))
        movie = box(b"moov", tags, box(b"trak", media))
        return box(b"ftyp", b"crx \0\0\0\1crx isom") + movie + shown

    return header(len(header(0)) + 8) + box(b"mdat", sensor)


def pq_preview(linear):
    """The boxes of Canon's HEVC preview."""
    tags = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
    _, stream, properties = picture_item(heic(codes(pq(linear @ TO_REC2020.T), 16), **tags))
    kept = [box(kind, body) for kind, body in properties if kind in (b"hvcC", b"colr", b"pixi")]
    return b"".join([box(b"CISZ", bytes(12)), *kept, box(b"IMGD", len(stream).to_bytes(4), stream)])


def test_a_pq_preview_gives_the_exposure_that_a_jpeg_preview_does(tmp_path, monkeypatch):
    # The sensor's flat picture is brighter than any real camera's midtones.
    monkeypatch.setattr("tonewright.io.read.raw._WHITE_RANGE", (0.07, 10))
    shown = np.full((96, 128, 3), 0.2, np.float32)
    hdr = read(saved(tmp_path / "a.cr3", cr3(pq_preview(shown))))
    plain = read(saved(tmp_path / "b.cr3", cr3(pillow(codes(srgb(shown))))))
    assert np.array_equal(hdr.rgb, plain.rgb)
    expected = np.median(hdr.rgb @ [0.2126, 0.7152, 0.0722]) / 0.2
    assert [hdr.exposure.white, plain.exposure.white] == pytest.approx([expected] * 2, rel=0.02)


@pytest.mark.parametrize("kept", [20, 150, -30])
def test_a_blanked_pq_preview_gives_the_usual_white_in_silence(tmp_path, capfd, kept):
    preview = pq_preview(np.ones((96, 128, 3)))
    scene = read(saved(tmp_path / "a.cr3", cr3(preview[:kept].ljust(len(preview), b"\0"))))
    assert scene.exposure.white == USUAL_WHITE
    assert capfd.readouterr() == ("", "")


def test_canons_lens_name_is_taken_from_its_maker_note():
    note = struct.pack("<HHHII", 1, 0x95, 2, 16, 200)
    tags = {exif.MAKE: Field.of_text("Canon"), EXIF_POINTER: {0x927C: Field(UNDEFINED, note)}}
    data = to_block(tags).ljust(200, b"\0") + b"EF50mm f/1.8".ljust(16, b"\0")
    assert shot_tags(exif.build(tags_of(data)))[exif.LENS_MODEL].text == "EF50mm f/1.8"


def test_a_crw_gives_camera_date_and_exposure():
    def heap(records):
        body, table = b"", struct.pack("<H", len(records))
        for tag, content in records.items():
            table += struct.pack("<HII", tag, len(content), len(body))
            body += content
        return body + table + struct.pack("<I", len(body))

    inner = heap({0x2807: heap({0x080A: b"Canon\0Canon S1\0"}), 0x180E: struct.pack("<I", 10**9)})
    data = b"II\x1a\0\0\0HEAPCCDR".ljust(26, b"\0") + heap({0x300A: inner})
    shot = Namespace(iso_speed=50.0, shutter_speed=0.00991, aperture=2.798, focal_length=7.09)
    raw = Namespace(other=shot, lens=Namespace(make="", model=""))
    tags = shot_tags(exif.build(with_maker_tags({}, data, raw)))
    texts = [tags[tag].text for tag in (exif.MAKE, exif.MODEL, exif.DATE_TAKEN)]
    assert texts == ["Canon", "Canon S1", "2001:09:09 01:46:40"]
    dials = [tags[tag].numbers[0] for tag in (exif.EXPOSURE_TIME, exif.F_NUMBER, exif.ISO)]
    assert dials == [0.01, 2.8, 50]


def test_a_real_cr2(data):
    scene = read(data / "formats/raw/IMG_5952.CR2")
    assert scene.rgb.shape == (2336, 3504, 3)
    assert shot_tags(scene.metadata["exif"])[exif.LENS_MODEL].text == "EF-S18-55mm f/3.5-5.6"


def test_a_real_crw_agrees_with_its_thumbnail(data):
    scene, camera = (read(data / f"formats/raw/CRW_0119.{kind}") for kind in ("CRW", "THM"))
    ours, theirs = (shot_tags(each.metadata["exif"]) for each in (scene, camera))
    for tag in (exif.MAKE, exif.MODEL, exif.DATE_TAKEN):
        assert ours[tag].text == theirs[tag].text
    for tag in (exif.EXPOSURE_TIME, exif.F_NUMBER):
        assert ours[tag].numbers == theirs[tag].numbers
    dark_third = [np.quantile(each.rgb[::4, ::4, 1], 0.3) for each in (scene, camera)]
    assert dark_third[0] / scene.exposure.white == pytest.approx(dark_third[1], rel=0.15)


def test_a_cr2_that_is_cut_short_is_refused_in_silence(tmp_path, capfd):
    directory = serialise({273: Field.of(LONG, 100), 279: Field.of(LONG, 5000)}, 16)
    data = (b"II*\0\x10\0\0\0CR\2\0\x10\0\0\0" + directory).ljust(5099, b"\0")
    with pytest.raises(FileError, match="the pixels end early"):
        read(saved(tmp_path / "a.CR2", data))
    assert capfd.readouterr() == ("", "")
