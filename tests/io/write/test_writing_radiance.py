import cv2
import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from writing_samples import COPYRIGHT, EDITOR_XMP, camera_exif, scene

from tonewright import Scene, read, write


def light(height=300, width=9, channels=3):
    return np.exp(np.random.default_rng(4).normal(0, 8, (height, width, channels))).astype("f4")


def opened(path):
    file = oiio.ImageInput.open(str(path))
    try:
        return oiio.ImageSpec(file.spec()), file.read_image(oiio.FLOAT)
    finally:
        file.close()


@pytest.mark.parametrize("suffix", [".exr", ".pfm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_floats_are_exact(tmp_path, suffix, channels):
    values = light(channels=channels) - 1
    write(path := tmp_path / f"a{suffix}", values)
    assert np.array_equal(np.asarray(read(path)), np.broadcast_to(values, (300, 9, 3)))


@given(st.integers(1, 80), st.integers(1, 40), st.integers(-20, 20))
def test_rgbe_is_within_a_step(tmp_path_factory, height, width, exponent):
    values = light(height, width) ** 0.5 * np.float32(10.0**exponent)
    path = tmp_path_factory.mktemp("rgbe") / "a.hdr"
    write(path, values, record={"note": "x" * 500})
    result = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert (np.abs(result - values) <= values.max(axis=2, keepdims=True) / 128).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".exr", ".hdr", ".pfm"])
def test_nothing_overflows(tmp_path, suffix):
    values = np.repeat([[1e6, 3e38, 1e300, np.inf, 1, np.nan, 1, -1e300, 1]], 3, axis=0)
    write(path := tmp_path / f"a{suffix}", values)
    _, result = opened(path)
    assert np.isfinite(result).all()
    assert result[0, 0, 0] == pytest.approx(1e6, rel=0.01)
    assert (result[:, 1:4] > 1e38).all()
    assert (result[:, 7] <= 0).all()


def test_half_floats_and_alpha_stay_in_an_exr(tmp_path):
    values = np.random.default_rng(5).random((20, 30, 4)).astype(np.float16)
    write(first := tmp_path / "a.exr", values)
    write(second := tmp_path / "b.exr", Scene(values[..., :3], values[..., 3]))
    spec, result = opened(first)
    assert (spec.format, spec.channelnames) == (oiio.HALF, ("R", "G", "B", "A"))
    assert np.array_equal(result, values)
    assert first.read_bytes() == second.read_bytes()


def test_an_exr_keeps_the_camera_and_the_panorama(tmp_path):
    write(path := tmp_path / "a.exr", scene(32, 64, True, exif=camera_exif(), xmp=EDITOR_XMP))
    spec, _ = opened(path)
    assert (spec["cameraMake"], spec["Copyright"]) == ("Acme", COPYRIGHT)
    assert (spec["isoSpeed"], spec["latitude"]) == (400, -33.5)
    assert spec["DateTime"] == "2021:06:05 04:03:02"
    assert 'xmp:Rating="4"' in spec["xmp"]
    assert b'xmp:Rating="4"' in read(path).metadata["xmp"]
    assert b"envmap\0envmap\0\x01\0\0\0\0" in path.read_bytes()
