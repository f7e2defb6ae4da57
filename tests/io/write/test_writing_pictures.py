import io
import tracemalloc

import cv2
import imagecodecs
import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, JpegImagePlugin
from writing_samples import PICTURE_SUFFIXES, camera_exif, decoded, exiftool, picture, scene

from tonewright import FileError, InputError, read, tonemap, write
from tonewright.image.quantise import Quantiser
from tonewright.io.write import ALPHA_SUFFIXES, DEPTHS, RADIANCE_SUFFIXES, avif, tiff, webp
from tonewright.io.write.record import read_record
from tonewright.metrics.tmqi import tmqi

DECODERS = {".png": imagecodecs.png_decode, ".tif": imagecodecs.tiff_decode}


def test_suffix_tables():
    assert set(DEPTHS) == {*PICTURE_SUFFIXES, ".jpeg", ".tiff"}
    assert set(DEPTHS) - ALPHA_SUFFIXES == {".jpg", ".jpeg"}
    assert not RADIANCE_SUFFIXES & set(DEPTHS)


@pytest.mark.parametrize("suffix", DECODERS)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", ">u2"])
@pytest.mark.parametrize("shape", [(1, 1), (301, 1), (7, 5, 3), (300, 400, 4)])
def test_png_and_tiff_are_exact(tmp_path, suffix, dtype, shape):
    pixels = np.random.default_rng(1).integers(0, 65536, shape).astype(dtype)[::-1]
    write(path := tmp_path / f"a{suffix}", pixels)
    assert np.array_equal(DECODERS[suffix](path.read_bytes()), pixels)


@pytest.mark.parametrize("suffix", DECODERS)
def test_floats_become_sixteen_bits(tmp_path, suffix):
    write(path := tmp_path / f"a{suffix}", np.array([[-0.1, 0, 0.25, 1, 1.1]]))
    assert DECODERS[suffix](path.read_bytes()).tolist() == [[0, 0, 16384, 65535, 65535]]


