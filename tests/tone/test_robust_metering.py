"""What must not set the exposure of a scene that states none, and what must."""

import cv2
import numpy as np
import pytest
import trials
from hypothesis import given
from hypothesis import strategies as st

from tonewright import Scene, tonemap
from tonewright.image.rgb import srgb_to_linear
from tonewright.image.scene import StatedExposure
from tonewright.metrics.guards import luma, octave_noise
from tonewright.tone.coverage import Ranks, code_step
from tonewright.tone.reduce import reduce
from tonewright.tone.spec import OperatorSpec


def texture(deviation, seed=0):
    return np.exp(deviation * octave_noise(300, 400, np.random.default_rng(seed)))


def moon(sky):
    rows, columns = np.ogrid[:300, :400]
    return np.where(np.hypot(rows - 120, columns - 250) < 20, 0.5 * texture(0.25), sky)


def test_a_growing_glint_leaves_the_wall_alone():
    glint = trials.measure_glint(tonemap)
    assert glint.step <= 3
    assert glint.change <= 12


def test_fireflies_do_not_set_the_exposure(room):
    spoiled = room.copy()
    spots = cv2.dilate(
        (np.random.default_rng(0).random(room.shape[:2]) < 5e-4) * 1.0, np.ones((2, 2))
    )
    spoiled[spots > 0] = 1e3 * room.max()
    assert np.abs(luma(tonemap(spoiled)) - luma(tonemap(room)))[spots == 0].mean() < 3


@pytest.mark.parametrize("share_of_median", [1e-6, 1e-2])
def test_letterbox_bars_change_nothing_and_stay_black(room, share_of_median):
    level = share_of_median * float(np.median(room))
    assert trials.measure_bars(tonemap, room, level) <= 0.5
    boxed = np.pad(room, [(0, 0), (50, 50), (0, 0)], constant_values=level)
    assert not tonemap(boxed)[:, :50].any()


@pytest.mark.parametrize("share_of_median", [1e-6, 1e-3])
@pytest.mark.parametrize("sides", [[(40, 40), (0, 0)], [(0, 0), (50, 50)], [(40, 40), (50, 50)]])
def test_grainy_bars_change_nothing_and_stay_black(room, share_of_median, sides):
    inside = np.pad(np.ones(room.shape[:2], bool), sides)
    grain = np.random.default_rng(0).random((*inside.shape, 3), np.float32)
    boxed = share_of_median * np.median(room) * grain
    boxed[inside] = room.reshape(-1, 3)
    shown = luma(tonemap(boxed))
    assert not shown[~inside].any()
    assert np.abs(shown[inside] - luma(tonemap(room)).ravel()).mean() <= 0.5


def test_bars_change_nothing_around_a_picture_with_a_black_edge_of_its_own(room):
    assert trials.measure_bars(tonemap, np.pad(room, [(0, 0), (9, 9), (0, 0)])) <= 0.5


def test_a_caption_in_a_bar_shows_and_changes_nothing(room):
    level = float(np.median(room))
    boxed = np.pad(room, [(40, 40), (0, 0), (0, 0)], constant_values=1e-3 * level)
    text = cv2.putText(np.zeros(boxed.shape[:2], np.uint8), "shot 010", (20, 26), 0, 0.6, 255) > 127
    boxed[text] = 3 * level
    shown = luma(tonemap(boxed))
    assert shown[text].min() > 100
    assert not shown[:40][~text[:40]].any()
    assert np.abs(shown[40:-40] - luma(tonemap(room))).mean() <= 0.5


@pytest.mark.parametrize("exposure", [None, StatedExposure("render"), StatedExposure("display")])
@pytest.mark.parametrize("colour", trials.TUBE_COLOURS)
def test_a_lamp_is_brighter_than_its_glow(colour, exposure):
    assert trials.measure_lamp(tonemap, colour, exposure=exposure) >= 5


@pytest.mark.parametrize("noise", [1, 2, 5])
def test_noise_that_drowns_the_sky_around_the_moon_stays_dark(noise):
    shown = tonemap(moon(3e-4 * np.random.default_rng(0).normal(1, noise, (300, 400))))
    assert shown[200:].mean() < 10
    assert shown[110:130, 240:260].std() > 5


@pytest.mark.parametrize("sky", [1e-2, 1e-3, 1e-5])
def test_the_moon_keeps_its_face_and_its_dark_sky(sky):
    grain = np.random.default_rng(0).normal(1, 0.1, (300, 400))
    shown = tonemap(moon(sky * grain * np.linspace(0.8, 1.2, 300)[:, None]))
    assert shown[200:].mean() < 35
    face = shown[110:130, 240:260]
    assert 110 < face.mean() < 240
    assert face.std() > 5


def test_the_codes_of_a_quantised_sky_are_not_lifted_into_bands():
    codes = np.rint(np.linspace(0.6, 4.4, 400) * np.ones((300, 1)))
    shown = 255 * tonemap(1e4 * moon(srgb_to_linear(codes / 255)), dtype=np.float32)[220]
    assert shown.max() < 15
    assert np.abs(shown[8:] - shown[:-8]).max() < 4


def test_snow_stays_bright():
    snow = texture(0.08)
    snow[100:250, 60:75] = snow[120:220, 300:310] = 0.05
    assert tonemap(snow)[:90].mean() > 190


@pytest.mark.parametrize("glint", [3, 6, 20])
def test_a_modest_glint_leaves_a_white_set_white(glint):
    light = texture(0.05)
    light[150:250, 60:130] = 0.15
    plain = tonemap(light)[:100].mean()
    light[180:200, 250:270] = glint
    assert abs(tonemap(light)[:100].mean() - plain) < 3


