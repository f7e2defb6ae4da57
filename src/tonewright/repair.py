"""Replace NaN and infinite pixels with values that a picture can show."""

import numpy as np

from tonewright.arrays import Floats
from tonewright.strips import for_each_strip

_AROUND = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def finite(image: Floats) -> Floats:
    """The image itself if it is all finite, else a repaired copy.

    A bad value takes the mean of its finite neighbours. With none, as inside a sun that overflowed,
    +inf takes the image's highest finite value and the others take 0.
    """
    height, width = image.shape[:2]
    damaged: list[slice] = []

    def inspect(strip: slice) -> None:
        if not np.isfinite(image[strip]).all():
            damaged.append(strip)

    for_each_strip(height, width, inspect)
    if not damaged:
        return image

    repaired = image.copy()
    highest = image.max(initial=0, where=np.isfinite(image))
    for strip in damaged:
        rows, columns, *channels = np.nonzero(~np.isfinite(image[strip]))
        rows = rows + strip.start
        places = [
            ((rows + down).clip(0, height - 1), (columns + right).clip(0, width - 1), *channels)
            for down, right in _AROUND
        ]
        around = np.stack([image[place] for place in places])
        known = np.isfinite(around)
        mean = around.sum(axis=0, where=known, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)
        # The rim of an overflowed area belongs to the area, not to the dimmer pixels outside it.
        overflowed = (image[rows, columns, *channels] == np.inf) & (around == np.inf).any(axis=0)
        repaired[rows, columns, *channels] = np.where(overflowed, highest, mean)
    return repaired
