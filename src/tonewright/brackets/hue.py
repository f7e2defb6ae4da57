"""How far a camera holds hue under its tone curve.

A curve on each channel turns a dark orange toward red and a bright one toward yellow. Some cameras
and raw converters correct that and some do not, and the frames agree only under the right guess.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tonewright.arrays import Floats
from tonewright.brackets.frame import View, highest_channel, levels, sampling_step
from tonewright.brackets.response import Calibration, to_oklab

_SHARES = np.linspace(1, 0, 11)
_SAMPLES_ACROSS = 96
# Fractions of white, for a pixel's highest channel in both frames.
_WELL_EXPOSED = 0.2, 0.9
# In radians. A larger difference is movement, and counts no more for being larger.
_MOST_DISAGREEMENT = 0.3
# The share by which the frames must agree better before the hue that they show is given up.
_LEAST_GAIN = 0.08


def fit_hue_held(calibration: Calibration, views: Sequence[View]) -> Calibration:
    misses = sum(_disagreement(calibration, *pair) for pair in pairwise(views))
    best = np.argmin(misses * (1 - _LEAST_GAIN * _SHARES))
    return replace(calibration, hue_held=float(_SHARES[best]))


def _disagreement(calibration: Calibration, darker: View, brighter: View) -> Floats:
    """For each share, the two frames' differences in hue, summed where the share matters."""
    step = sampling_step(darker.covered, _SAMPLES_ACROSS)
    codes = np.stack([darker.codes[::step, ::step], brighter.codes[::step, ::step]])
    peaks = levels(np.stack([highest_channel(each) for each in codes])) / calibration.white
    fit = (peaks[0] > _WELL_EXPOSED[0]) & (peaks[1] < _WELL_EXPOSED[1])
    fit &= (darker.covered & brighter.covered)[::step, ::step]
    if not fit.any():
        return np.zeros_like(_SHARES)

    def colours(share: float) -> Floats:
        """Oklab's a and b over its L, as complex numbers."""
        light = replace(calibration, hue_held=share).radiance(codes[:, fit], 0)
        lightness, a, b = to_oklab([*np.moveaxis(light, 2, 0)])
        return (a + 1j * b) / lightness

    free, held = colours(0.0), colours(1.0)
    first, second = np.moveaxis(free + _SHARES[:, None, None] * (held - free), 1, 0)
    angles = np.minimum(np.abs(np.angle(first * second.conj())), _MOST_DISAGREEMENT)
    return angles @ np.abs(held - free).max(axis=0)
