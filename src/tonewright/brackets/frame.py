"""One exposure as 16-bit sRGB codes, and where its picture ends: at black, white or a border."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tonewright.arrays import Array, Planes, smoothstep
from tonewright.errors import InputError
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import srgb_to_linear
from tonewright.image.rows import ArrayFile, Image
from tonewright.image.scene import Scene
from tonewright.image.strips import in_order, strips_of

# An 8-bit level is exactly 64 codes. The rest of the range holds wide-gamut colours and headroom.
CODES_PER_UNIT = 255 * 64
ZERO_CODE = CODES_PER_UNIT // 2
LEVELS = (np.arange(65536) - ZERO_CODE) / CODES_PER_UNIT
"""The sRGB level of each code: 0 is black and 1 is white."""
LIGHT = (np.sign(LEVELS) * srgb_to_linear(np.abs(LEVELS))).astype(np.float32)
"""The linear value of each code."""

NO_DETAILS = Scene(np.empty((0, 0, 3), np.float32))

_PREVIEW_SIDE = 1500
# OpenCV's warps index pixels with signed 16-bit integers.
_LONGEST_SIDE = 32766
# Fractions of white. Cameras flatten the last levels, and JPEG noise lands there from above.
FADE_START, _FADE_END = 0.86, 0.97
# A sensor may saturate at 75 % of its nominal white. What a RAW reader gives above that is a guess.
_SENSOR_WHITE = 0.88
# Quantiles. Borders from an earlier alignment lie under the first.
_SHADOWS, _ALL_TONES = np.array([0.08, 0.12, 0.16]), 1 - np.geomspace(0.9, 0.001, 64)
# The black levels that are removed. A lower one is left to the response curve.
_LOWEST_BLACK, _HIGHEST_BLACK = 3 / 255, 0.2
# The least gain in level between two frames from which a black level can be told.
_LEAST_GAIN = 1.3

# Padding from an earlier alignment: its greatest width and least length, as shares of a side.
_WIDEST_PADDING, _SHORTEST_PADDING = 0.06, 0.1
# Resizing and JPEG smear it over this many more lines.
_SMEAR = 2
# Levels. A marker is a red, green or blue with one channel this far above the other two.
_MARKER = 0.2
_BLACK, _NOT_BLACK = 0.008, 0.06
_MOST = 0.8  # of the padding's columns
_STRIDE, _FEWEST_COLUMNS = 4, 4


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    codes: Array | ArrayFile
    """HxWx3 uint16, to be looked up in `LEVELS`, `LIGHT` or a table like them."""
    preview: Array
    """The same, small enough for measuring."""
    opaque: Array
    """1 where the preview holds a picture, else 0."""
    lowest: int
    """The lowest code, or that of black if none is lower."""
    exposure: float | None = None
    """What the camera recorded: proportional to the values that a given light produces."""
    linear: bool = False
    """No tone curve was applied, as in a RAW file."""
    details: Scene = NO_DETAILS
    """What its reader gave, less the RGB, which would take twice the memory of the codes."""

    @classmethod
    def of(
        cls,
        rgb: Image,
        name: str,
        exposure: float | None = None,
        *,
        alpha: Array | None = None,
        linear: bool = False,
    ) -> "Frame":
        """A frame from the linear light that a reader gives."""
        height, width = rgb.shape[:2]
        if max(height, width) > _LONGEST_SIDE:
            raise InputError(f"{name}: a frame's sides are limited to {_LONGEST_SIDE} pixels")
        codes = np.empty((height, width, 3), np.uint16)
        in_order(strips_of(height, width), lambda rows: run(_to_codes, codes[rows], rgb[rows]))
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
        return cls(name, codes, preview, opaque, lowest, exposure, linear)

    def turned(self, quarters: int) -> "Frame":
        """The frame after so many quarter turns to the left."""
        if not quarters:
            return self
        codes, preview, opaque = (
            np.ascontiguousarray(np.rot90(np.asarray(each), quarters))
            for each in (self.codes, self.preview, self.opaque)
        )
        kept = ArrayFile.of(codes) if isinstance(self.codes, ArrayFile) else codes
        alpha = None if self.details.alpha is None else np.rot90(self.details.alpha, quarters)
        details = replace(self.details, alpha=alpha)
        return replace(self, codes=kept, preview=preview, opaque=opaque, details=details)


@dataclass(frozen=True, eq=False)
class View:
    """A frame's preview as seen from the reference frame's position."""

    codes: Array
    covered: Array
    """False where the frame did not see this part of the scene."""
    blank: Array
    """True where it did not, and the codes are padding or transparent, not its repeated edge."""


def _to_codes(light: Planes) -> Planes:
    def code(plane: Array) -> Array:
        size = np.abs(plane)
        power = 1.055 * np.exp(np.log(np.maximum(size, 1e-3)) * (1 / 2.4)) - 0.055
        level = np.where(size > 0.0031308, power, size * 12.92)
        signed = np.where(plane < 0, 0 - level, level)
        return np.clip(signed * CODES_PER_UNIT + (ZERO_CODE + 0.5), 0, len(LEVELS) - 1)

    return [code(plane) for plane in light]


def highest_channel(image: Array) -> Array:
    return highest([image[..., channel] for channel in range(3)])


def highest(planes: Planes) -> Array:
    return np.maximum(np.maximum(planes[0], planes[1]), planes[2])


def lowest(planes: Planes) -> Array:
    return np.minimum(np.minimum(planes[0], planes[1]), planes[2])


def middle(planes: Planes) -> Array:
    low, high = np.minimum(planes[0], planes[1]), np.maximum(planes[0], planes[1])
    return np.maximum(low, np.minimum(high, planes[2]))


def levels(codes: Array) -> Array:
    """As `LEVELS[codes]`, in float32."""
    return (codes.astype(np.float32) - ZERO_CODE) / CODES_PER_UNIT


def grey_levels(codes: Array) -> Array:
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


def unclipped(level: Array) -> Array:
    """1 for a fraction of white that can be believed, fading to 0 just under white."""
    return smoothstep(level, _FADE_END, FADE_START)


def black_level(darkest: Frame, brighter: Frame) -> Array:
    """Each channel's level for no light, as raised by film's fog, video's range or a matte style.

    It is the level that a longer exposure would leave unchanged.
    """
    samples = [levels(frame.preview[::2, ::2]).reshape(-1, 3) for frame in (darkest, brighter)]
    low, high = (np.quantile(each, _ALL_TONES, axis=0) for each in samples)
    midtones = (low > 0) & (high > 0.3) & (high < 0.9)
    # Shadows gain at least as much as midtones, so this errs toward a lower black.
    gain = np.max(midtones * high / np.maximum(low, 1e-6))
    if darkest.linear or gain < _LEAST_GAIN:
        return np.zeros(3)
    low, high = (np.quantile(each, _SHADOWS, axis=0) for each in samples)
    black = np.median(low - np.abs(high - low) / (gain - 1), axis=0)
    # Black that seems raised in only some channels is a vivid scene with no deep shadows.
    return black if black.min() > _LOWEST_BLACK and black.mean() < _HIGHEST_BLACK else np.zeros(3)


def without_black(codes: Array, black: Array) -> Array:
    """The codes stretched so that `black` becomes 0 and white stays."""
    if not black.any():
        return codes
    gain = 1 / (1 - black)
    offset = ZERO_CODE - gain * (ZERO_CODE + black * CODES_PER_UNIT)
    return np.maximum(cv2.transform(codes, np.column_stack([np.diag(gain), offset])), ZERO_CODE)


def sampling_step(image: Array, across: int) -> int:
    """The step that leaves about the pixels of a square with this side."""
    return 1 + int((image.shape[0] * image.shape[1]) ** 0.5) // across


def without_padding(frame: Frame) -> Array:
    """`frame.opaque`, less the borders that an earlier alignment filled with black or a marker.

    A shift leaves a band along a side, and a turn leaves a wedge that starts in a corner.
    """
    opaque = frame.opaque.copy()
    for turns in range(4):
        turned = np.rot90(frame.preview, turns)
        band = np.rot90(opaque, turns)[: int(_WIDEST_PADDING * len(turned)) + 1]
        depths = _padding_depths(LEVELS[turned[: len(band), ::_STRIDE]])
        lines = np.maximum(_straight_border(depths), _straight_border(depths[::-1])[::-1])
        band[np.arange(len(band))[:, None] < lines.repeat(_STRIDE)[: band.shape[1]]] = 0
    return opaque


def _padding_depths(edge: Array) -> Array:
    """How many rows of each column look like padding, at the top of `edge`'s RGB levels."""
    _, second, top = np.moveaxis(np.sort(edge, axis=2), 2, 0)
    is_marker = (top - second > _MARKER) & (edge.argmax(axis=2) == edge[0].argmax(axis=1))
    is_black = top[0] < _BLACK
    depths = np.where(is_black, top < _BLACK, is_marker).argmin(axis=0)
    # Unlike a blue sky, a marker is pure wherever it is more than a smear.
    is_pure = is_black | (second[0] < _MARKER * top[0]) | (depths <= _SMEAR)
    # Shadows and vivid walls do not end abruptly.
    beyond = edge[np.minimum(depths + _SMEAR, len(edge) - 1), np.arange(len(depths))]
    ends = np.abs(beyond - edge[0]).max(axis=1) > np.where(is_black, _NOT_BLACK, _MARKER)
    return depths * (is_pure & ends & (depths + _SMEAR < len(edge)))


def _straight_border(depths: Array) -> Array:
    """The rows to leave out in each column, for a straight border that starts in the first."""
    columns, found = np.arange(len(depths)), depths > 0
    ends = np.flatnonzero(found & (found.cumsum() > _MOST * (columns + 1)))
    length = ends[-1] + 1 if ends.size else 0
    if length < max(_SHORTEST_PADDING * len(depths), _FEWEST_COLUMNS):
        return np.zeros(len(depths))
    found &= columns < length
    line = np.polyval(np.polyfit(columns[found], depths[found], 1), columns)
    is_straight = np.mean(np.abs(line - depths)[found] <= 1) > _MOST
    # A wedge runs on, too thin to be found, but still tinting the first row.
    return (line + _SMEAR).round() * (is_straight & (columns < 2 * length))
