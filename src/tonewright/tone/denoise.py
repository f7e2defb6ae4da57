"""Remove coloured noise, and leave luminance as it is.

Each level of a pyramid loses the colour detail that its noise explains. Detail that stands out of
the noise is kept whole, so colour edges stay sharp.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array, Planes
from tonewright.image.development import CAMERA_DENOISE
from tonewright.image.kernels.loop import as_float32, run
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, Rows, held, same_kind
from tonewright.image.scene import SceneT, each_image
from tonewright.image.strips import widened

# For each level, in multiples of its noise: how much detail is removed. Coarse levels are gentler,
# since what they remove spreads further.
_THRESHOLDS = (2.1, 1.55, 1.15, 0.9)
# Detail of this many thresholds is kept whole.
_EDGE = 1.7
# Light under this share of the threshold is mostly noise itself.
_FLOOR = 0.3
_SMALLEST_SIDE = 8
# A place counts as no brighter than this many times its darkest neighbour.
_TEXTURE_CONTRAST = 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_LARGEST = FLOAT_MAX / 1e4

# The size of the Gaussian that averages the power of colour detail.
_WINDOW = (5, 5)
# Noise is measured at every third pixel of some bands, and sorted into bins of brightness.
_BANDS, _BAND_ROWS, _SAMPLE_STEP = 24, 12, 3
_BIN_STOPS, _FEWEST_SAMPLES = 1.0, 24
# Texture only adds to the detail, so the flattest places at each brightness show the noise.
_FLATTEST_SHARE = 0.15
# Noise, relative to the light, falls as the light rises. It jumps where a bracket changes frames.
_MOST_RISE_WITH_LIGHT = 2.0
# Nor does it grow with scale, except in a JPEG, whose finest colour is left out.
_MOST_RISE_WITH_SCALE = (1.5, 0.8, 0.7)
# Detail under this share of the light is only rounding.
_FLAT = 1e-4
_TINY = 1e-30
# A speck that outshines its surroundings by more does not take on more of their colour.
_MOST_GAIN = 8.0
_WEIGHTS = LUMINANCE_WEIGHTS.tolist()


@dataclass(frozen=True, eq=False)
class Noise:
    """One level's coloured noise at some brightnesses. Both are natural logarithms."""

    brightness: Array
    deviation: Array

    def at(self, brightness: Array) -> Array:
        """The noise at each brightness. Past the measured range it grows as photon noise does."""
        levels = np.log(np.maximum(brightness, _TINY))
        known = np.append(self.brightness, self.brightness[-1] + 100)
        deviation = np.interp(levels, known, np.append(self.deviation, self.deviation[-1] + 50))
        return np.exp(deviation.clip(np.log(_TINY), -np.log(_TINY))).astype(np.float32)


Measure = Callable[[list[Image]], list[Noise]]
"""Finds the noise of a pyramid's levels."""


def denoised(scene: SceneT, amount: float | None, measure: Measure | None = None) -> SceneT:
    """Remove `amount` times the scene's measured noise. None takes the default for its kind."""
    if amount is None:
        amount = CAMERA_DENOISE if scene.exposure and scene.exposure.kind == "camera" else 0
    if amount == 0:
        return scene
    return each_image(scene, lambda rgb: _denoised(rgb, amount, measure or noise_of), alpha=False)


def _denoised(image: Image, amount: float, measure: Measure) -> Image:
    # Each level is read several times, and a stream may have to decode from its start each time.
    pyramid = [held(image) if isinstance(image, Rows) else image]
    while len(pyramid) <= len(_THRESHOLDS) and min(pyramid[-1].shape[:2]) >= _SMALLEST_SIDE:
        pyramid.append(held(_halved(pyramid[-1])))
    if not (noises := measure(pyramid)[: len(pyramid) - 1]):
        return image
    del pyramid[len(noises) + 1 :]
    change: Any = None
    for level in reversed(range(len(noises))):
        # An array's last step is made only once, so the largest change need not be kept for it.
        if change is not None and (level > 0 or isinstance(image, Rows)):
            change = held(change)
        coarse, noise = pyramid.pop(), noises[level]
        threshold = Noise(noise.brightness, noise.deviation + np.log(amount * _THRESHOLDS[level]))
        change = _correction(pyramid[-1], coarse, change, threshold, is_last=level == 0)
    return same_kind(image, change)


