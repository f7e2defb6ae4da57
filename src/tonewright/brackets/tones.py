"""Match each level of one frame to the level that the same light has in the next.

Pairing equal quantiles (Grossberg and Nayar 2003) withstands noise and movement, which bias a
regression between pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.frame import View, highest_channel, levels, sampling_step

_MOST_PIXELS, _MOST_SAMPLES = 700_000, 60_000
_FEWEST_SAMPLES = 16
_BINS = 64
_BLACK, _WHITE = 0.02, 0.985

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


@dataclass(frozen=True, eq=False)
class Tones:
    """Matching levels of two frames, as fractions of white. Empty if they share none."""

    darker: Floats
    brighter: Floats
    samples: Floats
    """How many values stand behind each match."""

    @property
    def weights(self) -> Floats:
        """One over each match's expected error, which grows toward black, white and rare tones."""
        error = 0.01 + 0.002 / self.darker + 0.001 / (1 - self.brighter)
        return np.sqrt(self.samples / (self.samples + 50)) / error

    def steps(self, to_light: Callable[[Floats], Floats], white: float) -> Floats:
        """The log exposure ratio that each match would mean under this response."""
        return np.log(to_light(self.brighter * white) / to_light(self.darker * white))

    def mean(self, values: Floats) -> float:
        """Of a value for each match."""
        return float(np.average(values, weights=self.weights**2))


def match_tones(darker: View, brighter: View, white: float) -> Tones:
    """The levels that match, among smooth pixels that neither frame clipped and that kept still."""
    step = 1 + darker.covered.size // _MOST_PIXELS
    grid = np.s_[::step, ::step]
    first, second = (levels(view.codes[grid]) / white for view in (darker, brighter))
    # One clipped channel upsets the other two in a camera's colour processing.
    shared = darker.covered[grid] & brighter.covered[grid] & (highest_channel(second) < _WHITE)
    shared &= _is_smooth(first, second)
    # A vivid colour's weak channels are mostly the work of the camera's colour matrix.
    both = first + second
    judged = shared[..., None] & (both >= 0.5 * highest_channel(both)[..., None])
    shared &= _still_pixels(first, second, judged)
    stride = max(1, int(shared.sum()) // _MOST_SAMPLES)
    places = np.flatnonzero(shared)[::stride]
    strong = judged.reshape(-1, 3)[places]
    first, second = (each.reshape(-1, 3)[places][strong] for each in (first, second))
    if first.size < _FEWEST_SAMPLES:
        return Tones(np.empty(0), np.empty(0), np.empty(0))

    steady = _is_steady(first, second)
    first, second = np.sort(first[steady]), np.sort(second[steady])
    bins = (second * _BINS).astype(int).clip(0)
    samples = np.bincount(bins)
    low, high = (np.bincount(bins, each) / np.maximum(samples, 1) for each in (first, second))
    known = (samples > 0) & (np.minimum(low, high) > _BLACK)
    return Tones(low[known], high[known], samples[known])


def _is_smooth(first: Floats, second: Floats) -> Floats:
    """The flatter half of each tone's pixels. At an edge, a pixel is a mix of unlike tones."""
    grey = cv2.transform(first + second, np.full((1, 3), 1 / 3))
    roughness = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    bins = (grey * 16).astype(int).clip(0)
    typical = np.bincount(bins.ravel(), roughness.ravel()) / np.maximum(
        np.bincount(bins.ravel()), 1
    )
    return roughness <= typical[bins] + 1e-6


def _is_steady(first: Floats, second: Floats) -> Floats:
    """False for values far from the usual relation between the frames: something moved there."""
    bins = (second * _BINS).astype(int).clip(0)
    groups = [bins == each for each in np.unique(bins)]
    centres = np.array([(np.median(second[each]), np.median(first[each])) for each in groups])
    misses = np.abs(first - np.interp(second, *centres.T))
    return misses <= 5 * np.median(misses) + 0.02 * first + 0.005


def _still_pixels(darker: Floats, brighter: Floats, judged: Pixels) -> Pixels:
    """A mask of what two frames show alike, found before their response is known.

    Still pixels lie along one smooth, rising curve from the brighter frame's levels to the
    darker's. A moving thing may outnumber them at some levels, but it cannot continue that curve.
    `judged` marks the channels of each pixel whose levels can be compared.
    """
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
    curve = _best_curve(brighter, ratio)
    allowed = _RATIO_ERROR + _LEVEL_ERROR * np.abs(np.gradient(curve, _LEVELS))
    allowed += _NOISE / (np.exp(curve) * (_LEVELS + _TOE))
    misses = np.abs(ratio - np.interp(brighter, _LEVELS, curve))
    return misses > np.interp(brighter, _LEVELS, allowed)


def _best_curve(level: Floats, ratio: Floats) -> Floats:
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
