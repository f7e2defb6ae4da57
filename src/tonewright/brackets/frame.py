"""One exposure, held compactly: as 16-bit sRGB codes, and as a small preview."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels, Planes
from tonewright.brackets.code_file import CodeFile
from tonewright.brackets.padding import clear_padding
from tonewright.errors import InputError
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import srgb_to_linear
from tonewright.image.rows import Image
from tonewright.image.strips import in_order, strips_of

# An 8-bit level is exactly 64 codes. The rest of the range holds wide-gamut colours and headroom.
CODES_PER_UNIT = 255 * 64
ZERO_CODE = CODES_PER_UNIT // 2
LEVELS = (np.arange(65536) - ZERO_CODE) / CODES_PER_UNIT
"""The sRGB level of each code: 0 is black and 1 is white."""
LIGHT = (np.sign(LEVELS) * srgb_to_linear(np.abs(LEVELS))).astype(np.float32)
"""The linear value of each code."""

_PREVIEW_SIDE = 1500
# OpenCV's warps index pixels with signed 16-bit integers.
_LONGEST_SIDE = 32766
# Fractions of white. Cameras flatten the last levels, and JPEG noise lands there from above.
FADE_START, _FADE_END = 0.86, 0.97
# A sensor may saturate at 75 % of its nominal white. What a RAW reader gives above that is a guess.
_SENSOR_WHITE = 0.88


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    codes: Pixels | CodeFile
    """HxWx3 uint16, to be looked up in `LEVELS`, `LIGHT` or a table like them."""
    preview: Pixels
    """The same, small enough for measuring."""
    opaque: Pixels
    """1 where the preview holds a picture, else 0."""
    lowest: int
    """The lowest code, or that of black if none is lower."""
    exposure: float | None = None
    """What the camera recorded: proportional to the values that a given light produces."""
    linear: bool = False
    """No tone curve was applied, as in a RAW file."""

    @classmethod
    def of(
        cls,
        rgb: Image,
        name: str,
        exposure: float | None = None,
        *,
        alpha: Floats | None = None,
        linear: bool = False,
    ) -> "Frame":
        height, width = rgb.shape[:2]
        if max(height, width) > _LONGEST_SIDE:
            raise InputError(f"{name}: a frame's sides are limited to {_LONGEST_SIDE} pixels")
        codes = np.empty((height, width, 3), np.uint16)
        in_order(strips_of(height, width), lambda rows: run(_encode, codes[rows], rgb[rows]))
        if codes.max() == len(LEVELS) - 1:
            raise InputError(f"{name}: holds HDR radiance already, not one exposure")
        factor = math.ceil(max(height, width) / _PREVIEW_SIDE)
        size = math.ceil(width / factor), math.ceil(height / factor)
        opaque = np.ones(size[::-1], np.uint8)
        if alpha is not None:
            alpha = alpha.astype(np.float32, copy=False)
            opaque[cv2.resize(alpha, size, interpolation=cv2.INTER_AREA) < 0.999] = 0
            if not opaque.any():
                raise InputError(f"{name}: is transparent all over, and only opaque parts merge")
        lowest = min(int(codes.min()), ZERO_CODE)
        preview = codes if factor == 1 else cv2.resize(codes, size, interpolation=cv2.INTER_AREA)
        clear_padding(opaque, preview, LEVELS)
        return cls(name, codes, preview, opaque, lowest, exposure, linear)


@dataclass(frozen=True, eq=False)
class View:
    """A frame's preview as seen from the reference frame's position."""

    codes: Pixels
    covered: Pixels
    """False where the frame did not see this part of the scene."""
    blank: Pixels
    """True where it did not, and the codes are padding or transparent, not its repeated edge."""


def _encode(light: Planes) -> Planes:
    def code(plane: Floats) -> Floats:
        size = np.abs(plane)
        power = 1.055 * np.exp(np.log(np.maximum(size, 1e-3)) * (1 / 2.4)) - 0.055
        level = np.where(size > 0.0031308, power, size * 12.92)
        signed = np.where(plane < 0, 0 - level, level)
        return np.clip(signed * CODES_PER_UNIT + (ZERO_CODE + 0.5), 0, len(LEVELS) - 1)

    return [code(plane) for plane in light]


def highest_channel(image: Pixels) -> Pixels:
    return highest([image[..., channel] for channel in range(3)])


def highest(planes: Planes) -> Floats:
    return np.maximum(np.maximum(planes[0], planes[1]), planes[2])


def lowest(planes: Planes) -> Floats:
    return np.minimum(np.minimum(planes[0], planes[1]), planes[2])


def middle(planes: Planes) -> Floats:
    low, high = np.minimum(planes[0], planes[1]), np.maximum(planes[0], planes[1])
    return np.maximum(low, np.minimum(high, planes[2]))


def levels(codes: Pixels) -> Floats:
    return (codes.astype(np.float32) - ZERO_CODE) / CODES_PER_UNIT


def grey_levels(codes: Pixels) -> Floats:
    return levels(cv2.transform(codes, np.full((1, 3), 1 / 3)))


def clipping_level(longest: Frame) -> float:
    """The level at which a bracket clips: 1, unless its longest frame piles up at another."""
    if longest.linear:
        return _SENSOR_WHITE
    # In a wide gamut the highest channel passes white, but the lowest never does.
    least = levels(lowest(cv2.split(longest.preview)))
    top = float(np.quantile(least, 0.999))
    piles_up = top > 0.5 and np.mean(least > 0.98 * top) > 0.005
    return top if piles_up or top > 1 else 1.0


def unclipped(level: Floats) -> Floats:
    """1 for a fraction of white that can be believed, fading to 0 just under white."""
    return smooth_step(level, _FADE_END, FADE_START)


def smooth_step(value: Floats, start: float, end: float) -> Floats:
    """0 at `start` and 1 at `end`."""
    share = np.clip((value - start) * (1 / (end - start)), 0, 1)
    return share * share * (3 - 2 * share)


def sampling_step(image: Pixels, across: int) -> int:
    """The step that leaves about the pixels of a square with this side."""
    return 1 + int((image.shape[0] * image.shape[1]) ** 0.5) // across
