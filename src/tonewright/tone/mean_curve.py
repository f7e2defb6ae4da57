"""The part of a tone field that depends on a pixel's light alone, and not on where it lies."""

from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import luminance
from tonewright.tone.adjust import adjust_field
from tonewright.tone.apply import apply
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField
from tonewright.tone.reduce import Reduced

_BINS = 256
# A level of light that covers less of the frame than this says too little.
_LEAST_SHARE = 1e-4
# In bins.
_SMOOTHING = 3.0
# Of the field's mean slope. Local adaptation can make a bright region darker than a dim one.
_LEAST_SLOPE = 0.1
# `apply` fills the specks around a sun, but leaves blocks of this side as they are.
_BLOCK = 3


class MeanCurve:
    """The mean tone that the field gives each level of light."""

    def __init__(self, field: ToneField, controls: Controls) -> None:
        neutral = Controls()
        self._field = field = adjust_field(replace(controls, exposure=neutral.exposure), field)
        self._controls = replace(
            controls, detail=neutral.detail, shadows=neutral.shadows, highlights=neutral.highlights
        )
        curve = field.scene.curve
        brightest = float(curve(np.array([curve.white], np.float32))[0])
        self._levels = np.linspace(0, 2 * brightest + 4 / curve.span, _BINS)
        self._tones = _mean_tones(field, self._levels)

    def __call__(self, colours: Array, primaries: Array | None = None) -> Array:
        """Display RGB for an HxWx3 array of light, rendered by `apply` itself."""
        light = colours.astype(np.float32).repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)
        brightness = luminance(light)
        scene = Reduced(brightness, np.ones_like(brightness), self._field.scene.curve)
        tone = np.interp(scene.compressed, self._levels, self._tones).astype(np.float32)
        field = replace(self._field, scene=scene, slope=np.zeros_like(tone), offset=tone)
        picture = apply(
            light, None, field, self._controls, np.dtype(np.float32), primaries=primaries
        )
        return picture[1::_BLOCK, 1::_BLOCK]


def _mean_tones(field: ToneField, levels: Array) -> Array:
    """A rising curve. Past the scene's darkest and brightest light, it keeps their own slope."""
    weights, compressed = field.scene.coverage.ravel() + 1e-12, field.scene.compressed.ravel()
    bins = np.searchsorted(levels, compressed)
    totals = np.bincount(bins, weights)
    seen = totals > _LEAST_SHARE * totals.sum()

    def means(values: Array) -> Array:
        return np.bincount(bins, weights * values)[seen] / totals[seen]

    slopes = np.broadcast_to(field.slope, field.scene.coverage.shape).ravel()
    offsets = np.broadcast_to(field.offset, field.scene.coverage.shape).ravel()
    at, slope = means(compressed), means(slopes)
    tones = np.interp(levels, at, means(slopes * compressed + offsets))
    tones += slope[0] * np.minimum(levels - at[0], 0) + slope[-1] * np.maximum(levels - at[-1], 0)
    floor = _LEAST_SLOPE * np.average(slopes, weights=weights) * levels
    rise = tones - floor
    tones = floor + (np.maximum.accumulate(rise) + np.minimum.accumulate(rise[::-1])[::-1]) / 2
    steps = cv2.GaussianBlur(np.diff(tones)[None], (0, 0), _SMOOTHING, sigmaY=1e-3)[0]
    return tones[0] + np.concatenate([[0], np.cumsum(steps)])
