"""From a frame's codes to the light that made them."""

from dataclasses import dataclass

import numpy as np

from tonewright.arrays import Floats, Pixels, Planes
from tonewright.brackets.frame import (
    CODES_PER_UNIT,
    LIGHT,
    ZERO_CODE,
    highest,
    lowest,
    smooth_step,
)
from tonewright.image.kernels.loop import run

# Fractions of white, between which a frame's hue gives way to that of the undone tone curve.
_SHOULDER = 0.84, 0.95
# The same for its luma, in a camera that lets dark colours turn. A vivid colour clips before its
# luma reaches mid grey, so every frame that holds it has its weak channels in the toe.
_TOE, _VIVID_TOE = (0.1, 0.25), (0.3, 0.5)
# A colour's least light over its most: from vivid to not.
_VIVID = 0.06, 0.22
# Oklab (Ottosson 2020), in which paling a colour keeps its hue.
_TO_CONES = np.array([
    [0.4122214708, 0.5363325363, 0.0514459929],
    [0.2119034982, 0.6806995451, 0.1073969566],
    [0.0883024619, 0.2817188376, 0.6299787005],
])  # fmt: skip
_TO_OKLAB = np.array([
    [0.2104542553, 0.7936177850, -0.0040720468],
    [1.9779984951, -2.4285922050, 0.4505937099],
    [0.0259040371, 0.7827717662, -0.8086757660],
])  # fmt: skip
_FROM_CONES, _FROM_OKLAB = np.linalg.inv(_TO_CONES), np.linalg.inv(_TO_OKLAB)


@dataclass(frozen=True, eq=False)
class Calibration:
    light: Floats
    """The light behind each code, in a frame whose exposure is 1."""
    exposures: Floats
    """Nx3: each frame's in each channel, relative to the reference frame's."""
    white: float
    """The level at which the frames clip."""
    recorded: float | None
    """The reference frame's exposure in EXIF's terms, as refined. None if EXIF was of no use."""
    linear: bool
    """The frames had no tone curve."""
    spacing_guessed: bool = False
    """Neither EXIF, the user nor the shape of the tone curve gave the frames' exposures."""
    hue_held: float = 1.0
    """From 0 for a curve on each channel, to 1 for a camera that keeps hue in its curve's toe."""
    hue_bends: tuple[float, ...] = (0.0,) * 6
    """For each `sextant`, how far the merged colours are to be `bent`."""

    def light_at(self, share: float | Floats) -> Floats:
        """The light behind a fraction of the white level, in a frame whose exposure is 1."""
        return self.light[np.round(share * self.white * CODES_PER_UNIT + ZERO_CODE).astype(int)]

    def radiance(self, codes: Pixels, index: int) -> Floats:
        out, gains = np.empty(codes.shape, np.float32), 1 / self.exposures[None, None, index]
        if self.linear:
            return run(_scaled_light, out, codes, self.light, gains)
        return run(_undo_curve, out, codes, self.light, gains, LIGHT, self.white, self.hue_held)


def share_of_white(code: Floats, white: Floats) -> Floats:
    return (code - ZERO_CODE) / (white * CODES_PER_UNIT)


def _scaled_light(codes: Planes, light: Floats, gains: Planes) -> Planes:
    return [light.take(code) * gain for code, gain in zip(codes, gains, strict=True)]


def _undo_curve(
    codes: Planes, light: Floats, gains: Planes, plain: Floats, white: Floats, held: Floats
) -> Planes:
    """Undo the curve in each channel, then turn the colour back to the hue that the frame shows.

    Midtones show the hue well, the toe only as far as the camera `held` it, and the shoulder never.
    """
    undone = [light.take(code) for code in codes]
    lightness, *opponents = to_oklab(undone)
    _, *shown = to_oklab([plain.take(code) for code in codes])
    ratio = _length(opponents) / _length(shown)
    luma = share_of_white(0.3 * codes[0] + 0.59 * codes[1] + 0.11 * codes[2], white)
    muted = smooth_step(lowest(undone) / np.maximum(highest(undone), 1e-9), *_VIVID)
    past_toe = np.maximum(muted * smooth_step(luma, *_TOE), smooth_step(luma, *_VIVID_TOE))
    held = held + (1 - held) * past_toe
    held = held * (1 - smooth_step(share_of_white(highest(codes), white), *_SHOULDER))
    turned = [a + held * (b * ratio - a) for a, b in zip(opponents, shown, strict=True)]
    cones = [each * each * each for each in _product(_FROM_OKLAB, [lightness, *turned])]
    return [
        np.maximum(new, np.minimum(old, 0)) * gain
        for new, old, gain in zip(_product(_FROM_CONES, cones), undone, gains, strict=True)
    ]


def sextant(light: Planes) -> Floats:
    """From 0 to 5: the order of the three channels."""
    red, green, blue = light
    order = np.where(red > green, 1, 0) + np.where(green > blue, 2, 0) + np.where(blue > red, 4, 0)
    return np.maximum(order - 1, 0)


def bent(light: Planes, bend: Floats) -> Planes:
    """With the middle channel moved toward the highest. Primaries and secondaries stay."""
    low, high = lowest(light), highest(light)
    scale = bend / np.maximum(high - low, 1e-20)
    return [plane + (plane - low) * scale * (high - plane) for plane in light]


def to_oklab(light: Planes) -> Planes:
    cones = (np.maximum(each, 1e-18) for each in _product(_TO_CONES, light))
    return _product(_TO_OKLAB, [np.exp(np.log(each) * (1 / 3)) for each in cones])


def _length(pair: Planes) -> Floats:
    return np.sqrt(pair[0] * pair[0] + pair[1] * pair[1] + 1e-20)


def _product(matrix: Floats, planes: Planes) -> list[Floats]:
    return [a * planes[0] + b * planes[1] + c * planes[2] for a, b, c in matrix.tolist()]
