"""Recognise an untagged 360 degree panorama from its pixels."""

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.colour import luminance

_SAMPLES = 128
_MIN_HEIGHT = 32
# In natural-log units: less variation than this is a plain backdrop.
_PLAIN = 0.02


def looks_like_panorama(rgb: Floats) -> bool:
    """Exactly 2:1, with textured edges that match, and poles that converge."""
    height, width = rgb.shape[:2]
    if width != 2 * height or height < _MIN_HEIGHT:
        return False
    floor = 1e-4 * float(_luminance(rgb[height // 2]).mean(dtype=np.float64)) + 1e-30

    def profile(line: Floats) -> Floats:
        light = np.log(_luminance(line).astype(np.float64) + floor)
        return cv2.resize(light, (min(_SAMPLES, len(line)), 1), interpolation=cv2.INTER_AREA)[0]

    def apart(first: int, second: int) -> float:
        difference = profile(rgb[:, first]) - profile(rgb[:, second])
        # A backdrop's falloff shifts whole columns; only texture changes their shape.
        return float(np.abs(np.diff(difference)).mean())

    inward = width // 16
    texture = (apart(0, inward) + apart(-1, -1 - inward)) / 2
    seam = float(np.abs(profile(rgb[:, 0]) - profile(rgb[:, -1])).mean())
    edges_match = seam < 2 * texture and apart(0, -1) < 0.8 * texture
    # Near a pole, a whole row shows one small spot, so it barely changes from pixel to pixel.
    poles, horizon = (
        np.mean([np.abs(np.diff(profile(rgb[row]))).mean() for row in rows])
        for rows in ((0, -1), (height * eighth // 8 for eighth in (3, 4, 5)))
    )
    return bool(texture > _PLAIN and edges_match and poles < 0.6 * horizon)


def _luminance(line: Floats) -> Floats:
    return luminance(np.ascontiguousarray(line[None], np.float32))
