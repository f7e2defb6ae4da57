"""Which level in one frame stands for which in the next.

Pairing equal quantiles (Grossberg and Nayar 2003) withstands noise and movement, which bias a
regression between pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.brackets.consensus import still_pixels
from tonewright.brackets.frame import View, highest_channel, levels

_MOST_PIXELS, _MOST_SAMPLES = 700_000, 60_000
_FEWEST_SAMPLES = 16
_BINS = 64
_BLACK, _WHITE = 0.02, 0.985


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
    step = 1 + darker.covered.size // _MOST_PIXELS
    grid = np.s_[::step, ::step]
    first, second = (levels(view.codes[grid]) / white for view in (darker, brighter))
    # One clipped channel upsets the other two in a camera's colour processing.
    shared = darker.covered[grid] & brighter.covered[grid] & (highest_channel(second) < _WHITE)
    shared &= _is_smooth(first, second)
    # A vivid colour's weak channels are mostly the work of the camera's colour matrix.
    both = first + second
    judged = shared[..., None] & (both >= 0.5 * highest_channel(both)[..., None])
    shared &= still_pixels(first, second, judged)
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
