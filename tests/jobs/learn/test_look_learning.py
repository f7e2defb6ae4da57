"""Each style of photograph moves the picture its own way, and harms nothing."""

from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from look_material import STYLES, styled

from tonewright.image.scene import Scene
from tonewright.jobs.learn.fit import LUMAS, QUANTILES, Rendition, fit_look, fit_tone_curve, measure
from tonewright.metrics.guards import horizon_scene, luma, measure_sky
from tonewright.tone.look import Look


@pytest.fixture(scope="module")
def learned(photographs, renditions):
    @cache
    def learn(style):
        return fit_look([measure(styled(each, style)) for each in photographs[::4]] * 6, renditions)

    return learn


@pytest.fixture(scope="module")
def shown(learned, room):
    """The room, in levels, with the look of a style or with none."""
    rendition = Rendition.of(Scene(room))
    return lambda style=None: 255 * rendition.picture(learned(style) if style else Look())


@pytest.fixture(scope="module")
def horizons():
    return [Rendition.of(Scene(horizon_scene(radius))) for radius in (40, 10, 0)]


@pytest.fixture(scope="module")
def noisy_horizon():
    return Rendition.of(Scene(horizon_scene(sky_noise=0.02)))


def chroma(picture):
    return np.ptp(picture, axis=2).mean()


def test_photographs_in_the_operators_own_style_change_nothing(shown):
    assert np.abs(shown("unchanged") - shown()).mean() < 1


def test_bright_and_dark_photographs_move_the_mean(shown):
    assert luma(shown("bright")).mean() > luma(shown()).mean() + 15
    assert luma(shown("dark")).mean() < luma(shown()).mean() - 15


def test_flat_and_harsh_photographs_move_the_contrast(shown):
    assert luma(shown("flat")).std() < 0.7 * luma(shown()).std()
    assert luma(shown("harsh")).std() > 1.2 * luma(shown()).std()


def test_the_depth_of_the_blacks_is_learned(shown):
    deep, plain, faded = (np.percentile(luma(shown(s)), 2) for s in ("deep blacks", None, "flat"))
    assert deep < 0.6 * plain
    assert faded > plain + 25


def test_saturation_is_learned(shown):
    assert chroma(shown("vivid")) > 1.25 * chroma(shown())
    assert chroma(shown("black and white")) == 0


def test_crisp_photographs_give_more_detail(learned):
    assert learned("crisp").detail > 1.1


def test_a_few_colour_photographs_do_not_tint_a_black_and_white_look(photographs, renditions):
    sepia = [styled(each, "black and white") ** [0.85, 1, 1.25] for each in photographs[:16]]
    traits = [measure(each.astype(np.float32)) for each in (*sepia, *photographs[16:])]
    assert fit_look(traits, renditions[:2]).saturation == 0


def test_grey_scenes_say_nothing_about_saturation(photographs, horizons):
    assert fit_look([measure(each) for each in photographs[::4]], horizons[:1]).saturation == 1


@pytest.mark.parametrize("style", STYLES)
def test_no_look_gives_a_halo_or_burns_out_the_sky(learned, horizons, style):
    for horizon in horizons:
        sky = measure_sky(255 * horizon.picture(learned(style)))
        assert sky.halo <= 4
        assert sky.blotches <= 4
        assert sky.brightest < 245


@pytest.mark.parametrize("style", ["dark", "contrasty", "crisp"])
def test_a_dark_contrasty_or_crisp_look_keeps_the_noise_guard(learned, noisy_horizon, style):
    assert measure_sky(255 * noisy_horizon.picture(learned(style))).noise <= 2.5


def test_an_all_black_image_stays_black_even_under_a_faded_look(learned):
    assert learned("flat").curve[0] > 0.1
    black = Rendition.of(Scene(np.zeros((40, 60, 3), np.float32)))
    assert not black.picture(learned("flat")).any()


def test_a_faded_look_does_not_lift_noise(learned, room):
    night = np.full((400, 560, 3), np.median(room) / 200, np.float32)
    night[160:, 100:460] = room
    # A straight border would be shown as black, with no noise at all.
    cv2.circle(night, (100, 160), 100, night[0, 0].tolist(), -1)
    night += night[0, 0] * np.random.default_rng(0).standard_normal(night.shape, np.float32)
    rendition = Rendition.of(Scene(night))
    faded, plain = (rendition.picture(look)[:150] for look in (learned("flat"), Look()))
    assert faded.mean() > 0.15
    assert faded.std() < plain.std()


def test_photographs_that_disagree_move_the_curve_less():
    tones = np.tile(np.linspace(0.02, 0.9, len(QUANTILES)), (20, 1))
    agreeing = tones**0.85
    disagreeing = agreeing + np.resize([[-0.6], [0.6]], (20, 1)) * agreeing * (1 - agreeing) * 1.5
    sure, unsure = (fit_tone_curve(tones, each)[32] - 0.5 for each in (agreeing, disagreeing))
    assert sure > 0.04
    assert 0 <= unsure < sure / 2


@given(st.integers(0, 2**32), st.floats(0.02, 20), st.floats(0, 1))
def test_any_tones_give_a_rising_curve_of_bounded_slope(seed, gamma, floor):
    tones, others = np.sort(np.random.default_rng(seed).random((2, 20, len(QUANTILES))))
    curve = np.array(Look(fit_tone_curve(tones, floor + (1 - floor) * others**gamma)).curve)
    slopes = np.diff(curve) / LUMAS[1]
    assert slopes.min() > 0.05
    assert slopes.max() < 2.01
    assert np.interp(244, 255 * LUMAS, 255 * curve) < 244.01
