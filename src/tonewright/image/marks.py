"""Mark the pixels that pass a limit, and find the rows and columns that they fill."""

import functools
from collections.abc import Callable

import cv2
import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.rows import Image
from tonewright.image.strips import in_order, strips_of

# A line with fewer marks than this is empty.
STRAY_SHARE = 0.01


def exceeding(pixels: Array, limit: float) -> Array:
    """A uint8 plane: 1 where some channel is further than `limit` from zero."""
    return run(exceeds, np.empty(pixels.shape[:2], np.uint8), np.atleast_3d(pixels), limit)


def exceeds(channels: Planes, limit: float) -> Array:
    return np.where(functools.reduce(np.maximum, map(np.abs, channels)) > limit, 1, 0)


def line_counts(image: Image, marks: Callable[[Array], Array]) -> tuple[Array, Array]:
    """How many pixels are marked in each row, and in each column."""
    in_rows, in_columns = np.zeros(len(image), np.int64), np.zeros(image.shape[1], np.int64)

    def count(strip: slice) -> Array:
        marked = marks(image[strip])
        in_rows[strip] = cv2.reduce(marked, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
        return cv2.reduce(marked, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0]

    in_order(strips_of(*image.shape[:2]), count, in_columns.__iadd__)
    return in_rows, in_columns


def extent(counts: Array, share: float = STRAY_SHARE) -> slice:
    """From the first to the last line that has this share of the most marks."""
    kept = np.flatnonzero(counts >= share * counts.max())
    return slice(kept[0], kept[-1] + 1)
