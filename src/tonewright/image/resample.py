"""Resample an image strip by strip: average it down, or warp it through a smooth mapping."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tonewright.arrays import FLOAT_MAX, Floats, Pixels
from tonewright.image.kernels.loop import run
from tonewright.image.rows import Image, Rows, TileFile, filled, held, windowed
from tonewright.image.strips import in_order, split, strips_of

# A strip's table of shares grows with the square of its height.
_TALLEST_STRIP = 256


def area_average(
    planes_of: Callable[[slice], Sequence[Floats]],
    count: int,
    shape: tuple[int, int],
    smaller: tuple[int, int],
) -> Floats:
    """`count` float32 planes of the `smaller` shape. `planes_of` gives a strip of each at `shape`.

    A plane that is the same along its rows may be one column wide.
    """
    (height, width), (rows, columns) = shape, smaller
    totals = np.zeros((count, rows, columns), np.float32)

    def shrink(strip: slice) -> tuple[slice, list[Floats]]:
        touched, shares = area_shares(strip, height, rows)
        return touched, [_narrowed(_mixed(plane, shares), columns) for plane in planes_of(strip)]

    def add(result: tuple[slice, list[Floats]]) -> None:
        for total, part in zip(totals, result[1], strict=True):
            total[result[0]] += part

    in_order(strips_of(height, width, tallest=_TALLEST_STRIP), shrink, add)
    return totals


def area_shares(strip: slice, height: int, rows: int) -> tuple[slice, Floats]:
    """When `height` rows become `rows`: those that the strip touches, and its share in each."""
    # In units of 1 / (height x rows) of the image, every edge is a whole number.
    touched = slice(strip.start * rows // height, -(-strip.stop * rows // height))
    source = np.arange(strip.start, strip.stop + 1) * rows
    target = np.arange(touched.start, touched.stop + 1)[:, None] * height
    overlaps = np.minimum(source[1:], target[1:]) - np.maximum(source[:-1], target[:-1])
    return touched, (np.maximum(overlaps, 0) / height).astype(np.float32)


def _mixed(plane: Floats, shares: Floats) -> Floats:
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


def _narrowed(plane: Floats, columns: int) -> Floats:
    if plane.shape[1] == 1:
        return plane
    return cv2.resize(plane, (columns, len(plane)), interpolation=cv2.INTER_AREA)


_TILE_ROWS, _TILE_COLUMNS = 64, 512
# The mapping is worked out at every so many pixels, and is linear in between.
_STEP = 8
_CUBIC_REACH = 3
# A cubic's sums, a change of basis and a gain must not overflow.
_BRIGHTEST = FLOAT_MAX / 16
_NEIGHBOURS = np.ones((2, 2), np.uint8)


class Lookup(NamedTuple):
    """Where some places of the result lie in the source. Pixels' centres lie at halves."""

    x: Floats
    y: Floats
    gain: Floats | None = None
    """What the values found there are multiplied by."""


def warped(
    image: Image, shape: tuple[int, int], locate: Callable[[Floats, Floats], Lookup]
) -> Image:
    """An image of this `shape`, whose x and y `locate` finds in `image`. A stream stays one."""
    source = windowed(image)
    height, width = shape

    def band(rows: slice) -> Pixels:
        lookup = locate(*np.meshgrid(_nodes(slice(0, width)), _nodes(rows)))
        pixels = np.empty((rows.stop - rows.start, width, *image.shape[2:]), image.dtype)
        for columns in split(width, _TILE_COLUMNS):
            part = np.s_[:, columns.start // _STEP : -(-columns.stop // _STEP) + 2]
            places = np.dstack([lookup.x[part], lookup.y[part]])
            gain = None if lookup.gain is None else lookup.gain[part]
            _fill(pixels[:, columns], source, places, gain)
        return pixels

    result = Rows((height, width, *image.shape[2:]), image.dtype, band)
    return (held if isinstance(image, Rows) else filled)(result, split(height, _TILE_ROWS))


def shift(x: float, y: float) -> NDArray[np.float64]:
    """The homography that adds these to a place."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def _nodes(pixels: slice) -> Floats:
    """The middle of each step, with one more at each end."""
    return np.arange(pixels.start - _STEP, pixels.stop + _STEP, _STEP) + _STEP / 2


def _fill(tile: Pixels, image: Pixels | TileFile, places: Floats, gain: Floats | None) -> None:
    """`places` and `gain` are those of the tile's nodes."""

    def at_pixels(nodes: Floats) -> Floats:
        dense = cv2.resize(nodes.astype(np.float32), None, fx=_STEP, fy=_STEP)
        return dense[_STEP : _STEP + len(tile), _STEP : _STEP + tile.shape[1]]

    (left, right), (top, bottom) = (
        (min(max(int(at.min()) - _CUBIC_REACH, 0), side - 1), max(int(at.max()), 0) + _CUBIC_REACH)
        for at, side in zip(np.moveaxis(places, -1, 0), image.shape[1::-1], strict=True)
    )
    result = interpolated(
        bounded(image[top:bottom, left:right]), at_pixels(places - (left + 0.5, top + 0.5))
    )
    if gain is not None:
        result = run(_scaled, np.empty_like(result), result, at_pixels(gain))
    tile[:] = result


def bounded(pixels: Pixels) -> Floats:
    """As float32, and small enough to interpolate."""
    return run(_bounded, np.empty(pixels.shape, np.float32), pixels)


def interpolated(source: Floats, places: Floats) -> Floats:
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
