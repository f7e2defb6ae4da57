"""The darkest codes of an 8-bit picture stay out of view, however it is read and developed."""

import numpy as np
import pytest
from PIL import Image

from tonewright import merge, read, tonemap
from tonewright.image.rgb import linear_to_srgb


def saved(path, room, gain):
    light = np.clip(room * (gain / np.median(room)), 0, 1)
    light[:20, :60] = 0.9
    Image.fromarray((linear_to_srgb(light) * 255).round().astype(np.uint8)).save(path)
    return path


@pytest.mark.parametrize(
    ("colorspace", "change"),
    [
        (None, {"straighten": 1}),
        (None, {"white_balance": 5000}),
        (None, {"denoise": 1}),
        ("display-p3", {}),
    ],
)
def test_a_preset_lifts_a_dark_picture_no_more_after_a_change(tmp_path, room, colorspace, change):
    path = saved(tmp_path / "a.png", room, 0.001)
    plain = tonemap(read(path), preset="interior")
    changed = tonemap(read(path, colorspace=colorspace), preset="interior", **change)
    assert np.median(changed) == pytest.approx(np.median(plain), abs=4)


def test_a_bracket_is_not_held_to_one_frames_codes(tmp_path, room):
    frames = [saved(tmp_path / f"{gain}.png", room, gain) for gain in (0.02, 0.08, 0.32)]
    assert read(frames[1]).code_step > 0
    assert merge(frames).code_step == 0