def _correction(
    fine: Image, coarse: Image, change: Image | None, threshold: Noise, *, is_last: bool
) -> Rows:
    """What to add to the level `fine`, given what is added to `coarse`. The last gives the sum."""
    height, width = fine.shape[:2]

    def make(strip: slice) -> Array:
        rows, inner = widened(strip, _WINDOW[0] // 2, height)
        above, _ = widened(slice(rows.start // 2, (rows.stop + 1) // 2), 2, len(coarse))
        within = slice(rows.start - 2 * above.start, rows.stop - 2 * above.start)
        own, block = fine[rows], coarse[above]
        # Beside a highlight, its larger noise must not be expected of the shadow.
        level = _brightness_of(block)
        level = np.minimum(level, _TEXTURE_CONTRAST * cv2.erode(level, _NEIGHBOURS))
        limit = _doubled(threshold.at(level), within, width)
        around = _doubled(block, within, width)
        power = run(_power, np.empty(limit.shape, np.float32), own, around, limit)
        power = cv2.GaussianBlur(power, _WINDOW, 0)[inner]
        inherited = None if change is None else _doubled(change, strip, width)
        parts = own[inner], around[inner], limit[inner], power, inherited, is_last
        return run(_correct, np.empty((*power.shape, 3), np.float32), *parts)

    return Rows(fine.shape, np.dtype(np.float32), make)


def _power(fine: Planes, coarse: Planes, limit: Any) -> Any:
    return _relative_power(fine, coarse, limit * _FLOOR, limit)


def _correct(
    fine: Planes, coarse: Planes, limit: Any, power: Any, inherited: Any, is_last: bool
) -> list[Any]:
    """The kernel of `_correction`: remove the colour detail whose power is under `limit`."""
    detail, gain = _colour_detail(fine, coarse, limit * _FLOOR)
    removed = np.clip((_EDGE - np.sqrt(power)) / (_EDGE - 1), 0, 1)
    change = [np.where(removed > 0, 0 - each * removed, 0) for each in detail]
    if inherited is not None:
        change = [own + each * gain for own, each in zip(change, inherited, strict=True)]
    if not is_last:
        return change
    is_lit = abs(fine[0]) + abs(fine[1]) + abs(fine[2]) > 0
    sums = (np.clip(a + b, -FLOAT_MAX, FLOAT_MAX) for a, b in zip(fine, change, strict=True))
    return [np.where(is_lit, each, 0) for each in sums]


def _brightness_of(rgb: Array) -> Array:
    """The mean of the channels. Red and blue are far noisier than their luminance suggests."""
    return np.maximum(cv2.transform(rgb, np.full((1, 3), 1 / 3)), 0)


def _colour_detail(fine: Planes, coarse: Planes, floor: Any) -> tuple[list[Any], Any]:
    """What `fine` has beyond the hue and saturation of `coarse`, and how much brighter it is.

    Near `floor`, where changes of brightness are noise, colour does not follow them.
    """
    own, around = (_luminance(planes) for planes in (fine, coarse))
    gain = np.clip(1 + (own - around) / (np.maximum(around, 0) + floor), 0, _MOST_GAIN)
    return [(a - own) - (b - around) * gain for a, b in zip(fine, coarse, strict=True)], gain


def _relative_power(fine: Planes, coarse: Planes, floor: Any, unit: Any) -> Any:
    """The squared size of colour detail, in `unit`."""
    red, green, blue = (each / unit for each in _colour_detail(fine, coarse, floor)[0])
    return np.minimum(red * red + green * green + blue * blue, 1e6)


def noise_of(pyramid: list[Image]) -> list[Noise]:
    """Measure each level's noise but the last's, as far up as there is something to measure."""
    found: list[Noise] = []
    for fine, coarse in pairwise(pyramid):
        if (noise := _measure_level(fine, coarse)) is None:
            break
        if found:
            finer = np.log(found[-1].at(np.exp(noise.brightness)).astype(np.float64))
            most = finer + np.log(_MOST_RISE_WITH_SCALE[len(found) - 1])
            noise = Noise(noise.brightness, np.minimum(noise.deviation, most))
        found.append(noise)
    return found


def _measure_level(fine: Image, coarse: Image) -> Noise | None:
    """The noise of one level, or None if it is too small or has no detail at all."""
    height, width = fine.shape[:2]
    stride = max(height // _BANDS, _BAND_ROWS)
    brightness, shares = [], []
    for top in range(0, height, stride):
        rows = slice(top, min(top + _BAND_ROWS, height))
        around = np.ascontiguousarray(_doubled(coarse, rows, width))
        level = _brightness_of(around) + np.float32(_TINY)
        power = np.empty(level.shape, np.float32)
        run(_relative_power, power, fine[rows], around, _TINY, level)
        kept = np.s_[1::_SAMPLE_STEP, 1::_SAMPLE_STEP]
        brightness.append(level[kept].ravel())
        shares.append(cv2.GaussianBlur(power, _WINDOW, 0)[kept].ravel())
    level, share = np.concatenate(brightness), np.sqrt(np.concatenate(shares))
    is_lit = level > 2 * _TINY
    level, share = level[is_lit].astype(np.float64), share[is_lit].astype(np.float64)
    if level.size < _FEWEST_SAMPLES or np.median(share) < _FLAT:
        return None
    return _fit_noise(np.log(level), np.log(np.maximum(share, _FLAT / 2)))


def _fit_noise(levels: Array, shares: Array) -> Noise | None:
    """Find the noise from samples of log brightness, and of log colour detail over brightness."""
    # Counted from the median, the bins are the same in any unit.
    bins = np.floor((levels - np.median(levels)) / (_BIN_STOPS * np.log(2)))
    numbers, counts = np.unique(bins, return_counts=True)
    members = [bins == number for number in numbers[counts >= _FEWEST_SAMPLES]]
    if not members:
        return None
    centres = np.array([np.median(levels[each]) for each in members])
    relative = np.array([np.quantile(shares[each], _FLATTEST_SHARE) for each in members])
    # Crushed shadows say nothing about the noise of brighter places.
    informative = np.where(relative > np.log(_FLAT), relative, np.inf)
    most = np.minimum.accumulate(informative) + np.log(_MOST_RISE_WITH_LIGHT)
    return Noise(centres, centres + np.minimum(relative, most))


def _luminance(planes: Planes) -> Any:
    """Luminance that may be negative, since noise reaches below black."""
    return planes[0] * _WEIGHTS[0] + planes[1] * _WEIGHTS[1] + planes[2] * _WEIGHTS[2]


def _halved(image: Image) -> Rows:
    """The next level of a Gaussian pyramid, as float32."""
    height, width = image.shape[:2]

    def make(rows: slice) -> Array:
        source, _ = widened(slice(2 * rows.start, 2 * rows.stop), 2, height)
        first = rows.start - source.start // 2
        block = cv2.pyrDown(as_float32(image[source]))[first : first + rows.stop - rows.start]
        # The filters add up 256 times a value before they divide.
        return cv2.patchNaNs(block.clip(-_LARGEST, _LARGEST), 0)

    return Rows(((height + 1) // 2, (width + 1) // 2, *image.shape[2:]), np.dtype(np.float32), make)


def _doubled(half: Image, rows: slice, width: int) -> Array:
    """These rows of a pyramid's level, enlarged to twice its size."""
    source, _ = widened(slice(rows.start // 2, (rows.stop + 1) // 2), 1, len(half))
    top = rows.start - 2 * source.start
    return cv2.pyrUp(half[source])[top : top + rows.stop - rows.start, :width]
