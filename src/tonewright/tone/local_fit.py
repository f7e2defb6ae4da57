"""Fit a line over compressed luminance around every working pixel."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tonewright.arrays import Array
from tonewright.image.filters import nearest_resize, window_max, window_mean, window_min, window_sum
from tonewright.image.panorama import across_seam
from tonewright.tone.reduce import Reduced

# In tone: about 3 levels in the midtones.
_OVERSHOOT = 0.025
# In natural-log units: where a step within one window starts to count as an edge, and fully does.
_EDGE_STEPS = (2.3, 3.4)
# The means of its dark and its bright side weigh light to these powers. Extremes would leave a rim.
_SIDE_POWERS = (-0.6, 5.0)


def local_fit(
    scene: Reduced,
    target: Array,
    window: int,
    *,
    deviation: float,
    flat_slope: float,
    enlarge: int = 1,
) -> tuple[Array, Array]:
    """Smooth slope and offset maps: a guided filter (He et al. 2010) that leaves no rim at edges.

    Where the light varies by less than `deviation`, the slope tends to `flat_slope`. Both are in
    natural-log units. The maps are `enlarge` times the scene's size.
    """

    def filtered(run: Callable[[Array, int], Array], side: int, plane: Array) -> Array:
        return across_seam(lambda wide: run(wide, side), window if scene.wraps else 0, plane)

    mean = partial(filtered, window_mean, window)
    lowest, highest, total = (
        partial(filtered, each, window + 2) for each in (window_min, window_max, window_sum)
    )
    light, target = scene.compressed * np.float32(scene.curve.span), target.astype(np.float32)
    light_mean, target_mean, variance, covariance = _moments(light, target, mean)
    # A negative slope would turn detail over.
    slope = np.maximum((covariance + deviation**2 * flat_slope) / (variance + deviation**2), 0)

    # A window's line also serves pixels just outside it. It must not carry them past the tones
    # nearby.
    dark, bright, low, high = lowest(light), highest(light), lowest(target), highest(target)
    for near_light, near_target in ((dark, low), (bright, high)):
        rise = np.abs(near_target - target_mean) + _OVERSHOOT
        slope = np.minimum(slope, rise / (np.abs(near_light - light_mean) + 1e-9))
    offset = target_mean - slope * light_mean

    # At full size a strong edge has only its two sides, so there the line must meet both.
    step, (faint, full) = bright - dark, _EDGE_STEPS
    edge = ((step - faint) / (full - faint)).clip(0, 1)
    if edge.any():
        centred = light - (light.min() + light.max()) / 2
        (dark, low), (bright, high) = (
            (total(each * light) / (count := total(each)), total(each * target) / count)
            for each in (np.exp(centred * power) for power in _SIDE_POWERS)
        )
        chord = np.maximum(high - low, 0) / np.maximum(bright - dark, 0.1)
        slope += edge * (chord - slope)
        offset += edge * (high - chord * bright - offset)
    if enlarge > 1:
        shape = [enlarge * side for side in light.shape]
        slope, offset = (nearest_resize(each, *shape) for each in (slope, offset))
        mean = partial(filtered, window_mean, enlarge * (window - 1) + 1)
    return mean(slope) * np.float32(scene.curve.span), mean(offset)


def _moments(light: Array, target: Array, mean: Callable[[Array], Array]) -> list[Array]:
    """Both means, the light's variance and the covariance. Only these need double precision."""
    light, target = light.astype(np.float64), target.astype(np.float64)
    light_mean, target_mean = mean(light), mean(target)
    variance = (mean(light * light) - light_mean * light_mean).astype(np.float32)
    covariance = (mean(light * target) - light_mean * target_mean).astype(np.float32)
    return [light_mean.astype(np.float32), target_mean.astype(np.float32), variance, covariance]
