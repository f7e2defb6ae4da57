from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewright import Scene, tonemap
from tonewright.metrics.guards import octave_noise
from tonewright.tone.curve import PHOTOGRAPH_HISTOGRAM, Curve, fit_curve
from tonewright.tone.field import TONE_RANGE, lift, lift_tone, luma_of_tone, tone_of_luma
from tonewright.tone.reduce import Reduced, reduce, working_shape
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec

SPEC = OperatorSpec()


def scene_with_lambda(lam):
    """Luminance that this lambda turns into exactly the photographs' histogram."""
    shares = np.concatenate([[0], np.cumsum(PHOTOGRAPH_HISTOGRAM)]) / PHOTOGRAPH_HISTOGRAM.sum()
    compressed = np.interp(np.linspace(0, 1, 20000), shares, np.linspace(0, 1, 21))
    return (np.expm1(compressed * np.log1p(lam)) / lam).astype(np.float32)


@pytest.mark.parametrize("lam", [30, 1e3, 1e5, 1e7])
def test_the_estimate_recovers_a_known_lambda(lam):
    assert np.log(fit_curve(scene_with_lambda(lam), SPEC).lam) == pytest.approx(
        np.log(lam), abs=0.3
    )


def test_the_estimate_varies_smoothly():
    light = octave_noise(200, 200, np.random.default_rng(0))
    scenes = (np.exp(spread * light).astype(np.float32) for spread in np.linspace(1, 2, 100))
    assert np.abs(np.diff(np.log([fit_curve(each, SPEC).lam for each in scenes]))).max() < 0.1


def test_hot_pixels_and_zeros_do_not_move_the_curve():
    clean = scene_with_lambda(1e3)
    spoiled = np.concatenate([clean, np.full(5, 1e9), np.zeros(9000)]).astype(np.float32)
    assert vars(fit_curve(spoiled, SPEC)) == pytest.approx(vars(fit_curve(clean, SPEC)), rel=0.02)


def test_the_spec_chooses_the_lambda():
    scene = 5 * scene_with_lambda(1e5)
    fitted = fit_curve(scene, SPEC)
    assert fit_curve(scene, OperatorSpec(lambda_factor=25.5)).lam == 25.5 * fitted.lam
    assert fit_curve(scene, OperatorSpec(compression="fixed")).lam == 1000
    assert fit_curve(scene, OperatorSpec(compression="raw")).lam == 1000 * fitted.white


@given(st.floats(1e-6, 1e6), st.floats(1, 1e9))
def test_the_curve_rises_from_zero_to_one(white, lam):
    light = np.concatenate([[0], white * np.geomspace(1e-3, 1, 50)]).astype(np.float32)
    compressed = Curve(white, lam)(light)
    assert compressed[0] == 0
    assert np.diff(compressed).min() > 0
    assert compressed[-1] == pytest.approx(1, abs=0.025)


def test_the_curve_operator_is_one_global_curve():
    light = np.exp(2 * octave_noise(200, 300, np.random.default_rng(0))).astype(np.float32)
    picture = tonemap(light, "curve", dtype=np.float32)
    assert np.diff(picture.ravel()[np.argsort(light.ravel())]).min() > -1e-4


@given(st.floats(*TONE_RANGE))
def test_the_response_inverts(tone):
    assert tone_of_luma(luma_of_tone(np.array([tone]))) == pytest.approx(tone, abs=1e-6)


def test_the_lift_carries_a_local_exposure_change(room):
    scene = reduce(Scene(room), SPEC)
    dodge = np.linspace(-2.5, -1.5, scene.luminance.shape[1])
    luma = luma_of_tone(2 * scene.compressed + dodge)
    field = lift(scene, luma)
    carried = luma_of_tone(field.slope * scene.compressed + field.offset)
    assert np.abs(carried - luma).mean() < 0.5 / 255


@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_the_working_shape_is_bounded(height, width):
    rows, columns = working_shape(height, width, 512)
    assert rows % SIDE_MULTIPLE == columns % SIDE_MULTIPLE == 0
    assert 0.75 < rows * columns / 512**2 < 1.3


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wraps", [False, True])
def test_a_line_lifted_from_a_shrunk_scene_is_that_line_at_the_working_size(seed, wraps):
    light = np.exp(octave_noise(128, 192, np.random.default_rng(seed))).astype(np.float32)
    scene = replace(Reduced.fit(light, OperatorSpec()), wraps=wraps)
    seen = scene.shrunk(2)
    field = lift_tone(scene, 1.5 * seen.compressed - 1, seen)
    assert seen.luminance.shape == (64, 96)
    shown = field.slope * scene.compressed + field.offset
    assert np.abs(shown - (1.5 * scene.compressed - 1)).mean() < 0.002
