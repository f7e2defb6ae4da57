import struct
from types import SimpleNamespace as Namespace

import numpy as np
import pytest
import rawpy
from input_files import dng, light, saved, srgb
from numpy.testing import assert_allclose

from tonewright import read
from tonewright.errors import FileError
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import EXIF_POINTER, LONG, UNDEFINED, Field, serialise, to_block
from tonewright.io.metadata.light_level import shot_tags
from tonewright.io.read.raw import USUAL_WHITE, camera_crop, preview_of, white_of
from tonewright.io.read.raw_tags import completed, tags_of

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
    preview = np.rint(srgb((SCENE / white).clip(0, 1)) * 255).astype(np.uint8)
    assert white_of(SCENE, np.eye(3), np.rot90(preview)) == pytest.approx(white, rel=0.01)


def test_a_preview_without_midtones_gives_the_usual_white():
    assert white_of(SCENE, np.eye(3), np.zeros((8, 8, 3), np.uint8)) == USUAL_WHITE


def test_a_preview_in_a_codec_that_rawpy_lacks_is_left_out():
    def extract_thumb():
        raise NotImplementedError("thumb type: 4")

    assert preview_of(Namespace(extract_thumb=extract_thumb)) is None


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
    tags = shot_tags(exif.build(completed({}, data, raw)))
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
