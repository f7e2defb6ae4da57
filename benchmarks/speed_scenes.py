"""Large test images: a small one enlarged, with grain so that it compresses like a capture."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import OpenImageIO as oiio

import tonewright
from tonewright.arrays import Array

_BAND_ROWS = 256
_GRAIN = 0.01

Size = float | tuple[int, int]
"""Megapixels at 3:2, or a height and a width."""
SIZES: dict[str, Size] = {"256x256": (256, 256), "1080p": (1080, 1920), "24 MP": 24, "240 MP": 240}


def shape_of(size: Size) -> tuple[int, int]:
    if isinstance(size, tuple):
        return size
    height = round(math.sqrt(size * 1e6 / 1.5))
    return height, round(1.5 * height)


def as_array(small: Path, size: Size) -> Array:
    return np.concatenate(list(_bands(small, size)))


def as_exr(small: Path, size: Size, path: Path) -> None:
    """A ZIP half EXR, or a plain file of another suffix, written without holding it."""
    height, width = shape_of(size)
    spec = oiio.ImageSpec(width, height, 3, "half" if path.suffix == ".exr" else "float")
    spec["compression"] = "zip" if path.suffix == ".exr" else "none"
    output = oiio.ImageOutput.create(str(path))
    written = output.open(str(path), spec)
    for top, band in zip(range(0, height, _BAND_ROWS), _bands(small, size), strict=True):
        written = written and output.write_scanlines(top, top + len(band), 0, band)
    if not (written and output.close()):
        raise OSError(f"cannot write {path}: {output.geterror()}")


def _bands(small: Path, size: Size) -> Iterator[Array]:
    height, width = shape_of(size)
    rgb = np.asarray(tonewright.read(small))
    tall = cv2.resize(rgb, (rgb.shape[1], height))
    # One band of grain serves for all, since no decoder looks that far back.
    grain = 1 + _GRAIN * np.random.default_rng(0).standard_normal((_BAND_ROWS, width, 3), "f")
    for top in range(0, height, _BAND_ROWS):
        rows = tall[top : top + _BAND_ROWS]
        yield cv2.resize(rows, (width, len(rows))) * grain[: len(rows)]
