import io

import numpy as np
import pytest

import tonewright
from tonewright import InputError, read, tonemap, write
from tonewright.image.rgb import srgb_to_linear

LIGHT = np.geomspace(0.01, 4, 16 * 16 * 3, dtype=np.float32).reshape(16, 16, 3)
GREY = np.full((16, 16, 3), 128, np.uint8)


@pytest.mark.parametrize(
    "retouch",
    [
        lambda picture: np.clip(picture * 1.1 - 0.02, 0, 1),
        lambda picture: (picture + picture[::-1]) / 2,
        lambda picture: np.full((16, 16, 1), 0.5, np.float32) * picture,
    ],
)
def test_a_retouched_float_picture_is_saved_as_the_light_it_shows(tmp_path, retouch):
    picture = tonemap(LIGHT, "curve", dtype=np.float32)
    write(tmp_path / "a.exr", retouch(picture))
    expected = srgb_to_linear(retouch(np.asarray(picture)))
    np.testing.assert_allclose(read(tmp_path / "a.exr").rgb, expected, atol=1e-6)


def test_a_picture_that_the_caller_made_linear_is_saved_as_it_is(tmp_path):
    light = ((tonemap(LIGHT, "curve", dtype=np.float32) + 0.055) / 1.055) ** 2.4
    write(tmp_path / "a.exr", light)
    assert np.array_equal(read(tmp_path / "a.exr").rgb, light)


def test_a_p3_picture_that_the_caller_rounded_is_still_tagged(tmp_path):
    picture = tonemap(LIGHT, "curve", dtype=np.float32, gamut="p3")
    write(tmp_path / "a.png", np.rint(picture * 255).astype(np.uint8))
    assert b"cICP\x0c" in (tmp_path / "a.png").read_bytes()


@pytest.mark.parametrize(
    "call",
    [
        lambda: write("a.png", GREY, source="a.exr"),
        lambda: write("a.jpg", GREY, gain_map="2"),
        lambda: write("a.jpg", GREY, copyright=3),
        lambda: tonewright.read_video(io.BytesIO()),
        lambda: tonewright.tonemap_frames(5),
        lambda: tonewright.write_video(None, [GREY], fps=24),
        lambda: tonewright.write_video("a.mp4", 5, fps=24),
        lambda: tonewright.write_video("a.mp4", [LIGHT], fps=24),
    ],
)
def test_an_argument_of_the_wrong_kind_is_an_input_error(tmp_path, monkeypatch, call):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        call()
    assert not list(tmp_path.iterdir())
