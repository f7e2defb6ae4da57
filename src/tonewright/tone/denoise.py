"""Remove coloured noise, and leave luminance as it is.

Each level of a pyramid loses the colour detail that its noise explains. Detail that stands out of
the noise is kept whole, so colour edges stay sharp.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.pyramid import doubled, halved, widened
from tonewright.image.rows import Image, Rows, whole
from tonewright.image.scene import SceneT
from tonewright.image.spill import spilled
from tonewright.tone.development import CAMERA_DENOISE
from tonewright.tone.noise import (
    WINDOW,
    Noise,
    brightness_of,
    colour_detail,
    noise_of,
    relative_power,
)

# For each level, in multiples of its noise: how much detail is removed. Coarse levels are gentler,
# since what they remove spreads further.
_THRESHOLDS = (2.1, 1.55, 1.15, 0.9)
# Detail of this many thresholds is kept whole.
_EDGE = 1.7
# Light under this share of the threshold is mostly noise itself.
_FLOOR = 0.3
_SMALLEST_SIDE = 8
_HELD_BYTES = 40e6
# A place counts as no brighter than this many times its darkest neighbour.
_TEXTURE_CONTRAST = 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_FLOAT32 = np.dtype(np.float32)

Measure = Callable[[list[Image]], list[Noise]]
"""Finds the noise of a pyramid's levels."""


def denoised(scene: SceneT, amount: float | None, measure: Measure = noise_of) -> SceneT:
    """`amount` multiplies the noise that is measured. None is the default for the scene."""
    exposure = scene.exposure
    if amount is None:
        amount = CAMERA_DENOISE if exposure is not None and exposure.kind == "camera" else 0
    if amount == 0:
        return scene
    if exposure is not None and exposure.rendition is not None:
        exposure = replace(exposure, rendition=_denoised(exposure.rendition, amount, measure))
    rgb: Any = _denoised(scene.rgb, amount, measure)
    return replace(scene, rgb=rgb, exposure=exposure)


def _denoised(image: Image, amount: float, measure: Measure) -> Image:
    # Each level is read several times, and a stream may have to decode from its start each time.
    pyramid = [_held(image) if isinstance(image, Rows) else image]
    while len(pyramid) <= len(_THRESHOLDS) and min(pyramid[-1].shape[:2]) >= _SMALLEST_SIDE:
        pyramid.append(_held(halved(pyramid[-1])))
    if not (noises := measure(pyramid)[: len(pyramid) - 1]):
        return image
    change: Image | None = None
    for level in reversed(range(len(noises))):
        fine, coarse = pyramid[level : level + 2]
        threshold = noises[level].times(amount * _THRESHOLDS[level])
        rows = _cleaned(fine, coarse, change, threshold, is_last=level == 0)
        change = _held(rows) if level else None
    return rows if isinstance(image, Rows) else whole(rows)


def _held(level: Rows) -> Image:
    """The level, made once: in memory, or if it is large in a temporary file."""
    return whole(level) if level.nbytes <= _HELD_BYTES else spilled(level)


def _cleaned(
    fine: Image, coarse: Image, change: Image | None, threshold: Noise, *, is_last: bool
) -> Rows:
    """What to add to `fine`, given the `change` to `coarse`. The last level gives the sum."""
    height, width = fine.shape[:2]

    def make(strip: slice) -> Floats:
        rows, inner = widened(strip, WINDOW[0] // 2, height)
        above, _ = widened(slice(rows.start // 2, (rows.stop + 1) // 2), 2, len(coarse))
        within = slice(rows.start - 2 * above.start, rows.stop - 2 * above.start)
        own, block = fine[rows], coarse[above]
        # Beside a highlight, its larger noise must not be expected of the shadow.
        level = brightness_of(block)
        level = np.minimum(level, _TEXTURE_CONTRAST * cv2.erode(level, _NEIGHBOURS))
        limit = doubled(threshold.at(level), within, width)
        around = doubled(block, within, width)
        power = run(_power, np.empty(limit.shape, np.float32), own, around, limit)
        power = cv2.GaussianBlur(power, WINDOW, 0)[inner]
        inherited = None if change is None else doubled(change, strip, width)
        parts = own[inner], around[inner], limit[inner], power, inherited, is_last
        return run(_change, np.empty((*power.shape, 3), np.float32), *parts)

    return Rows(fine.shape, _FLOAT32, make)


def _power(fine: Planes, coarse: Planes, limit: Any) -> Any:
    return relative_power(fine, coarse, limit * _FLOOR, limit)


def _change(
    fine: Planes, coarse: Planes, limit: Any, power: Any, inherited: Any, is_last: bool
) -> list[Any]:
    detail, gain = colour_detail(fine, coarse, limit * _FLOOR)
    removed = np.clip((_EDGE - np.sqrt(power)) / (_EDGE - 1), 0, 1)
    change = [np.where(removed > 0, 0 - each * removed, 0) for each in detail]
    if inherited is not None:
        change = [own + each * gain for own, each in zip(change, inherited, strict=True)]
    if not is_last:
        return change
    is_lit = abs(fine[0]) + abs(fine[1]) + abs(fine[2]) > 0
    sums = (np.clip(a + b, -FLOAT_MAX, FLOAT_MAX) for a, b in zip(fine, change, strict=True))
    return [np.where(is_lit, each, 0) for each in sums]
