"""Resample an image strip by strip: average it down, or warp it through a smooth mapping."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.image.kernels.loop import run
from tonewright.image.rows import Image, Rows, held, whole, windows_of
from tonewright.image.strips import in_order, split, strips_of

# A strip's table of shares grows with the square of its height.
_TALLEST_STRIP = 256
_TILE_ROWS, _TILE_COLUMNS = 64, 512
# A warp's mapping is worked out at nodes so many pixels apart, and is linear in between.
_STEP = 8
_CUBIC_REACH = 3
# A cubic's sums, a change of basis and a gain must not overflow.
_BRIGHTEST = FLOAT_MAX / 16
_NEIGHBOURS = np.ones((2, 2), np.uint8)


def area_average(
    planes_of: Callable[[slice], Sequence[Array]],
    count: int,
    shape: tuple[int, int],
    smaller: tuple[int, int],
) -> Array:
    """Average `count` float32 planes down from `shape` to `smaller`.

    `planes_of` gives a strip of each. A plane that is constant along its rows may be one column.
    """
    (height, width), (rows, columns) = shape, smaller
    totals = np.zeros((count, rows, columns), np.float32)

    def narrowed(plane: Array) -> Array:
        size = columns if plane.shape[1] > 1 else 1, len(plane)
        return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)

    def shrink(strip: slice) -> tuple[slice, list[Array]]:
        touched, shares = area_shares(strip, height, rows)
        return touched, [narrowed(_mix_rows(plane, shares)) for plane in planes_of(strip)]

    def add(result: tuple[slice, list[Array]]) -> None:
        for total, part in zip(totals, result[1], strict=True):
            total[result[0]] += part

    in_order(strips_of(height, width, tallest=_TALLEST_STRIP), shrink, add)
    return totals


def area_shares(strip: slice, height: int, rows: int) -> tuple[slice, Array]:
    """When `height` rows become `rows`: those that the strip touches, and its share in each."""
    # In units of 1 / (height x rows) of the image, every edge is a whole number.
    touched = slice(strip.start * rows // height, -(-strip.stop * rows // height))
    source = np.arange(strip.start, strip.stop + 1) * rows
    target = np.arange(touched.start, touched.stop + 1)[:, None] * height
    overlaps = np.minimum(source[1:], target[1:]) - np.maximum(source[:-1], target[:-1])
    return touched, (np.maximum(overlaps, 0) / height).astype(np.float32)


def _mix_rows(plane: Array, shares: Array) -> Array:
    """`shares @ plane`, skipping the zeros, and without a BLAS whose sums vary with its threads."""
    if plane.shape[1] == 1:
        return np.einsum("ry,yx->rx", shares, plane)
    if shares.shape[0] == shares.shape[1] and (shares.diagonal() == 1).all():
        return plane
    used = shares > 0
    mixed = np.empty((len(shares), plane.shape[1]), np.float32)
    for row, share, top, count in zip(
        mixed, shares, used.argmax(axis=1).tolist(), used.sum(axis=1).tolist(), strict=True
    ):
        np.einsum("y,yx->x", share[top : top + count], plane[top : top + count], out=row)
    return mixed


class Lookup(NamedTuple):
    """Where some places of the result lie in the source. Pixels' centres lie at halves."""

    x: Array
    y: Array
    gain: Array | None = None
    """What the values found there are multiplied by."""


def warped(image: Image, shape: tuple[int, int], locate: Callable[[Array, Array], Lookup]) -> Image:
    """Resample the image to `shape`. `locate` finds the result's x and y in the image."""
    window, (height, width) = windows_of(image), shape

    def tile(x: Array, y: Array, gain: Array | None, size: tuple[int, ...]) -> Array:
        """The pixels of one tile of this size, from the places and gains of its nodes."""
        rows, columns = map(_touched, (y, x), image.shape)
        places = np.dstack([x - (columns.start + 0.5), y - (rows.start + 0.5)])
        pixels = interpolated(bounded(window((rows, columns))), at_pixels(places, size))
        if gain is None:
            return pixels
        return run(_scaled, np.empty_like(pixels), pixels, at_pixels(gain, size))

    def band(rows: slice) -> Array:
        x, y, gain = locate(*np.meshgrid(nodes(slice(0, width)), nodes(rows)))
        pixels = np.empty((rows.stop - rows.start, width, *image.shape[2:]), image.dtype)
        for columns in split(width, _TILE_COLUMNS):
            part = np.s_[:, columns.start // _STEP : -(-columns.stop // _STEP) + 2]
            out = pixels[:, columns]
            out[:] = tile(x[part], y[part], None if gain is None else gain[part], out.shape)
        return pixels

    result = Rows((height, width, *image.shape[2:]), image.dtype, band)
    return (held if isinstance(image, Rows) else whole)(result, split(height, _TILE_ROWS))


def shift(x: float, y: float) -> NDArray[np.float64]:
    """The homography that adds these to a place."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def nodes(pixels: slice) -> Array:
    """The nodes for these pixels: the middle of each step, and one more at each end."""
    return np.arange(pixels.start - _STEP, pixels.stop + _STEP, _STEP) + _STEP / 2


def at_pixels(values: Array, size: tuple[int, ...]) -> Array:
    """Interpolate values at `nodes` to each pixel of a block of this height and width."""
    dense = cv2.resize(values.astype(np.float32), None, fx=_STEP, fy=_STEP)
    return dense[_STEP:, _STEP:][: size[0], : size[1]]


def _touched(places: Array, side: int) -> slice:
    """The pixels, along a side of this length, that a cubic at these places reads."""
    first = min(max(int(places.min()) - _CUBIC_REACH, 0), side - 1)
    return slice(first, max(int(places.max()), 0) + _CUBIC_REACH)


def bounded(pixels: Array) -> Array:
    """The pixels as float32, clipped so that filtering them cannot overflow."""
    return run(_bounded, np.empty(pixels.shape, np.float32), pixels)


def interpolated(source: Array, places: Array) -> Array:
    """The values at these HxWx2 columns and rows, by a sharp cubic.

    Each is held between its four neighbours, which leaves no dark ring around a lamp.
    """
    corners = places + np.float32(0.5)
    low, high = (
        cv2.remap(each, corners, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        for each in (cv2.erode(source, _NEIGHBOURS), cv2.dilate(source, _NEIGHBOURS))
    )
    cubic = cv2.remap(source, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.minimum(np.maximum(cubic, low, out=cubic), high, out=cubic)


def _bounded(values: Any) -> Any:
    if isinstance(values, list):
        return [_bounded(plane) for plane in values]
    return np.clip(values, -_BRIGHTEST, _BRIGHTEST)


def _scaled(planes: Any, gain: Any) -> list[Any]:
    return _bounded([plane * gain for plane in planes])
