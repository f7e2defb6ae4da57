"""Replace NaN and infinite pixels with values that a picture can show."""

import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from tonewright.arrays import Array
from tonewright.image.rows import Image, Rows, per_strip, whole

_AROUND = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
_HALF_INFINITY, _HALF_SIGN = 0x7C00, 0x8000


def finite(image: Array) -> Array:
    """The image itself if it is all finite, else a repaired copy.

    A bad value takes the mean of its finite neighbours. With none, as inside a sun that overflowed,
    +inf takes the image's highest finite value and the others take 0.
    """
    return image if all(per_strip(image, _is_finite)) else whole(repaired(image))


def repaired(image: Image) -> Rows:
    """Repair as `finite` does, but on demand. Only an overflowed area costs a whole pass."""
    searching = threading.Lock()

    @cache
    def search() -> float:
        return max(per_strip(image, _highest))

    def highest() -> float:
        with searching:
            return search()

    def make(strip: slice) -> Array:
        if _is_finite(pixels := image[strip]):
            return pixels
        top = max(strip.start - 1, 0)
        inner = slice(strip.start - top, strip.stop - top)
        # Arithmetic on a signalling NaN warns, even while it is being repaired.
        with np.errstate(invalid="ignore"):
            return _filled(image[top : strip.stop + 1], inner, highest)

    return Rows(image.shape, image.dtype, make)


def _is_finite(pixels: Array) -> bool:
    if pixels.dtype != np.float16:
        return bool(np.isfinite(pixels).all())
    # NumPy is ten times slower with halves than with their bits.
    positive, negative = pixels.view(np.int16).max(), pixels.view(np.uint16).max()
    return bool(positive < _HALF_INFINITY and negative < _HALF_SIGN | _HALF_INFINITY)


def _highest(pixels: Array) -> float:
    known = np.isfinite(pixels) if not _is_finite(pixels) else True
    if pixels.dtype == np.float16:
        return float(np.max(pixels.view(np.int16), initial=0, where=known).view(np.float16))
    return float(np.max(pixels, initial=0, where=known))


def _filled(block: Array, inner: slice, highest: Callable[[], float]) -> Array:
    """Repair the block's `inner` rows. The others serve only as neighbours."""
    height, width = block.shape[:2]
    filled = block[inner].copy()
    bad = np.unravel_index(np.flatnonzero(~np.isfinite(filled)), filled.shape)
    rows, columns, channels = bad[0] + inner.start, bad[1], bad[2:]
    around = np.stack([
        block[(rows + down).clip(0, height - 1), (columns + right).clip(0, width - 1), *channels]
        for down, right in _AROUND
    ])  # fmt: skip
    known = np.isfinite(around)
    mean = around.sum(axis=0, where=known, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)
    # The rim of an overflowed area belongs to the area, not to the dimmer pixels outside it.
    overflowed = (filled[bad] == np.inf) & (around == np.inf).any(axis=0)
    filled[bad] = np.where(overflowed, highest(), mean) if overflowed.any() else mean
    return filled