def street_by_night_and_day():
    street = texture(0.8)
    lamps = np.zeros_like(street)
    lamps[np.random.default_rng(1).integers(130, 200, 40), np.arange(5, 400, 10)] = 2e3
    night, day = street + cv2.GaussianBlur(lamps, (0, 0), 2), street.copy()
    night[:130], day[:130] = np.geomspace(0.1, 0.3, 130)[:, None], 6
    return night, day


def test_a_lit_street_under_a_night_sky_is_darker_than_it_is_by_day():
    night, day = street_by_night_and_day()
    assert tonemap(night)[:120].mean() < 40
    assert tonemap(night).mean() < tonemap(day).mean() - 30


def test_a_well_exposed_bracket_is_less_readily_taken_for_a_night():
    light = np.dstack([street_by_night_and_day()[0]] * 3)
    bracket = Scene(light, exposure=StatedExposure("camera", 4, least_white=0.2))
    assert tonemap(bracket).mean() > tonemap(light).mean() + 15


@pytest.mark.parametrize(("values", "step"), [("codes", 0.001), ("light", 0), ("chart", 0)])
def test_only_quantised_light_has_a_code(values, step):
    light = 0.01 * texture(2)
    green = {"codes": light.round(3), "light": light, "chart": light.round(1).clip(0.1, 1)}[values]
    assert code_step(green) == pytest.approx(step, rel=1e-3)


@given(st.lists(st.tuples(st.floats(-9, 9), st.integers(1, 4)), min_size=1, max_size=20))
def test_a_weight_counts_as_that_many_values(pairs):
    values, weights = np.array(pairs).T
    repeated = np.sort(values.repeat(2 * weights.astype(int)))
    upper_half = Ranks(values[None], weights[None]).mean(0.5, 1)
    assert upper_half == pytest.approx(repeated[len(repeated) // 2 :].mean(), abs=1e-6)


def test_a_clear_sky_as_bright_as_its_land_is_no_backdrop_for_the_sun():
    light = np.ones((300, 400), np.float32)
    light[180:] = np.exp(0.25 * octave_noise(120, 400, np.random.default_rng(0)))
    cv2.circle(light, (100, 60), 6, 3000, -1)
    assert tonemap(light).mean() > 90


def country(seed, height=300, width=400):
    """Hills under a sky that is about four times as bright, and some stars for that sky."""
    rng = np.random.default_rng(seed)
    rows = np.arange(height)[:, None] / height
    is_sky = rows < 0.55 + 0.04 * octave_noise(height, width, rng)[:1]
    light = np.where(is_sky, 3 + 4 * rows, np.exp(0.5 * octave_noise(height, width, rng)))
    stars = (rng.random(light.shape) < 0.003) * rng.lognormal(2, 0.8, light.shape)
    return light, cv2.GaussianBlur(stars, (0, 0), 0.7) * is_sky


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("panorama", [False, True])
def test_stars_make_a_night_of_a_sky_that_outshines_its_land(seed, panorama):
    day, stars = country(seed, width=600 if panorama else 400)
    assert tonemap(day + stars, panorama=panorama).mean() < 70
    assert tonemap(day, panorama=panorama).mean() > 100


def test_a_panorama_with_a_sun_in_a_dark_even_sky_is_no_night():
    light, _ = country(0, width=600)
    light[:150] = np.geomspace(0.6, 2.5, 150)[:, None]
    sun = np.zeros_like(light)
    sun[110, 200] = 1e6
    light += cv2.GaussianBlur(sun, (0, 0), 1.5) + 0.02 * cv2.GaussianBlur(sun, (0, 0), 12)
    assert tonemap(light, panorama=True).mean() > 100


def test_flat_side_bars_are_found_beside_a_picture_whose_top_and_bottom_are_dark(room):
    dimmed = room * np.exp(-8 * np.linspace(-1, 1, len(room), dtype=np.float32) ** 2)[:, None, None]
    boxed = np.pad(dimmed, [(0, 0), (30, 30), (0, 0)], constant_values=1e-4 * np.median(dimmed))
    assert np.abs(luma(tonemap(boxed))[:, 30:-30] - luma(tonemap(dimmed))).mean() <= 0.5


def test_grainy_bars_are_found_beside_a_picture_with_a_ragged_dark_edge(room):
    rng = np.random.default_rng(0)
    ragged = room.copy()
    ragged[rng.random(len(room)) < 0.7, -2:] = 0
    boxed = 1e-3 * np.median(room) * rng.random((len(room), room.shape[1] + 80, 3), np.float32)
    boxed[:, 40:-40] = ragged
    shown = luma(tonemap(boxed))
    assert not shown[:, :40].any()
    assert np.abs(shown[:, 40:-40] - luma(tonemap(ragged))).mean() <= 1


@pytest.mark.parametrize("gain", [3, 10, 100])
def test_faint_fireflies_in_a_clear_sky_are_not_stars(gain):
    day, _ = country(0)
    spoiled = day.copy()
    spoiled[5:150:17, 3::23] *= gain
    assert abs(tonemap(spoiled).mean() - tonemap(day).mean()) < 1


def test_small_lamps_that_spread_into_a_neighbour_count_at_any_size():
    light, _ = country(0)
    light[185:280:13, 5::17] = 600
    light[185:280:13, 6::17] = 40
    small, large = (
        reduce(Scene(np.dstack([each] * 3).astype(np.float32)), OperatorSpec()).luminance
        for each in (light, light.repeat(4, 0).repeat(4, 1))
    )
    assert small.max() == pytest.approx(large.max(), rel=0.1)
