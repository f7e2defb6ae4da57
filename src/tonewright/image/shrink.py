"""Average an image down to a smaller size, one strip at a time."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.image.strips import in_order, strips_of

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