@pytest.mark.parametrize("suffix", [".JPEG", ".webp", ".avif"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_compressed_formats_keep_the_colours(tmp_path, suffix, channels, scale):
    pixels = picture(channels=channels)
    write(path := tmp_path / f"ü b{suffix}", pixels * scale)
    result = np.atleast_3d(decoded(path))
    error = result - np.atleast_3d(pixels).astype(float)
    assert result.shape[2] <= 3
    assert np.abs(error).mean() < 1
    assert np.abs(error.mean(axis=(0, 1))).max() < 0.25


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_lower_quality_is_smaller(tmp_path, suffix, channels):
    grain = np.random.default_rng(0).integers(0, 256, (48, 64, channels), np.uint8)
    pixels = picture() if channels == 3 else grain
    write(low := tmp_path / f"low{suffix}", pixels, quality=40)
    write(high := tmp_path / f"high{suffix}", pixels)
    assert low.stat().st_size < high.stat().st_size


def test_a_large_webp_is_still_lossless(tmp_path, monkeypatch):
    monkeypatch.setattr(webp, "_MOST_CAREFUL_PIXELS", 0)
    write(path := tmp_path / "a.webp", pixels := picture(700, 700))
    assert np.array_equal(decoded(path), pixels)


@given(st.integers(1, 700), st.integers(1, 70), st.integers(1, 100), st.sampled_from([1, 3]))
def test_a_jpeg_of_bands_equals_one_encoded_whole(tmp_path_factory, rows, columns, quality, planes):
    pixels = picture(rows, columns, planes)
    write(path := tmp_path_factory.mktemp("bands") / "a.jpg", pixels, quality=quality)
    with Image.open(path) as ours:
        options = {"qtables": ours.quantization, "subsampling": 0 if quality >= 90 else 2}
        Image.fromarray(pixels).save(whole := io.BytesIO(), "JPEG", **options)
    assert np.array_equal(decoded(path), decoded(whole))


def test_the_widest_jpeg(tmp_path):
    pixels = picture(72, 65_500, 1)
    write(path := tmp_path / "a.jpg", pixels)
    assert cv2.absdiff(decoded(path), pixels).max() <= 2


def test_jpeg_keeps_full_chroma_and_copies_nothing_whole(tmp_path):
    pixels = picture(2000, 2000)
    write(path := tmp_path / "a.jpg", pixels[:8])
    tracemalloc.start()
    write(path, pixels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < pixels.nbytes / 4
    with Image.open(path) as image:
        assert JpegImagePlugin.get_sampling(image) == 0


@pytest.mark.parametrize("suffix", PICTURE_SUFFIXES)
@pytest.mark.parametrize("colour", [(100, 140, 200), (180, 180, 180)])
def test_a_clear_sky_does_not_band(tmp_path, suffix, colour):
    rows, columns = np.mgrid[:384, :384]
    distance = np.hypot(rows + 300, columns - 100) / 512
    sky = (colour + distance[..., None] * (12, 10, 7)).astype(np.float32)

    def bands(pixels):
        error = pixels - sky
        steps = cv2.GaussianBlur(error, (0, 0), 3) - cv2.GaussianBlur(error, (0, 0), 24)
        return steps[16:-16, 16:-16].std()

    dithered = Quantiser(np.dtype(np.uint8), 384)(cv2.split(sky / 255), slice(0, 384))
    write(path := tmp_path / f"a{suffix}", dithered)
    assert bands(decoded(path)) < 0.6 * bands(np.rint(sky))


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif"])
def test_alpha_stays_straight(tmp_path, suffix):
    pixels = picture(channels=4)
    write(path := tmp_path / f"a{suffix}", pixels)
    assert np.abs(decoded(path) - pixels.astype(float)).mean(axis=(0, 1)).max() < 1


@pytest.mark.parametrize(("channels", "gamut"), [(1, "srgb"), (3, "srgb"), (4, "p3")])
def test_a_huge_avif_is_a_grid_of_bands(tmp_path, monkeypatch, channels, gamut):
    monkeypatch.setattr(avif, "_LARGEST_SINGLE", 0)
    monkeypatch.setattr(avif, "_BAND_PIXELS", 0)
    pixels, source = picture(150, 91, channels), scene(150, 91, exif=camera_exif())
    pixels = np.atleast_3d(pixels)
    pixels[:64, :, 3:] = 255
    write(path := tmp_path / "a.avif", pixels, source=source, gamut=gamut, record={"note": "Grid"})
    assert b"grid" in path.read_bytes()[:1000]
    assert np.abs(np.atleast_3d(decoded(path)) - pixels.astype(float)).mean(axis=(1, 2)).max() < 1
    assert read(path).rgb.shape == (150, 91, 3)
    assert read_record(path)["note"] == "Grid"
    with Image.open(path) as image:
        assert image.getexif()[0x010F] == "Acme"
        assert ("icc_profile" in image.info) == (gamut == "p3")


def test_tiff_alpha_is_tagged_as_straight(tmp_path):
    write(path := tmp_path / "a.tif", picture(channels=4))
    with Image.open(path) as image:
        assert image.tag_v2[338] == (2,)


def test_a_jpeg_lays_alpha_over_black(tmp_path):
    write(path := tmp_path / "a.jpg", np.full((16, 16, 4), (200, 100, 50, 102), np.uint8))
    assert np.abs(decoded(path) - np.array([80, 40, 20])).max() <= 1


def test_a_tiff_past_the_classic_limit_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "_CLASSIC_LIMIT", 1000)
    pixels = picture(400, 400)
    write(path := tmp_path / "a.tif", pixels, record={"note": "Big"})
    assert path.read_bytes().startswith(b"II+")
    assert np.array_equal(oiio.ImageBuf(str(path)).get_pixels(oiio.UINT8), pixels)
    assert read_record(path)["note"] == "Big"


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".webp"])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_profile_is_srgb(tmp_path, suffix, channels):
    write(path := tmp_path / f"a{suffix}", picture(channels=channels))
    with Image.open(path) as image:
        profile = io.BytesIO(image.info["icc_profile"])
        converted = ImageCms.profileToProfile(
            image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        assert cv2.absdiff(np.array(converted), np.array(image.convert("RGB"))).max() <= 1


def test_a_grey_avif_stays_grey_at_the_highest_quality(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
    write(tmp_path / "a.avif", ramp, quality=100)
    shown = Image.open(tmp_path / "a.avif")
    assert shown.mode == "L"
    assert np.abs(np.asarray(shown, int) - ramp).max() <= 1


def test_png_and_avif_name_srgb(tmp_path):
    write(tmp_path / "a.png", picture())
    write(tmp_path / "a.avif", picture())
    assert exiftool(tmp_path / "a.png")["PNG:SRGBRendering"] == 0
    tags = exiftool(tmp_path / "a.avif")
    assert (tags["QuickTime:ColorPrimaries"], tags["QuickTime:TransferCharacteristics"]) == (1, 13)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("a.jpg", (1, 65_501)),
        ("a.webp", (16_384, 1)),
        ("a.avif", (1, 32_769)),
        ("a.avif", (20_000, 20_000)),
        ("a.png", (1, 1_000_001)),
    ],
)
def test_sizes_past_a_format_are_refused(tmp_path, name, shape):
    with pytest.raises(FileError, match=r"too large for \w+, whose limit is"):
        write(tmp_path / name, np.broadcast_to(np.uint8(0), shape))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "width"), [("a.webp", 16_383), ("a.png", 1_000_000)])
