"""How much each pixel counts in the exposure: not glints, borders, a night sky or coarse codes.

Every weight changes gradually with the image, so that no share of the frame acts as a cliff.
"""

import cv2
import numpy as np

from tonewright.arrays import Array, smoothstep
from tonewright.image.rgb import linear_to_srgb

# The ranks whose mean is the scene's bright level. A glint of 1 % of the frame lies above them.
_BRIGHT_RANKS = (0.88, 0.98)
# In natural-log units from that level: where a pixel starts to count less, and where not at all.
_GLINT, _VOID = (3.6, 5.4), (10.0, 12.5)
# In an even scene, such as a white set, a glint need not be so bright. It starts over the first
# ranks by a margin and by so many times their distance from the second.
_TOP_RANKS, _MIDDLE_RANKS = (0.975, 0.99), (0.3, 0.6)
_EVEN_MARGIN, _EVEN_SPREADS = 0.2, 2.0
# A backdrop has nothing darker than itself by these natural-log units, and a subject that is
# brighter by these, on this share of the frame.
_BACKDROP_DEPTH, _SUBJECT, _SUBJECT_SHARE = (0.5, 1.1), (2.5, 3.5), (2e-5, 4e-4)
# In natural-log units, from cell to cell. Grain averages out, and texture does not.
_BACKDROP_ROUGHNESS, _ROUGH_RANKS = (0.025, 0.05), (0.6, 0.9)
# The share of grain that is left. Grain is the median of the same in cells a quarter as wide.
_GRAIN_LEFT = 0.55
# A subject this large is a window in a plain wall, unless it is brighter than any window, or the
# wall has so much grain that it would show as nothing else.
_WINDOW_SHARE, _BRIGHTEST_WINDOW, _GRAINIEST_WALL = (0.015, 0.05), (5.3, 6.3), (0.03, 0.06)
_BACKDROP_LOG_WEIGHT = -11.0
_CELL = 16
# Where an area starts to be only noise, and where it is. Forms count as at least so strong.
_GRAIN_OVER_FORMS, _FAINT_FORMS = (1.2, 2.0), 0.015
# The share of noise in the bright areas at which there starts to be no floor, and there is none.
_NOISY_SUBJECT = (0.05, 0.2)
# In natural-log units under the bright level: where such an area starts to be a floor, and is.
_FLOOR_DEPTH = (3.0, 4.5)
# In codes: where a quantised image starts to count, and where it does in full.
_COARSE_CODES = (2.0, 10.0)
_FAINT = 1e-3
_RIM = np.ones((5, 5), np.uint8)

# The darkest values must be this many steps of one size, the first within so many of zero.
_STEPS, _FURTHEST_START = 2, 16
_TOLERANCE = 0.03
# The image must span this many steps, which a chart of a few greys does not.
_LEAST_CODES = 300
# The darkest codes must fill this share of the frame to matter.
_LEAST_SHARE = 0.005
# The light of two levels of an 8-bit picture, and the codes over which that allowance doubles.
_VISIBLE_STEP, _DOUBLING_CODES = 6e-4, 15


class Ranks:
    """Values in order, each as wide as its weight."""

    def __init__(self, values: Array, weights: Array) -> None:
        step = 1 + int(values.size > 1 << 15) + 2 * int(values.size > 1 << 18)
        values, weights = values[::step, ::step].ravel(), weights[::step, ::step].ravel()
        order = np.argsort(values)
        self._values, weights = values[order].astype(np.float64), weights[order] + 1e-12
        self._ranks = np.cumsum(np.r_[0.0, weights])
        self._sums = np.cumsum(np.r_[0.0, weights * self._values]) / self._ranks[-1]
        self._ranks /= self._ranks[-1]

    def mean(self, low: float, high: float) -> float:
        """Of the values between two ranks, from 0 to 1."""
        return float(self.means(np.array([low, high]))[0])

    def means(self, edges: Array) -> Array:
        return np.diff(np.interp(edges, self._ranks, self._sums)) / np.diff(edges)


def log_light(luminance: Array) -> Array:
    return np.log(np.maximum(luminance, np.finfo(np.float32).tiny))


def without_outliers(luminance: Array, coverage: Array, code: float = 0.0) -> Array:
    """`coverage`, less what must not set the exposure. `code` is the step of quantised light."""
    if not coverage.any():
        return coverage
    light = log_light(luminance)
    if code:
        codes = np.minimum(luminance, _COARSE_CODES[1] * code) / code
        coverage = coverage * (smoothstep(codes, *_COARSE_CODES) + _FAINT)
    coverage = coverage * _off_backdrop(light, coverage)
    ranks = Ranks(light, coverage)
    bright, top, middle = (ranks.mean(*each) for each in (_BRIGHT_RANKS, _TOP_RANKS, _MIDDLE_RANKS))
    scale = min((top - bright + _EVEN_MARGIN + _EVEN_SPREADS * (top - middle)) / _GLINT[0], 1)
    start, end = (bright + scale * each for each in _GLINT)
    # A pixel on an outlier's rim is a mix of both sides.
    if light.max() > start:
        coverage = coverage * (1 - smoothstep(cv2.dilate(light, _RIM), start, end) + 1e-9)
    if light.min() < bright - _VOID[0]:
        coverage = coverage * (1 - smoothstep(bright - cv2.erode(light, _RIM), *_VOID) + 1e-9)
    return (coverage / coverage.max()).astype(np.float32)


