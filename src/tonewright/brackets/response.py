"""Turn a frame's codes into the light that made them, in the same colours for every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tonewright.arrays import Array, Planes, smoothstep
from tonewright.brackets.frame import (
    CODES_PER_UNIT,
    LIGHT,
    ZERO_CODE,
    View,
    highest,
    highest_channel,
    levels,
    lowest,
    sampling_step,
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

_HELD_SHARES = np.linspace(1, 0, 11)
_SAMPLES_ACROSS = 96
# Fractions of white, for a pixel's highest channel in both frames.
_WELL_EXPOSED = 0.2, 0.9
# In radians. A larger difference is movement, and counts no more for being larger.
_MOST_DISAGREEMENT = 0.3
# The share by which the frames must agree better before the hue that they show is given up.
_LEAST_GAIN = 0.08
_FEWEST_GREY_PIXELS = 100


@dataclass(frozen=True, eq=False)
class Calibration:
    """The camera's response and the exposures of one bracket."""

    light: Array
    """The light behind each code, in a frame whose exposure is 1."""
    exposures: Array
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

    def light_at(self, share: float | Array) -> Array:
        """The light behind a fraction of the white level, in a frame whose exposure is 1."""
        return self.light[np.round(share * self.white * CODES_PER_UNIT + ZERO_CODE).astype(int)]

    def radiance(self, codes: Array, index: int) -> Array:
        """The light behind the codes of the frame at `index`, in the reference frame's unit."""
        out, gains = np.empty(codes.shape, np.float32), 1 / self.exposures[None, None, index]
        if self.linear:
            return run(_scaled_light, out, codes, self.light, gains)
        return run(_undo_curve, out, codes, self.light, gains, LIGHT, self.white, self.hue_held)


def share_of_white(code: Array, white: Array) -> Array:
    return (code - ZERO_CODE) / (white * CODES_PER_UNIT)


def _scaled_light(codes: Planes, light: Array, gains: Planes) -> Planes:
    return [light.take(code) * gain for code, gain in zip(codes, gains, strict=True)]


def _undo_curve(
    codes: Planes, light: Array, gains: Planes, plain: Array, white: Array, held: Array
) -> Planes:
    """Undo the curve in each channel, then turn the colour back to the hue that the frame shows.

    Midtones show the hue well, the toe only as far as the camera `held` it, and the shoulder never.
    """
    undone = [light.take(code) for code in codes]
    lightness, *opponents = _to_oklab(undone)
    _, *shown = _to_oklab([plain.take(code) for code in codes])
    ratio = _length(opponents) / _length(shown)
    luma = share_of_white(0.3 * codes[0] + 0.59 * codes[1] + 0.11 * codes[2], white)
    muted = smoothstep(lowest(undone) / np.maximum(highest(undone), 1e-9), *_VIVID)
    past_toe = np.maximum(muted * smoothstep(luma, *_TOE), smoothstep(luma, *_VIVID_TOE))
    held = held + (1 - held) * past_toe
    held = held * (1 - smoothstep(share_of_white(highest(codes), white), *_SHOULDER))
    turned = [a + held * (b * ratio - a) for a, b in zip(opponents, shown, strict=True)]
    cones = [each * each * each for each in _product(_FROM_OKLAB, [lightness, *turned])]
    return [
        np.maximum(new, np.minimum(old, 0)) * gain
        for new, old, gain in zip(_product(_FROM_CONES, cones), undone, gains, strict=True)
    ]


def fit_hue_held(calibration: Calibration, views: Sequence[View]) -> Calibration:
    """Set `hue_held` to the value under which the frames agree best.

    A curve on each channel turns a dark orange toward red and a bright one toward yellow. Some
    cameras and raw converters correct that, and some do not.
    """
    misses = sum(_hue_differences(calibration, *pair) for pair in pairwise(views))
    best = np.argmin(misses * (1 - _LEAST_GAIN * _HELD_SHARES))
    return replace(calibration, hue_held=float(_HELD_SHARES[best]))


def _hue_differences(calibration: Calibration, darker: View, brighter: View) -> Array:
    """For each share, the two frames' differences in hue, summed where the share matters."""
    step = sampling_step(darker.covered, _SAMPLES_ACROSS)
    codes = np.stack([darker.codes[::step, ::step], brighter.codes[::step, ::step]])
    peaks = levels(np.stack([highest_channel(each) for each in codes])) / calibration.white
    fit = (peaks[0] > _WELL_EXPOSED[0]) & (peaks[1] < _WELL_EXPOSED[1])
    fit &= (darker.covered & brighter.covered)[::step, ::step]
    if not fit.any():
        return np.zeros_like(_HELD_SHARES)

    def colours(share: float) -> Array:
        """Oklab's a and b over its L, as complex numbers."""
        light = replace(calibration, hue_held=share).radiance(codes[:, fit], 0)
        lightness, a, b = _to_oklab([*np.moveaxis(light, 2, 0)])
        return (a + 1j * b) / lightness

    free, held = colours(0.0), colours(1.0)
    first, second = np.moveaxis(free + _HELD_SHARES[:, None, None] * (held - free), 1, 0)
    angles = np.minimum(np.abs(np.angle(first * second.conj())), _MOST_DISAGREEMENT)
    return angles @ np.abs(held - free).max(axis=0)


def match_white_balance(
    calibration: Calibration, views: Sequence[View], reference: int
) -> Calibration:
    """Give RAW frames the reference's white balance, which drifts on a camera set to auto.

    A developed frame keeps its own: its vivid colours were cut to the gamut, so gains turn them.
    """
    drifts = [
        _balance_drift(calibration, *views[index : index + 2]) for index in range(len(views) - 1)
    ]
    tints = np.cumsum([np.zeros(3), *drifts], axis=0)
    exposures = calibration.exposures * np.exp(tints - tints[reference])
    return replace(calibration, exposures=exposures.astype(np.float32))


def _balance_drift(calibration: Calibration, darker: View, brighter: View) -> Array:
    """Each channel's log gain over the others', on pixels that are well exposed and nearly grey."""
    codes = np.stack([darker.codes[::3, ::3], brighter.codes[::3, ::3]])
    level = levels(codes) / calibration.white
    least, most = level.min(axis=3), level.max(axis=3)
    fit = ((least > 0.12) & (most < 0.85) & (least > 0.6 * most)).all(axis=0)
    fit &= (darker.covered & brighter.covered)[::3, ::3]
    if fit.sum() < _FEWEST_GREY_PIXELS:
        return np.zeros(3)
    logs = np.log(calibration.light_at(level[:, fit]))
    gains = logs[1] - logs[0]
    return np.median(gains - gains.mean(axis=1, keepdims=True), axis=0)


def _to_oklab(light: Planes) -> Planes:
    cones = (np.maximum(each, 1e-18) for each in _product(_TO_CONES, light))
    return _product(_TO_OKLAB, [np.exp(np.log(each) * (1 / 3)) for each in cones])


def _length(pair: Planes) -> Array:
    return np.sqrt(pair[0] * pair[0] + pair[1] * pair[1] + 1e-20)


def _product(matrix: Array, planes: Planes) -> list[Array]:
    return [a * planes[0] + b * planes[1] + c * planes[2] for a, b, c in matrix.tolist()]