def test_sizes_at_the_limit_are_written(tmp_path, name, width):
    write(tmp_path / name, np.zeros((1, width, 3), np.uint8))
    assert decoded(tmp_path / name).shape == (1, width, 3)


@pytest.mark.parametrize(
    ("name", "pixels", "options", "message"),
    [
        ("a.bmp", picture(), {}, "choose from"),
        ("a.png", np.zeros((4, 4, 2), np.uint8), {}, "shape"),
        ("a.png", np.zeros((0, 4, 3), np.uint8), {}, "shape"),
        ("a.png", np.zeros((4, 4), np.int64), {}, "int64"),
        ("a.png", np.full((4, 4), 255.0), {}, "0 to 1"),
        ("a.png", np.full((4, 4), np.nan), {}, "0 to 1"),
        ("a.jpg", scene(), {}, "tone-map"),
        ("a.jpg", picture(), {"quality": 0}, "quality"),
        ("a.hdr", scene(), {"copyright": "a\0"}, "printable"),
        ("a.exr", picture(), {}, "floats"),
    ],
)
def test_bad_input_is_refused(tmp_path, name, pixels, options, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / name, pixels, **options)
    assert not list(tmp_path.iterdir())


def test_jpeg_keeps_tmqi(tmp_path, data):
    light = read(data / "hdr/test/memorial.hdr")
    pixels = tonemap(light, "curve")
    write(path := tmp_path / "a.jpg", pixels)
    assert tmqi(light.rgb, decoded(path))[0] > tmqi(light.rgb, pixels)[0] - 0.002


def test_a_png_is_small_for_a_clean_gradient_and_for_grain(tmp_path):
    ramp = np.linspace(0.3, 0.7, 600, dtype=np.float32)[:, None].repeat(1500, axis=1)
    clean = Quantiser(np.dtype(np.uint8), 1500)([ramp * 0.6, ramp * 0.8, ramp], slice(0, 600))
    grainy = clean + np.random.default_rng(0).integers(0, 4, clean.shape, np.uint8)
    for pixels, most_bits in ((clean, 1.5), (grainy, 8.5)):
        write(tmp_path / "a.png", pixels)
        np.testing.assert_array_equal(np.asarray(Image.open(tmp_path / "a.png")), pixels)
        assert (tmp_path / "a.png").stat().st_size * 8 / ramp.size < most_bits
