from itertools import permutations

import cv2
import numpy as np
import pytest
from bracket_camera import RESPONSES, frame, scene, shoot
from hypothesis import given
from hypothesis import strategies as st

from tonewright.brackets.response import bent, sextant
from tonewright.brackets.stack import merge_frames
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear


def lab_hue(levels):
    lab = cv2.cvtColor(levels.astype(np.float32), cv2.COLOR_RGB2LAB)
    return np.degrees(np.arctan2(lab[..., 2], lab[..., 1]))


@pytest.mark.parametrize("colour", [(1, 0.55, 0.2), (1, 0.3, 0.05), (0.3, 1, 0.1)])
def test_a_wall_keeps_its_hue_under_a_camera_that_skews_its_highlights(colour):
    """Like many, this camera curves the outer channels and keeps the third in its place."""
    truth = scene()
    truth[:80] = np.geomspace(0.02, 2, 320)[:, None] * colour

    def develop(exposure):
        light = (truth * exposure).clip(0, 1)
        low, high = light.min(axis=2, keepdims=True), light.max(axis=2, keepdims=True)
        bottom, top = (srgb_to_linear(RESPONSES["contrasty"](each)) for each in (low, high))
        place = ((light - low) / np.maximum(high - low, 1e-9)) ** (1 + high**2)
        return (linear_to_srgb(bottom + (top - bottom) * place) * 255).round().astype(np.uint8)

    shots = {exposure: develop(exposure) for exposure in (1 / 4, 1, 4)}
    wall = merge_frames([frame(codes, e) for e, codes in shots.items()], align=False)[0][40:41]
    for codes in shots.values():
        peak = srgb_to_linear(codes[40:41].max(axis=2, keepdims=True) / 255)
        hue = lab_hue(linear_to_srgb(peak * wall / wall.max(axis=2, keepdims=True)))
        well_exposed = np.abs(codes[40:41].max(axis=2) - 150) < 45
        assert np.abs(hue - lab_hue(codes[40:41] / 255))[well_exposed].max() < 5


def through_a_steep_toe(light):
    """A curve on each channel, which reddens dark oranges."""
    light = light.clip(0, 1) ** 1.2
    return (255 * 1.1 * light / (light + 0.1)).round().astype(np.uint8)


@pytest.mark.parametrize("colour", [(1, 0.25, 0.02), (1, 0.15, 0.01)])
def test_an_orange_that_only_dark_frames_hold_stays_even_and_near_its_hue(colour):
    """The brighter frames clip it."""
    truth = scene()
    truth[:80] = np.geomspace(0.03, 3, 320)[:, None] * colour
    frames = [frame(through_a_steep_toe(truth * e), e) for e in 4.0 ** np.arange(-3, 2)]
    wall = merge_frames(frames, align=False)[0][40:41]
    hue = lab_hue(linear_to_srgb(0.5 * wall / wall.max(axis=2, keepdims=True)))
    true_hue = lab_hue(linear_to_srgb(0.5 * np.array([[colour]])))
    assert np.abs(hue - true_hue).mean() < 5
    assert np.ptp(hue) < 5


def test_dim_wood_beside_such_an_orange_keeps_the_hue_of_the_longest_frame():
    truth = scene()
    truth[:80] = np.geomspace(0.03, 3, 320)[:, None] * (1, 0.25, 0.02)
    truth[80:120] = np.array([1, 0.55, 0.3]) * 0.02
    shots = {e: through_a_steep_toe(truth * e) for e in 4.0 ** np.arange(-3, 2)}
    merged = merge_frames([frame(codes, e) for e, codes in shots.items()], align=False)
    wood, shown = merged.radiance[100:101], shots[4][100:101] / 255
    wood = wood * srgb_to_linear(shown.max()) / wood.max()
    assert merged.calibration.hue_held < 0.3
    assert np.abs(lab_hue(linear_to_srgb(wood)) - lab_hue(shown)).max() < 2


def test_an_orange_wall_on_fogged_film_averages_the_hue_of_its_best_frames():
    truth = scene()
    truth[:120] = np.geomspace(0.1, 1, 320)[:, None] * (1, 0.4, 0.1)
    fog = np.array([10, 26, 16])
    shots = {
        e: (fog + (1 - fog / 255) * shoot(truth, e, "contrasty")).round().astype(np.uint8)
        for e in 2.0 ** np.arange(-7, 3)
    }
    wall = merge_frames([frame(codes, e) for e, codes in shots.items()], align=False)[0][60:61]
    shown = np.array([codes[60] for codes in shots.values()]) / 255
    from_mid_grey = np.where(shown.max(axis=2) > 0.95, 1, np.abs(shown @ (0.3, 0.59, 0.11) - 0.5))
    best = shown[from_mid_grey.argmin(axis=0), np.arange(320)][None]
    wall = wall * srgb_to_linear(best.max(axis=2, keepdims=True)) / wall.max(axis=2, keepdims=True)
    assert abs(np.mean(lab_hue(linear_to_srgb(wall)) - lab_hue(best))) < 2


def test_a_camera_that_keeps_hue_gets_no_bend():
    truth = scene()
    truth[:120] = np.geomspace(0.03, 3, 320)[:, None] * (1, 0.4, 0.1)
    merged = merge_frames([frame(shoot(truth, e), e) for e in (1 / 4, 1, 4)])
    assert not any(merged.calibration.hue_bends)


@given(st.lists(st.floats(0, 100), min_size=3, max_size=3), st.floats(-0.5, 0.5))
def test_a_bend_keeps_the_outer_channels_and_the_order_of_all_three(light, bend):
    before = np.sort(light)
    after = np.array(bent([*before], bend))
    assert (after[0], after[2]) == (before[0], before[2])
    assert after[0] <= after[1] <= after[2]


def test_each_order_of_the_channels_has_its_own_sextant():
    orders = np.array(list(permutations((0.1, 0.4, 1.0))))
    assert sorted(sextant([*orders.T])) == [0, 1, 2, 3, 4, 5]
