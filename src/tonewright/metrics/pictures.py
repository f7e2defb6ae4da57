"""Finished pictures, as the code values that the published metrics are defined on."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import Array, Planes
from tonewright.errors import FileError, InputError
from tonewright.image.conversion import as_array
from tonewright.image.kernels.loop import as_float32, run
from tonewright.image.rgb import is_hdr, linear_to_srgb
from tonewright.image.rows import Rows, per_strip, whole
from tonewright.image.scene import Scene

# Over the square root of light. No step is as large as half a 16-bit level.
_TABLE_STEPS = 1 << 18


def read_finished(path: str | PathLike[str]) -> Scene:
    """Read a picture as an ordinary screen shows it, without any gain map. HDR is refused."""
    # The decoders are slow to import, and scoring arrays does not need them.
    from tonewright.io.read.reader import read
    from tonewright.io.refusals import BASE_LAYER

    has_layers = Path(path).suffix.lower() in (".exr", ".sxr")
    scene = read(path, layer=None if has_layers else BASE_LAYER)
    if any(per_strip(scene.rgb, lambda rows: is_hdr(as_float32(rows)))):
        raise FileError(path, "is an HDR image, where a finished picture belongs")
    return scene


def read_picture(path: str | PathLike[str]) -> Array:
    """A finished picture as HxWx3 uint16 sRGB: without any gain map, and over black."""
    return whole(srgb_rows(read_finished(path).rgb, None, np.dtype(np.uint16)))


def srgb_rows(rgb: Array, alpha: Array | None, dtype: np.dtype) -> Rows:
    """Light as uint16 or float32 sRGB. With its `alpha`, premultiplied colour becomes straight."""
    table = linear_to_srgb(np.linspace(0, 1, _TABLE_STEPS + 1) ** 2)
    table = (np.rint(table * 65535) if dtype == np.uint16 else table).astype(np.float32)

    def make(rows: slice) -> Array:
        out = np.empty(rgb[rows].shape, dtype)
        return run(_look_up, out, rgb[rows], 1.0 if alpha is None else alpha[rows], table)

    return Rows(rgb.shape, dtype, make)


def _look_up(rgb: Planes, alpha: Array, table: Array) -> list[Array]:
    straight = (np.clip(plane / np.maximum(alpha, 1e-4), 0, 1) for plane in rgb)
    return [table.take(np.sqrt(plane) * _TABLE_STEPS + 0.5) for plane in straight]


def as_picture(image: ArrayLike) -> Array:
    """An array, tensor or Pillow image, if it is uint8, uint16, or float from 0 to 1."""
    picture = as_array(image)
    if picture.dtype in (np.uint8, np.uint16):
        return picture
    if picture.dtype.kind != "f":
        raise InputError(f"a picture is uint8, uint16 or float, not {picture.dtype}")
    if not (picture.min() >= -1e-3 and picture.max() <= 1 + 1e-3):
        raise InputError("a float picture must lie between 0 and 1")
    return picture


def full_scale(picture: Array) -> int:
    """The value of white."""
    return int(np.iinfo(picture.dtype).max) if picture.dtype.kind == "u" else 1


def weighted_sum(image: Array, weights: Sequence[float] | Array) -> Rows:
    """One float64 plane from R, G and B. A grey image counts as three equal channels."""
    rgb = np.broadcast_to(np.atleast_3d(image)[..., :3], (*image.shape[:2], 3))
    matrix = np.array([weights], np.float64)

    def make(rows: slice) -> Array:
        return cv2.transform(rgb[rows].astype(np.float64, order="C"), matrix)

    return Rows(rgb.shape[:2], matrix.dtype, make)


def grey_levels(picture: Array, weights: Sequence[float] | Array) -> Rows:
    """The weighted sum of a picture's channels, from 0 to 255."""
    return weighted_sum(picture, np.multiply(weights, 255 / full_scale(picture)))


def rounded_grey(picture: Array, weights: Sequence[float] | Array) -> Array:
    """`grey_levels` as uint8."""
    grey = grey_levels(picture, weights)
    return whole(Rows(grey.shape, np.dtype("u1"), lambda at: round_half_up(grey[at]).astype("u1")))


def round_half_up(levels: Array) -> Array:
    """MATLAB's rounding. The margin keeps float error from deciding an exact half."""
    return np.floor(levels + (0.5 + 1e-9))


def blocks_of(plane: Array, side: int) -> Array:
    """The plane, padded with zeros, as blocks x side x side, in reading order."""
    padded = np.pad(plane, [(0, -length % side) for length in plane.shape])
    blocks = padded.reshape(-1, side, padded.shape[1] // side, side).swapaxes(1, 2)
    return np.ascontiguousarray(blocks).reshape(-1, side, side)


def size_text(image: Array) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
