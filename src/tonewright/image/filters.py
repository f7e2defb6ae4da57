"""The filters that shape a tone field. `tonewright.nn` registers its own, for tensors."""

from functools import singledispatch

import cv2
import numpy as np

from tonewright.arrays import Array


@singledispatch
def window_mean(plane: Array, side: int) -> Array:
    """Average the square around each pixel. The plane is mirrored at its edges."""
    return cv2.blur(plane, (side, side))


@singledispatch
def window_sum(plane: Array, side: int) -> Array:
    """Sum the square around each pixel. Unlike a running sum, it keeps small values exact."""
    taps = np.ones(side, np.float32)
    return cv2.sepFilter2D(plane, -1, taps, taps)


@singledispatch
def window_min(plane: Array, side: int) -> Array:
    return cv2.erode(plane, np.ones((side, side), np.uint8))


@singledispatch
def window_max(plane: Array, side: int) -> Array:
    return cv2.dilate(plane, np.ones((side, side), np.uint8))


@singledispatch
def area_resize(plane: Array, rows: int, columns: int) -> Array:
    """Each new pixel is the mean of the area that it covers, unless one side alone grows."""
    return cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)


@singledispatch
def nearest_resize(plane: Array, rows: int, columns: int) -> Array:
    return cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)


@singledispatch
def gaussian_blur(padded: Array, reach: int, sigma: float) -> Array:
    """Blur an HxWxC image that has a border of `reach` pixels, and drop the border."""
    return cv2.GaussianBlur(padded, (2 * reach + 1,) * 2, sigma)[reach:-reach, reach:-reach]


@singledispatch
def sample(plane: Array, rows: Array, columns: Array) -> Array:
    """The plane at these float32 places inside it, by bilinear interpolation."""
    return cv2.remap(plane, columns, rows, cv2.INTER_LINEAR)
