"""Recognise an untagged 360 degree panorama from its pixels."""

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.colour import luminance
from tonewright.rows import Image, columns_of

_SAMPLES = 128
_MIN_HEIGHT = 32
# In natural-log units: less variation than this is a plain backdrop.
_PLAIN = 0.02


def looks_like_panorama(rgb: Image) -> bool:
    """Exactly 2:1, with textured edges that match, and poles that converge."""
    if not poles_converge(rgb):
        return False
    floor = _floor(rgb)
    first, last, near_first, near_last = (
        _profile(column, floor) for column in columns_of(rgb, telling_columns(rgb.shape[1]))
    )
    # A backdrop's falloff shifts whole columns; only texture changes their shape.
    texture = (_roughness(first - near_first) + _roughness(last - near_last)) / 2
    seam = float(np.abs(first - last).mean())
    return texture > _PLAIN and seam < 2 * texture and _roughness(first - last) < 0.8 * texture


def poles_converge(rgb: Image) -> bool:
    """The part of that test which needs only a few rows."""
    height, width = rgb.shape[:2]
    if width != 2 * height or height < _MIN_HEIGHT:
        return False
    floor = _floor(rgb)
    # Near a pole, a whole row shows one small spot, so it barely changes from pixel to pixel.
    poles, horizon = (
        np.mean([_roughness(_profile(rgb[row : row + 1][0], floor)) for row in rows])
        for rows in ((0, height - 1), (height * eighth // 8 for eighth in (3, 4, 5)))
    )
    return bool(poles < 0.6 * horizon)


def telling_columns(width: int) -> list[int]:
    """The two edges, and a column a little way in from each."""
    return [0, -1, width // 16, -1 - width // 16]


def _floor(rgb: Image) -> float:
    middle = len(rgb) // 2
    return 1e-4 * float(_luminance(rgb[middle : middle + 1][0]).mean(dtype=np.float64)) + 1e-30


def _profile(line: Floats, floor: float) -> Floats:
    light = np.log(_luminance(line).astype(np.float64) + floor)
    return cv2.resize(light, (min(_SAMPLES, len(line)), 1), interpolation=cv2.INTER_AREA)[0]


def _roughness(profile: Floats) -> float:
    return float(np.abs(np.diff(profile)).mean())


def _luminance(line: Floats) -> Floats:
    return luminance(np.ascontiguousarray(line[None], np.float32))