def noise_floor(luminance: Array, coverage: Array) -> Array:
    """1 where a dark area has grain and no larger forms, and 0 elsewhere. Foliage has both."""
    light = log_light(luminance)
    size = tuple(max(side // _CELL, 1) for side in light.shape[::-1])

    def in_cells(plane: Array) -> Array:
        return cv2.blur(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), (3, 3))

    coarse = cv2.resize(light, [4 * side for side in size], interpolation=cv2.INTER_AREA)
    grain, forms = in_cells(_bumps(light)), in_cells(_bumps(coarse))
    is_noise = smoothstep(grain / (forms + _FAINT_FORMS), *_GRAIN_OVER_FORMS)
    level, weight = in_cells(light), in_cells(coverage) + 1e-9
    bright = Ranks(level, weight).mean(*_BRIGHT_RANKS)
    # A floor has a clean subject above it. A noisy render is noisy all over.
    on_subject = np.average(is_noise, weights=weight * smoothstep(level - bright, -2, 0) + 1e-12)
    is_noise = cv2.dilate(is_noise, _RIM[:3, :3]) * (1 - smoothstep(on_subject, *_NOISY_SUBJECT))
    if not is_noise.any():
        return np.zeros_like(light)
    is_dark = smoothstep(bright - cv2.blur(light, (3, 3)), *_FLOOR_DEPTH)
    return (cv2.resize(is_noise, light.shape[::-1]) * is_dark).astype(np.float32)


def _off_backdrop(light: Array, coverage: Array) -> Array | float:
    """Near 0 on an even field that is the darkest thing around a subject, such as a night sky."""
    size = tuple(max(side // _CELL, 1) for side in light.shape[::-1])
    lit, weight = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        for plane in (light * coverage, coverage)
    )
    small = lit / np.maximum(weight, 1e-20)
    cells = Ranks(small, weight)
    level = cells.mean(0.3, 0.6)
    evenness = 1 - smoothstep(level - cells.mean(0, 0.01), *_BACKDROP_DEPTH)
    if not evenness:
        return 1.0
    subject = smoothstep(light - level, *_SUBJECT)
    if not (share := np.average(subject, weights=coverage)):
        return 1.0
    # A clear sky is even too, but the land under it is not.
    around = weight * (1 - smoothstep(cv2.dilate(small, _RIM) - level, *_SUBJECT)) + 1e-9
    roughness = Ranks(_bumps(small), around).mean(*_ROUGH_RANKS)
    finer = cv2.resize(light, [4 * side for side in size], interpolation=cv2.INTER_AREA)
    grain = np.median(_bumps(finer))
    evenness *= 1 - smoothstep(roughness - _GRAIN_LEFT * grain, *_BACKDROP_ROUGHNESS)
    if not evenness:
        return 1.0
    above = np.average(light, weights=subject * coverage) - level
    is_window = smoothstep(share, *_WINDOW_SHARE) * (1 - smoothstep(above, *_BRIGHTEST_WINDOW))
    is_window *= 1 - smoothstep(grain, *_GRAINIEST_WALL)
    certainty = evenness * smoothstep(share, *_SUBJECT_SHARE) * (1 - is_window)
    return np.exp(np.float32(_BACKDROP_LOG_WEIGHT * certainty) * (1 - subject))


def _bumps(plane: Array) -> Array:
    return np.abs(plane - cv2.blur(plane, (3, 3)))


def code_step(samples: Array) -> float:
    """The light of one code in samples of a channel, or 0 if the darkest are not evenly spaced."""
    values, counts = np.unique(samples[samples > 0], return_counts=True)
    steps = np.diff(values[: _STEPS + 1].astype(np.float64))
    if len(steps) < _STEPS or counts[: _STEPS + 1].sum() < _LEAST_SHARE * samples.size:
        return 0.0
    step = float(steps.mean())
    start = float(values[0]) / step
    is_even = np.ptp(steps) < _TOLERANCE * step and abs(start - round(start)) < 0.2
    is_dark = start < _FURTHEST_START and float(values[-1]) > _LEAST_CODES * step
    return step if is_even and is_dark else 0.0


def brightest_luma(luminance: Array, code: float) -> Array:
    """The most that each pixel may be lifted to before single codes show as bands or grain."""
    codes = np.minimum(luminance, 1000 * code) / code
    return linear_to_srgb(_VISIBLE_STEP * codes * (1 + codes / _DOUBLING_CODES))
