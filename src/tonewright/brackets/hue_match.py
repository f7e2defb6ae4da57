"""Bend the merge's hues toward those of the frames that expose each place best.

Colour is a mean over several frames, and the darker ones turn it all one way: oranges toward
salmon. The bend depends on colour alone, so it cannot draw rings where another frame takes over.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.alignment import STILL
from tonewright.brackets.blend import blend
from tonewright.brackets.frame import Frame, View, levels, sampling_step
from tonewright.brackets.masks import Masks
from tonewright.brackets.response import Calibration, bent, sextant
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear

_SAMPLES_ACROSS = 96
_BENDS = np.linspace(-0.5, 0.5, 21, dtype=np.float32)
# Fractions of white: the most that a frame's luma lies from a half, and its highest channel.
_FROM_MID_GREY, _BRIGHTEST = 0.25, 0.95
# In Lab. A greyer place has no hue to speak of.
_LEAST_CHROMA = 15
# In radians. A larger difference is movement, and counts no more for being larger.
_MOST_DISAGREEMENT = 0.2
# The squared error that a bend of 1 must save, for each place and in all: a few decide nothing.
_COST_EACH, _COST_IN_ALL = 0.005, 0.5


def fit_hue_bends(
    calibration: Calibration,
    frames: Sequence[Frame],
    views: Sequence[View],
    masks: Masks,
    black: Floats,
) -> Calibration:
    codes = [_sampled(view.codes) for view in views]
    samples = [replace(frame, codes=each) for frame, each in zip(frames, codes, strict=True)]
    merged = blend(samples, [STILL] * len(samples), masks, calibration, np.zeros(3))
    covered = np.array([_sampled(view.covered.view(np.uint8)) > 0 for view in views])
    shown = (black + (1 - black) * levels(np.array(codes))) / calibration.white
    best = _best_exposed(shown, covered)
    judged = (np.abs(_opponents(best)) > _LEAST_CHROMA) & (merged.max(axis=2) > 0)
    best, merged = best[judged], merged[judged]
    sextants = sextant([*merged.T])
    bends = [_best_bend(merged[sextants == each], best[sextants == each]) for each in range(6)]
    return replace(calibration, hue_bends=tuple(bends))


def _sampled(image: Pixels) -> Pixels:
    step = sampling_step(image, _SAMPLES_ACROSS)
    size = [-(-side // step) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _best_exposed(shown: Floats, covered: Pixels) -> Floats:
    """Each place from the frame that has it nearest to mid grey, or black if none shows it well."""
    usable = covered & (shown.max(axis=3) < _BRIGHTEST) & (shown.min(axis=3) >= 0)
    misses = np.where(usable, np.abs(shown @ [0.3, 0.59, 0.11] - 0.5), 1)
    best = np.take_along_axis(shown, misses.argmin(axis=0)[None, ..., None], 0)[0]
    return best * (misses.min(axis=0) < _FROM_MID_GREY)[..., None]


def _best_bend(merged: Floats, shown: Floats) -> float:
    """For the places of one sextant, Nx3."""
    if not len(merged):
        return 0.0
    light = merged * (srgb_to_linear(shown.max(axis=1)) / merged.max(axis=1))[:, None]
    tried = linear_to_srgb(np.dstack(bent([*light.T], _BENDS[:, None])))
    angles = np.abs(np.angle(_opponents(tried) * _opponents(shown[None]).conj()))
    misses = np.sum(np.minimum(angles, _MOST_DISAGREEMENT) ** 2, axis=1)
    cost = np.abs(_BENDS) * (_COST_EACH * len(merged) + _COST_IN_ALL)
    return float(_BENDS[np.argmin(misses + cost)])


def _opponents(encoded: Floats) -> Floats:
    """Lab's a and b, as complex numbers."""
    lab = cv2.cvtColor(encoded.astype(np.float32), cv2.COLOR_RGB2Lab)
    return lab[..., 1] + 1j * lab[..., 2]
