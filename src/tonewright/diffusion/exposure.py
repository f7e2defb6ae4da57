"""A scene on the scale of a photograph, so that its conditions are like those of training."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import brentq

from tonewright.arrays import Floats
from tonewright.reduce import Reduced

# The 0.5th and 99.5th percentiles land on these lumas.
_BLACK, _WHITE = 0.02, 0.93
# In natural-log units. A scene with less range than this is not stretched to fill the picture.
_LEAST_RANGE = 3.0
# The mean luma moves this share of the way to that of photographs, by a slope of at most so much.
_PHOTOGRAPH_MEAN, _METERING_SHARE, _STEEPEST_BEND = 0.45, 0.85, 3.0
_SLOPE_OUTSIDE = 0.3
# Light under this many times the shadows' noise is compressed toward black.
_TOE_OVER_NOISE = 6.0
_SHADOW_SHARE = 0.2


class Exposure(NamedTuple):
    luma: Floats
    """The fitted curve, stretched and metered. Blurred, it is the luma condition."""
    light: Floats
    """The same curve in natural-log units, from which the structure comes."""
    noise: Floats
    """The deviation of `light` that noise explains."""


def expose(scene: Reduced) -> Exposure:
    counted = scene.coverage > 0.25
    counted |= not counted.any()
    linear = np.exp((scene.compressed - 1) * np.float32(scene.curve.span))
    level = cv2.blur(linear, (5, 5))
    noise = _shadow_noise(linear, level, counted)
    toe = _TOE_OVER_NOISE * noise
    light = np.log(linear + toe)
    low, high = np.percentile(light[counted], [0.5, 99.5]).tolist()
    light -= (low + high) / 2
    stretched = (_BLACK + _WHITE) / 2 + light * ((_WHITE - _BLACK) / max(high - low, _LEAST_RANGE))
    return Exposure(_meter(stretched, counted), light, noise / (np.abs(level) + toe + 1e-30))


def _shadow_noise(linear: Floats, level: Floats, counted: Floats) -> float:
    """Noise is everywhere and texture is not, so the calmer quarter of the shadows tells."""
    roughness = cv2.blur(np.abs(linear - cv2.blur(linear, (3, 3))), (5, 5))
    shadows = counted & (level <= np.quantile(level[counted], _SHADOW_SHARE))
    return max(float(np.quantile(roughness[shadows], 0.25)), 0)


def _meter(luma: Floats, counted: Floats) -> Floats:
    """Bend the curve between black and white, which stay where they are."""

    def bent(values: Floats, log_slope: float) -> Floats:
        raised = values * math.exp(log_slope)
        return raised / (raised + 1 - values)

    inside = luma.clip(0, 1)
    samples = inside[counted][::7].clip(0.001, 0.999)
    wanted = samples.mean() + _METERING_SHARE * (_PHOTOGRAPH_MEAN - samples.mean())
    log_slope = brentq(lambda each: bent(samples, each).mean() - wanted, -12, 12, xtol=1e-5)
    limit = math.log(_STEEPEST_BEND)
    return bent(inside, limit * math.tanh(log_slope / limit)) + _SLOPE_OUTSIDE * (luma - inside)
