"""Give a scene the brightness and range of a photograph, which is all that the model has seen."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.operators.base import Operator
from tonewright.tone.coverage import Ranks
from tonewright.tone.reduce import Reduced, working_shape
from tonewright.tone.stated import read_stated, stated_luma

# The light between these ranks, from the darkest and from the brightest, lands on these lumas.
_END_RANKS = (0.004, 0.006)
_BLACK, _WHITE = 0.005, 0.97
# In natural-log units. A scene with less range than this is not stretched to fill the picture.
_LEAST_RANGE = 3.0
# Without a meter, the mean luma moves this share of the way to that of photographs.
_PHOTOGRAPH_MEAN, _METERING_SHARE = 0.45, 0.85
# The steepest slope of the bend that takes it there: without a meter, and with one.
_STEEPEST_BEND, _STEEPEST_METERED_BEND = 3.0, 12.0
_SLOPE_OUTSIDE = 0.3
_BINS = 512
_LOG_SLOPES = np.linspace(-6, 6, 121)
# Noise over the shadows' level, where they start to count as a noise floor, and fully do.
_FLOOR_NOISE = (0.11, 0.2)
# Light under this many times the noise is compressed toward black: in shadows, and in a floor.
_TOE_OVER_NOISE = (5.0, 20.0)
_SHADOW_SHARE = 0.2
# Relative to white. Anything darker may be a black backdrop.
_DEEPEST_SHADOWS = 1e-4


class ExposedScene(NamedTuple):
    scene: Reduced
    """With the curve that was used."""
    luma: Array
    """The fitted curve, stretched and metered. Blurred, it is the luma condition."""
    light: Array
    """The same curve in natural-log units, from which the structure comes."""
    noise: Array
    """The deviation of `light` that noise explains."""
    is_stated: bool
    """`luma` is what the file states."""


def expose(scene: Reduced, meter: Operator | None = None) -> ExposedScene:
    """Compress, stretch and bend the scene's light. The picture of `meter` sets the mean luma."""
    original = scene
    counted = scene.coverage > 0.25
    counted |= not counted.any()
    scene = _with_raised_lambda(scene, counted)
    linear = np.exp((scene.compressed - 1) * np.float32(scene.curve.span))
    level = np.maximum(cv2.blur(linear, (5, 5)), linear.min())
    noise, shadow_level = _measure_shadows(linear, level, counted)
    floor = float(np.interp(noise / shadow_level, _FLOOR_NOISE, (0, 1)))
    toe = noise * float(np.interp(floor, (0, 1), _TOE_OVER_NOISE))
    light = np.log(linear + toe)
    weight = scene.coverage + np.float32(1e-12)
    ranks, (near, far) = Ranks(light, weight), _END_RANKS
    low, high = ranks.mean(near, far), ranks.mean(1 - far, 1 - near)
    light -= (low + high) / 2
    stretched = (_BLACK + _WHITE) / 2 + light * ((_WHITE - _BLACK) / max(high - low, _LEAST_RANGE))
    # A noise floor does not meter, or a dark scene's subject would burn out.
    weight = weight * (1 - floor * toe / (level + toe))
    key = None if meter is None else _metered_key(meter, original, weight)
    luma = scene.within_codes(_bent_to_key(stretched, weight, key))
    if stated := read_stated(original):
        luma = stated_luma(original, stated)
    return ExposedScene(scene, luma, light, noise / (level + toe), stated is not None)


def _metered_key(meter: Operator, scene: Reduced, weight: Array) -> float:
    """The weighted mean luma of the meter's picture of the scene."""
    # A network tells lamps and stars only at the size that it learned them at.
    height, width = weight.shape
    size = working_shape(height, width, meter.spec.working_size)[::-1]
    light, coverage, weight = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        for plane in (scene.luminance, scene.coverage, weight)
    )
    field = meter(replace(scene, luminance=light, coverage=coverage))
    luma = field.response(field.slope * field.scene.compressed + field.offset)
    return float(np.average(luma, weights=weight))


def _with_raised_lambda(scene: Reduced, counted: Array) -> Reduced:
    """Raise lambda until the shadows lie above the curve's toe, so that they keep structure."""
    shadows = float(np.quantile(scene.luminance[counted], _SHADOW_SHARE)) / scene.curve.white
    lam = max(scene.curve.lam, 2 / max(shadows, _DEEPEST_SHADOWS))
    return replace(scene, curve=replace(scene.curve, lam=lam))


def _measure_shadows(linear: Array, level: Array, counted: Array) -> tuple[float, float]:
    """The shadows' noise and median light. Noise is read where they are smoothest."""
    roughness = cv2.blur(np.abs(linear - cv2.blur(linear, (3, 3))), (5, 5))
    shadows = counted & (level <= np.quantile(level[counted], _SHADOW_SHARE))
    return max(float(np.quantile(roughness[shadows], 0.25)), 0), float(np.median(level[shadows]))


def _bent_to_key(luma: Array, weight: Array, key: float | None) -> Array:
    """Bend the luma until its mean nears `key`. Black and white stay where they are."""

    def curve(values: Array, log_slope: float) -> Array:
        raised = values * math.exp(log_slope)
        return raised / (raised + 1 - values)

    inside = luma.clip(0, 1)
    shares, edges = np.histogram(inside, _BINS, (0, 1), weights=weight.astype(np.float64))

    def mean_at(log_slope: float) -> float:
        return float(np.average(curve((edges[:-1] + edges[1:]) / 2, log_slope), weights=shares))

    limit = math.log(_STEEPEST_BEND if key is None else _STEEPEST_METERED_BEND)
    if key is None:
        key = mean_at(0) + _METERING_SHARE * (_PHOTOGRAPH_MEAN - mean_at(0))
    log_slope = float(np.interp(key, [mean_at(each) for each in _LOG_SLOPES], _LOG_SLOPES))
    return curve(inside, limit * math.tanh(log_slope / limit)) + _SLOPE_OUTSIDE * (luma - inside)
