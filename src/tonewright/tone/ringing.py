"""The black ring that resampling leaves around a sun."""

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats
from tonewright.image.marks import exceeding
from tonewright.image.rows import Image

# Relative to white: a sun or a bare lamp.
_BLINDING = 16
_RING_REACH = 3


def without_sun_ring(rgb: Image, strip: slice, across: slice, white: float) -> Floats:
    """That part of the image, without the black ring that resampling leaves around a sun."""
    top, left = max(strip.start - _RING_REACH, 0), max(across.start - _RING_REACH, 0)
    around = rgb[top : strip.stop + _RING_REACH][:, left : across.stop + _RING_REACH]
    inner = np.s_[strip.start - top : strip.stop - top, across.start - left : across.stop - left]
    limit = min(_BLINDING * white, FLOAT_MAX)
    in_column = exceeding(around, limit).max(axis=0, keepdims=True)
    if not in_column.any():
        return around[inner]
    columns = np.flatnonzero(cv2.dilate(in_column, np.ones((1, 4 * _RING_REACH + 1), np.uint8)))
    near = around.take(columns, axis=1).astype(np.float32)
    closed = cv2.morphologyEx(near, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # One blinding pixel alone is a hot pixel, not a sun.
    blinding = (near > limit).astype(np.uint8)
    area = (2 * _RING_REACH + 1,) * 2
    near_sun = (
        cv2.boxFilter(blinding, -1, area, normalize=False, borderType=cv2.BORDER_CONSTANT) > 1
    )
    ring = near_sun & (near < 0.01 * closed)
    if not ring.any():
        return around[inner]
    filled = around.copy()
    rows, places, channels = np.nonzero(ring)
    filled[rows, columns[places], channels] = closed[ring]
    return filled[inner]
