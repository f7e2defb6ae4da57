import io

import cv2
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from writing_samples import EDITOR_XMP, camera_exif, decoded, exiftool, picture, run_tool, scene

from tonewright import InputError, Scene, read, tonemap, write
from tonewright.image.rgb import linear_to_srgb, luminance, srgb_to_linear
from tonewright.image.scene import StatedExposure
from tonewright.io.write.highlights import gain_map
from tonewright.io.write.record import read_record


def lit_room(**metadata):
    """A wall that brightens by 7 stops to the right, and a lamp crossed by a dark bar."""
    light = np.tile(np.geomspace(0.02, 2.5, 256), (192, 1))
    light[40:100, 60:140] = 500
    light[66:74, 60:140] = 0.05
    return Scene((light[..., None] * (1, 0.95, 0.85)).astype(np.float32), metadata=metadata)


def linear(pixels):
    return srgb_to_linear(pixels / np.float32(255))


def on_hdr_screen(content):
    return imagecodecs.ultrahdr_decode(content)[..., :3].astype(np.float32)


def stops_gained(path):
    return np.log2(
        (luminance(on_hdr_screen(path.read_bytes())) + 1e-3)
        / (luminance(linear(decoded(path))) + 1e-3)
    )


@pytest.mark.parametrize("headroom", [1, 2, 3.5])
@pytest.mark.parametrize("size", [None, 101])
def test_libultrahdr_shows_what_was_meant(tmp_path, headroom, size):
    source = lit_room()
    pixels = tonemap(source, "curve", size=size)
    write(path := tmp_path / "a.jpg", pixels, source=source, gain_map=headroom)
    write(plain := tmp_path / "b.jpg", pixels, source=source)
    assert np.array_equal(decoded(path), decoded(plain))

    gained = stops_gained(path)
    meant = gain_map(pixels, source.rgb, headroom) / 255 * headroom
    assert np.abs(gained - meant).mean() < 0.02
    assert np.quantile(np.abs(gained[pixels.max(axis=2) <= 128]), 0.99) < 0.03 * headroom
    assert gained[len(gained) * 52 // 192, gained.shape[1] * 100 // 256] > 0.9 * headroom
    assert on_hdr_screen(path.read_bytes()).max() <= 2**headroom * 1.001


@pytest.mark.parametrize(
    "name", [b"urn:iso:std:iso:ts:21496:-1", b"http://ns.adobe.com/xap/1.0/\0"], ids=["xmp", "iso"]
)
def test_either_description_alone_gives_the_same(tmp_path, name):
    source = lit_room()
    write(path := tmp_path / "a.jpg", tonemap(source, "curve"), source=source, gain_map=1.7)
    content = path.read_bytes()
    assert content.count(name) == 2
    hidden = content.replace(name, b"x" * len(name))
    assert np.allclose(on_hdr_screen(hidden), on_hdr_screen(content), rtol=2e-3)


def test_the_container_and_the_other_metadata_agree(tmp_path):
    source = lit_room(exif=camera_exif(), xmp=EDITOR_XMP)
    path = tmp_path / "a.jpg"
    write(path, tonemap(source, "curve"), source=source, gain_map=2, record={"note": "Record"})
    tags = exiftool(path)
    second = run_tool("exiftool", "-b", "-MPImage2", path)
    assert path.read_bytes()[tags["MPImage1:MPImageLength"] :] == second
    assert tags["XMP-Container:DirectoryItemLength"] == len(second)
    assert (tags["IFD0:Make"], tags["XMP-xmp:Rating"]) == ("Acme", 4)
    assert read_record(path)["note"] == "Record"
    with Image.open(io.BytesIO(second)) as image:
        assert b'hdrgm:GainMapMax="2.0' in image.info["xmp"]


@pytest.mark.parametrize("options", [{}, {"size": 101}, {"crop": "0.2,0.1,0.9,0.6"}])
def test_a_gain_map_photograph_keeps_its_own_gain(tmp_path, options):
    """Its midtones gain too, and its peak is over the default headroom."""
    ordinary = linear(picture(192, 256))
    stops = np.tile(np.linspace(-0.5, 3.5, 256, dtype=np.float32), (192, 1))
    exposure = StatedExposure("finished", rendition=ordinary)
    source = Scene(ordinary * 2 ** stops[..., None], exposure=exposure)
    pixels = tonemap(source, **options)
    write(path := tmp_path / "a.jpg", pixels, source=source, gain_map="auto")
    kept = stops[:, 51:230] if "crop" in options else stops
    expected = cv2.resize(kept, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.quantile(np.abs(stops_gained(path) - expected), 0.95) < 0.1
    write(path, pixels, source=source, gain_map=1)
    assert 0.9 < stops_gained(path).max() < 1.3


def test_a_gradient_stays_smooth_and_in_order():
    light = np.tile(np.geomspace(0.01, 300, 1024, dtype=np.float32)[:, None], (32, 1, 3))
    pixels = tonemap(light, "curve")
    shown = np.log2(luminance(linear(pixels)) + 1e-4) + gain_map(pixels, light, 2) / 255 * 2
    steps = np.diff(shown.mean(axis=0)[300::8])
    assert 0 < steps.min() < steps.max() < 0.15


def test_what_was_not_compressed_gains_nothing():
    light = np.tile(np.linspace(0.01, 1, 256, dtype=np.float32)[:, None], (16, 1, 3))
    pixels = np.rint(linear_to_srgb(light) * 255).astype(np.uint8)
    assert gain_map(pixels, light * 37, 2).max() <= 2


def test_a_small_loss_comes_back_whole():
    light = np.tile(np.linspace(0.01, 3, 600, dtype=np.float32)[:, None], (16, 1, 3))
    pixels = np.rint(linear_to_srgb(light.clip(0, 1)) * 255).astype(np.uint8)
    restored = linear(pixels) * 2 ** (gain_map(pixels, light, 2)[..., None] / 255 * 2)
    assert np.allclose(restored[:, 40:], light[:, 40:], rtol=0.02)


@given(st.integers(-12, 30), st.integers(0, 99))
def test_the_unit_of_light_does_not_matter(exponent, seed):
    noise = np.random.default_rng(seed).normal(0, 3, (6, 6, 1)).astype(np.float32)
    light = np.exp(cv2.resize(noise, (32, 32)))[..., None].repeat(3, axis=2)
    pixels = np.rint(linear_to_srgb(light / (1 + light)) * 255).astype(np.uint8)
    scaled = gain_map(pixels, light * np.float32(10.0**exponent), 2)
    assert cv2.absdiff(scaled, gain_map(pixels, light, 2)).max() <= 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0, 1e-30, 1, 3e38])
