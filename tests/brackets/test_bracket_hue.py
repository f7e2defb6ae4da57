import cv2
import numpy as np
import pytest
from bracket_camera import RESPONSES, frame, scene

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
