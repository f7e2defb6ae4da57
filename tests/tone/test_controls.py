import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewright import InputError, Scene, tonemap
from tonewright.image.scene import StatedExposure
from tonewright.metrics.guards import luma, octave_noise
from tonewright.tone.adjust import adjust_luma
from tonewright.tone.controls import RANGES, Controls

# What each control should raise, given the picture and the neutral picture's luma.
MEASURES = {
    "exposure": lambda picture, neutral: luma(picture).mean(),
    "contrast": lambda picture, neutral: luma(picture).std(),
    "detail": lambda picture, neutral: np.abs(cv2.Laplacian(luma(picture), -1)).mean(),
    "saturation": lambda picture, neutral: np.ptp(picture, axis=2).mean(),
    "highlights": lambda picture, neutral: luma(picture)[neutral > 170].mean(),
    "shadows": lambda picture, neutral: luma(picture)[neutral < 80].mean(),
    "whites": lambda picture, neutral: luma(picture)[neutral > 170].mean(),
    "blacks": lambda picture, neutral: luma(picture)[neutral < 80].mean(),
    "warmth": lambda picture, neutral: picture[..., 0].mean() - picture[..., 2].mean(),
}


@pytest.mark.parametrize("operator", ["natural", "curve"])
@pytest.mark.parametrize("name", RANGES)
def test_each_control_moves_the_picture_one_way(room, name, operator):
    (low, high), middle = RANGES[name], getattr(Controls(), name)
    neutral = luma(tonemap(room, operator))
    values = [low, (low + middle) / 2, middle, (middle + high) / 2, high]
    measured = [MEASURES[name](tonemap(room, operator, **{name: v}), neutral) for v in values]
    assert all(after > before + 0.5 for before, after in itertools.pairwise(measured)), measured


@pytest.mark.parametrize("name", RANGES)
def test_a_nudge_from_neutral_is_no_jump(room, name):
    nudged = tonemap(room, dtype=np.float32, **{name: getattr(Controls(), name) + 1e-4})
    assert np.abs(nudged - tonemap(room, dtype=np.float32)).max() < 1 / 255


def test_no_saturation_is_black_and_white(room):
    assert np.ptp(tonemap(room, saturation=0, dtype=np.float32), axis=2).max() < 1e-5


@given(st.fixed_dictionaries({name: st.floats(*limits) for name, limits in RANGES.items()}))
def test_any_mix_of_controls_keeps_tones_in_order(values):
    adjusted = adjust_luma(Controls(**values), np.linspace(0, 1, 500))
    assert np.diff(adjusted).min() >= -1e-12
    assert adjusted[0] >= 0
    assert adjusted[-1] <= 1 + 1e-12


@pytest.mark.parametrize("value", [-9.0, 9.0, float("nan")])
@pytest.mark.parametrize("name", RANGES)
def test_a_value_out_of_range_is_refused(name, value):
    with pytest.raises(InputError, match=f"{name} must be from"):
        Controls(**{name: value})


def test_size_shrinks_and_never_enlarges(room):
    assert tonemap(room, size=90).shape == (60, 90, 3)
    assert tonemap(room, size=1).shape == (1, 1, 3)
    assert np.array_equal(tonemap(room, size=5000), tonemap(room))
    assert tonemap(room, size=90).mean() == pytest.approx(tonemap(room).mean(), abs=0.5)


@pytest.fixture(scope="module")
def room_and_window():
    """Both are plain near the frame, where a halo would show."""
    texture = np.exp(0.25 * octave_noise(300, 400, np.random.default_rng(0)))
    light = np.where(np.abs(np.arange(400) - 260) < 50, 1, texture)
    light[:, 260:] *= 60
    return light


@pytest.mark.parametrize(
    ("control", "moved", "kept", "change"),
    [
        ({"shadows": 1}, np.s_[:, :200], np.s_[:, 320:], 30),
        ({"highlights": -1}, np.s_[:, 320:], np.s_[:, :200], -35),
    ],
)
def test_shadows_and_highlights_move_their_own_region_whole(
    room_and_window, control, moved, kept, change
):
    before, after = (
        255 * tonemap(room_and_window, dtype=np.float32, **each) for each in ({}, control)
    )
    assert (after - before)[moved].mean() / change >= 1
    assert np.abs(after - before)[kept].mean() <= 2
    assert after[moved].std() > 0.8 * before[moved].std()
    for beside_the_frame in (np.s_[230:259], np.s_[261:290]):
        assert np.ptp((after - before).mean(axis=0)[beside_the_frame]) < 2


@pytest.mark.parametrize("metering", ["scene", "file"])
def test_the_lowest_exposure_makes_even_a_blinding_scene_dark(room_and_window, metering):
    for light in (100 * room_and_window, np.ones((64, 64))):
        assert tonemap(light, exposure=-5, metering=metering).max() <= 50


@pytest.mark.parametrize("exposure", [None, StatedExposure("render")])
def test_a_white_backdrop_is_no_shadow_and_gets_no_halo(exposure):
    light = np.full((270, 480, 3), 0.95, np.float32)
    light[80:190, 180:260] = 0.25
    plain, lifted, lowered = (
        255 * luma(tonemap(Scene(light, exposure=exposure), dtype=np.float32, **controls))[135]
        for controls in ({}, {"shadows": 1}, {"highlights": -1})
    )
    assert lifted[220] > plain[220] + 15
    assert np.abs(lifted - plain)[270:].max() <= 3
    assert np.ptp(lowered[264:]) <= 4