@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (16, 16, 4)])
def test_plain_images_gain_nothing(tmp_path, level, shape):
    source = Scene(np.full((*shape[:2], 3), level, np.float32))
    write(path := tmp_path / "a.jpg", np.full(shape, 240, np.uint8), source=source, gain_map=2)
    content = path.read_bytes()
    assert decoded(io.BytesIO(content[content.rindex(b"\xff\xd8\xff\xe1") :])).max() == 0


@pytest.mark.parametrize(
    ("name", "source", "headroom", "message"),
    [
        ("a.png", scene(), 2, "only a JPEG"),
        ("a.exr", scene(), 2, "only a JPEG"),
        ("a.jpg", None, 2, "source"),
        ("a.jpg", scene(64, 48), 2, "proportions"),
        ("a.jpg", scene(), 0, "headroom"),
        ("a.jpg", scene(), float("nan"), "headroom"),
    ],
)
def test_refusals(tmp_path, name, source, headroom, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / name, picture(), source=source, gain_map=headroom)


def test_a_real_interior(tmp_path, data):
    source = read(data / "hdr/test/memorial.hdr")
    pixels = tonemap(source, "curve")
    write(path := tmp_path / "a.jpg", pixels, source=source, gain_map=2)
    gained, light = stops_gained(path), luminance(np.asarray(source))
    assert np.median(gained[light > np.quantile(light, 0.995)]) > 1.5
    assert np.abs(gained[light < np.median(light)]).mean() < 0.02
