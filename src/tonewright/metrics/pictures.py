"""Finished pictures, read as the code values that a viewer sees."""

from os import PathLike

import numpy as np

from tonewright.arrays import Pixels
from tonewright.colour import linear_to_srgb
from tonewright.io.reading import read


def read_picture(path: str | PathLike[str]) -> Pixels:
    """A finished picture as HxWx3 uint16 sRGB, over black where it has alpha."""
    encoded = linear_to_srgb(np.asarray(read(path)).clip(0, 1))
    return np.rint(encoded * 65535).astype(np.uint16)
