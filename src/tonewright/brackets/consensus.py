"""Find the pixels that two frames show alike, before their response is known.

Still pixels lie along one smooth, rising curve from the brighter frame's levels to the darker's.
A moving thing may outnumber them at some levels, but it cannot continue that curve.
"""

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.frame import highest_channel, sampling_step

# The curve is sought as the log ratio of the darker level to the brighter, both raised by `_TOE`.
_TOE = 0.03
_LEVELS = (np.arange(48) + 0.5) / 48
_RATIO_STEP = 0.03
_RATIOS = np.arange(-3.6, 0.2, _RATIO_STEP)
# What it costs the curve to change that ratio, beside the log of the votes at each level.
_STIFFNESS = 15
# A still pixel's miss: as a share, as a level, and from an error in the brighter frame's level.
_RATIO_ERROR, _NOISE, _LEVEL_ERROR = 0.12, 0.004, 0.02
# Near this share of pixels off the curve, the rest lie on it by chance.
_STRAY_SHARE, _NEAR = 0.3, 1 / 50
# However noisy the frames are, this share of the pixels is kept.
_LEAST_KEPT = 0.1
# Above this level the curve may be too steep to follow.
_STEEP = 0.93
_SAMPLES_ACROSS = 256


def still_pixels(darker: Floats, brighter: Floats, judged: Pixels) -> Pixels:
    """A mask. `judged` marks the channels of each pixel whose levels can be compared."""
    height, width = judged.shape[:2]
    step = sampling_step(judged, _SAMPLES_ACROSS)
    judged = judged[::step, ::step] & (brighter[::step, ::step] < _STEEP)
    if not judged.any():
        return np.ones((height, width), bool)
    low, high = (
        cv2.blur(each, (3, 3))[::step, ::step][judged].clip(0, 1) for each in (darker, brighter)
    )
    strays = np.zeros_like(judged)
    strays[judged] = _is_off_the_curve(low, high)
    side = 1 + 2 * round(max(judged.shape[:2]) * _NEAR / 2)
    off, seen = (
        cv2.blur(highest_channel(each).astype(np.float32), (side, side))
        for each in (strays, judged)
    )
    share = off / np.maximum(seen, 1e-6)
    still = share <= max(_STRAY_SHARE, np.quantile(share[highest_channel(judged)], _LEAST_KEPT))
    return still.repeat(step, axis=0).repeat(step, axis=1)[:height, :width]


def _is_off_the_curve(darker: Floats, brighter: Floats) -> Pixels:
    ratio = np.log((darker + _TOE) / (brighter + _TOE))
    curve = _ridge(brighter, ratio)
    allowed = _RATIO_ERROR + _LEVEL_ERROR * np.abs(np.gradient(curve, _LEVELS))
    allowed += _NOISE / (np.exp(curve) * (_LEVELS + _TOE))
    misses = np.abs(ratio - np.interp(brighter, _LEVELS, curve))
    return misses > np.interp(brighter, _LEVELS, allowed)


def _ridge(level: Floats, ratio: Floats) -> Floats:
    """The ratio at each of `_LEVELS`, along the best path through the votes (Viterbi)."""
    columns = (level * len(_LEVELS)).astype(int).clip(0, len(_LEVELS) - 1)
    rows = ((ratio - _RATIOS[0]) / _RATIO_STEP + 0.5).astype(int).clip(0, len(_RATIOS) - 1)
    counts = np.bincount(columns * len(_RATIOS) + rows, minlength=_LEVELS.size * _RATIOS.size)
    shares = counts.reshape(len(_LEVELS), -1) / len(level)
    votes = np.log1p(1e4 * cv2.GaussianBlur(shares, (7, 1), 1))
    change = _RATIOS[:, None] - _RATIOS
    score, origins = votes[0], []
    for vote, rise in zip(votes[1:], np.diff(np.log(_LEVELS + _TOE)), strict=True):
        options = np.where(change < -rise, -np.inf, score - _STIFFNESS * np.abs(change))
        origins.append(options.argmax(axis=1))
        score = vote + options.max(axis=1)
    path = [score.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return _RATIOS[path[::-1]]
