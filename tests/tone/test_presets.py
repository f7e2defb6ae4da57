"""Presets, the average key and a camera's colour, on made-up scenes."""

import cv2
import numpy as np
import pytest

from tonewright import InputError, Scene, tonemap, tonemap_frames
from tonewright.image.scene import StatedExposure
from tonewright.metrics.guards import luma, octave_noise
from tonewright.tone.colour import following_contrast


def test_an_interior_is_bright_with_its_blacks_and_its_view_kept(room):
    light = room.mean(axis=2)
    view = light > np.quantile(light, 0.88)
    plain, interior = luma(tonemap(room)), luma(tonemap(room, preset="interior"))
    assert np.median(interior) > max(np.median(plain) + 15, 130)
    assert np.percentile(interior, 1) < 45
    assert interior[view].mean() < 220


def test_a_night_is_dark_and_keeps_its_lights(room):
    night = luma(tonemap(room, preset="night"))
    assert night.mean() < 70
    assert np.percentile(night, 99.5) > 190


def test_a_landscape_gains_colour(room):
    plain, landscape = (np.ptp(tonemap(room, preset=each), axis=2) for each in (None, "landscape"))
    assert landscape.mean() > 1.05 * plain.mean()


@pytest.mark.parametrize("kind", ["render", "display", "camera"])
def test_a_preset_holds_whatever_the_file_states(room, kind):
    stated = Scene(room / 50, exposure=StatedExposure(kind))
    ours, bare = (luma(tonemap(each, preset="interior")) for each in (stated, room))
    assert np.abs(ours - bare).mean() < 0.5


def test_frames_take_a_preset(room):
    frame = next(iter(tonemap_frames([room] * 3, preset="night")))
    assert np.abs(luma(frame) - luma(tonemap(room, preset="night"))).mean() < 1


def test_an_unknown_preset_lists_the_known_ones(room):
    with pytest.raises(InputError, match="interior, landscape, night"):
        tonemap(room, preset="average")


@pytest.mark.parametrize("spread", [0.2, 1, 2.5])
def test_the_average_key_is_the_same_for_scenes_of_any_range(spread):
    light = np.exp(spread * octave_noise(300, 400, np.random.default_rng(0)))
    assert tonemap(light, metering="average").mean() == pytest.approx(0.46 * 255, abs=10)


def test_the_key_moves_gradually_as_a_scene_is_cropped(room):
    means = [tonemap(room[top:])[60 - top :].mean() for top in range(0, 60, 6)]
    assert np.abs(np.diff(means)).max() < 6


def test_colour_rises_with_contrast_up_to_a_limit():
    vibrances = [following_contrast(each).vibrance for each in (0, 0.5, 1, 2, 100)]
    assert vibrances[0] == 0 < vibrances[1] < vibrances[2] < vibrances[3] <= vibrances[4] <= 0.5


@pytest.mark.parametrize("skin", [(232, 190, 172), (194, 150, 130), (115, 82, 68)])
def test_skin_keeps_its_hue_and_stays_muted(skin):
    light = np.exp(0.7 * octave_noise(300, 400, np.random.default_rng(0)))[..., None] * np.full(
        3, 0.2
    )
    light[100:200, 150:250] = (np.array(skin) / 255) ** 2.2
    pair = np.array([[skin, tonemap(light)[140:160, 190:210].mean((0, 1))]], np.float32) / 255
    own, shown = (complex(*each[1:]) for each in cv2.cvtColor(pair, cv2.COLOR_RGB2Lab)[0])
    assert abs(np.angle(shown / own, deg=True)) < 6
    assert abs(shown) < 32
