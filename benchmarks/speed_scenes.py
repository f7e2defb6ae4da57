"""Large test images: a small one enlarged, with grain so that it compresses like a capture."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import OpenImageIO as oiio

import tonewright
from tonewright.arrays import Floats

_BAND_ROWS = 256
_GRAIN = 0.01


def shape_of(megapixels: float) -> tuple[int, int]:
    """Height and width, at 3:2."""
    height = round(math.sqrt(megapixels * 1e6 / 1.5))
    return height, round(1.5 * height)


def as_array(small: Path, megapixels: float) -> Floats:
    return np.concatenate(list(_bands(small, megapixels)))


def as_exr(small: Path, megapixels: float, path: Path) -> None:
    """A ZIP half EXR, written without holding it."""
    height, width = shape_of(megapixels)
    spec = oiio.ImageSpec(width, height, 3, "half")
    spec["compression"] = "zip"
    output = oiio.ImageOutput.create(str(path))
    written = output.open(str(path), spec)
    for top, band in zip(range(0, height, _BAND_ROWS), _bands(small, megapixels), strict=True):
        written = written and output.write_scanlines(top, top + len(band), 0, band)
    if not (written and output.close()):
        raise OSError(f"cannot write {path}: {output.geterror()}")


def _bands(small: Path, megapixels: float) -> Iterator[Floats]:
    height, width = shape_of(megapixels)
    rgb = np.asarray(tonewright.read(small))
    tall = cv2.resize(rgb, (rgb.shape[1], height))
    # One band of grain serves for all, since no decoder looks that far back.
    grain = 1 + _GRAIN * np.random.default_rng(0).standard_normal((_BAND_ROWS, width, 3), "f")
    for top in range(0, height, _BAND_ROWS):
        rows = tall[top : top + _BAND_ROWS]
        yield cv2.resize(rows, (width, len(rows))) * grain[: len(rows)]
