"""What a look is learned from: a few numbers about each finished picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.tone.bars import inside_border

# The first few give the depth of the blacks.
QUANTILES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.995)
# Every picture is measured with the area of a square of this side, which also removes its noise.
_SIDE = 256
_TEXTURE_SIGMAS = (1, 4)
_TEXTURE_WINDOW = 17
# The crisp part of a picture counts, so that a blurred background or a clear sky does not.
_CRISP_QUANTILE = 0.9
_OPAQUE = 0.9
_LEAST_PIXELS = 500
_LEAST_RANGE = 2 / 255


class Traits(NamedTuple):
    """In display values from 0 to 1."""

    tones: Floats
    """Luma at `QUANTILES`."""
    texture: float
    colour: float


def measure(picture: Floats) -> Traits | None:
    """The traits of float sRGB, with or without straight alpha. None if it shows nothing."""
    picture = with_area(picture[inside_border(picture)], _SIDE)
    rgb = picture[..., :3]
    solid = picture[..., 3] > _OPAQUE if picture.shape[2] == 4 else np.ones(rgb.shape[:2], bool)
    # A cut-out's outline is no texture.
    window = np.ones((_TEXTURE_WINDOW,) * 2, np.uint8)
    inner = cv2.erode(solid.astype(np.uint8), window).astype(bool)
    if inner.sum() < _LEAST_PIXELS:
        return None
    luma = rgb @ LUMINANCE_WEIGHTS.astype(np.float32)
    tones = np.quantile(luma[solid], QUANTILES)
    if tones[-1] - tones[0] < _LEAST_RANGE:
        return None
    fine, coarse = (cv2.GaussianBlur(luma, (0, 0), sigma) for sigma in _TEXTURE_SIGMAS)
    texture = cv2.blur(np.abs(fine - coarse), window.shape)[inner]
    return Traits(
        tones, float(np.quantile(texture, _CRISP_QUANTILE)), _colour(rgb[solid], luma[solid])
    )


def typical(values: Floats) -> Floats:
    """The mean down the first axis, without the tenth at either end, such as a stray screenshot."""
    stray = len(values) // 10
    return np.sort(values, axis=0)[stray : len(values) - stray].mean(axis=0)


def beyond_chance(change: Floats, chance: Floats | float) -> Floats:
    """Nearly all of a change that is much larger than chance, and little of a smaller one."""
    return change**3 / (change**2 + chance**2)


def with_area(image: Floats, side: int) -> Floats:
    """The image resized to the area of a square of this side."""
    height, width = image.shape[:2]
    scale = side / math.sqrt(height * width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _colour(rgb: Floats, luma: Floats) -> float:
    """Mean chroma, less what luma alone explains: a cast or a sepia tone is not saturation."""
    red, green, blue = rgb[::5].T.astype(np.float64)
    chroma = np.stack([red - green, (red + green) / 2 - blue], axis=1)
    powers = np.vander(luma[::5].astype(np.float64), 4)
    rest = chroma - powers @ np.linalg.lstsq(powers, chroma)[0]
    return float(np.hypot(*rest.T).mean())
