"""Resample the layouts that cannot be mapped as stored: oblong pixels, and cube maps."""

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.image.repair import repaired
from tonewright.image.rows import Image, Rows, whole
from tonewright.io.refusals import Damaged, check_size

# Renderers record the rounding of their frame's size as an aspect within this of 1.
_SQUARE = 0.005
# A larger aspect is damage, and would only exhaust memory.
_WIDEST = 8
# For each face, from the top of the file: the directions of its centre, its right and its bottom.
_FACES = np.array([
    [(1, 0, 0), (0, 0, 1), (0, -1, 0)],
    [(-1, 0, 0), (0, 0, -1), (0, -1, 0)],
    [(0, 1, 0), (1, 0, 0), (0, 0, -1)],
    [(0, -1, 0), (1, 0, 0), (0, 0, 1)],
    [(0, 0, 1), (-1, 0, 0), (0, -1, 0)],
    [(0, 0, -1), (1, 0, 0), (0, -1, 0)],
])  # fmt: skip


def with_square_pixels(image: Image, aspect: float) -> Image:
    """Stretch one side until pixels are square. `aspect` is a pixel's width over its height."""
    if abs(aspect - 1) < _SQUARE or not 1 / _WIDEST <= aspect <= _WIDEST:
        return image
    old_height, old_width = image.shape[:2]
    height, width = round(old_height * max(1 / aspect, 1)), round(old_width * max(aspect, 1))
    check_size(width, height)
    finite = repaired(image)

    def make(rows: slice) -> Floats:
        centres = (np.arange(rows.start, rows.stop) + 0.5) * (old_height / height) - 0.5
        centres = centres.clip(0, old_height - 1)
        top = int(centres[0])
        band = finite[top : int(centres[-1]) + 2].astype(np.float32)
        above = centres.astype(int) - top
        share = (centres % 1).astype(np.float32).reshape(-1, *[1] * (band.ndim - 1))
        with np.errstate(over="ignore"):
            mixed = band[above] * (1 - share) + band[np.minimum(above + 1, len(band) - 1)] * share
        # Linear, since any sharper filter rings beside a lamp.
        mixed = cv2.resize(mixed, (width, len(mixed)), interpolation=cv2.INTER_LINEAR)
        return mixed.reshape(len(mixed), width, *image.shape[2:]).astype(image.dtype, copy=False)

    return Rows((height, width, *image.shape[2:]), image.dtype, make)


def as_panorama(faces: Image) -> Rows:
    """Unfold OpenEXR's cube map, whose faces would show seams if they were mapped as stored.

    The panorama is four faces wide, and laid out as OpenEXR's own, with +Z in the middle.
    """
    side = min(faces.shape[1], len(faces) // 6)
    if side < 1:
        raise Damaged("the cube map has fewer than six faces")
    height, width = 2 * side, 4 * side
    check_size(width, height)
    pixels = whole(repaired(faces))
    longitude = np.pi - (np.arange(width) + 0.5) * (np.pi / height)

    def make(rows: slice) -> Floats:
        latitude = np.pi / 2 - (np.arange(rows.start, rows.stop)[:, None] + 0.5) * (np.pi / height)
        x, z = np.cos(latitude) * np.sin(longitude), np.cos(latitude) * np.cos(longitude)
        directions = np.dstack([x, np.broadcast_to(np.sin(latitude), x.shape), z])
        face = (directions @ _FACES[:, 0].T).argmax(axis=2)
        depth, *across = np.einsum("yxac,yxc->ayx", _FACES[face], directions)
        # The centres of a face's outer pixels lie on the cube's edges.
        column, row = ((np.array(across) / depth).clip(-1, 1) + 1) * ((side - 1) / 2)
        return _between(pixels, face * side + row, column).astype(pixels.dtype)

    return Rows((height, width, *pixels.shape[2:]), pixels.dtype, make)


def _between(pixels: Floats, row: Floats, column: Floats) -> Floats:
    """Bilinear, since any sharper filter rings beside a lamp."""
    down, right = (
        (each % 1).reshape(row.shape + (1,) * (pixels.ndim - 2)) for each in (row, column)
    )
    top, bottom = (
        pixels[line, np.floor(column).astype(int)] * (1 - right)
        + pixels[line, np.ceil(column).astype(int)] * right
        for line in (np.floor(row).astype(int), np.ceil(row).astype(int))
    )
    return top * (1 - down) + bottom * down
