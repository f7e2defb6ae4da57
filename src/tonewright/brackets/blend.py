"""The full-size pass: a weighted mean of the frames' radiance, strip by strip.

Brightness comes mostly from the longest frame that holds a pixel, which has the least noise. Colour
comes from the frames that have it in their midtones, since a camera pales and turns colours near
white. A pixel's channels share their weights, so clipping in one cannot tint the others.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import Array, Planes, smoothstep
from tonewright.brackets.alignment import warped_rows
from tonewright.brackets.deghosting import Masks
from tonewright.brackets.frame import Frame, highest, lowest, middle, unclipped, without_black
from tonewright.brackets.response import Calibration, share_of_white
from tonewright.image.kernels.loop import run
from tonewright.image.strips import in_order, strips_of

# Fractions of white. Near black, read noise outweighs photon noise.
_READ_NOISE_LEVEL = 0.15
# Over these ranges a developed frame's weight falls to a share of itself: in brightness, in colour.
_SHOULDER, _SHOULDER_SHARE = (0.5, 0.9), 0.15
_COLOUR_SHOULDER, _COLOUR_SHOULDER_SHARE = (0.6, 1.0), 0.004
_WHITE = 0.93, 0.98
_TINY = 1e-20


def blend(
    frames: Sequence[Frame],
    warps: Sequence[Array],
    masks: Masks,
    calibration: Calibration,
    black: Array,
) -> Array:
    """The radiance at full size, in the reference frame's unit. `frames` are darkest first."""
    height, width = frames[0].codes.shape[:2]
    radiance = np.empty((height, width, 3), np.float32)
    white, linear, exposures = calibration.white, calibration.linear, calibration.exposures[:, 1]

    def blend_strip(rows: slice) -> None:
        sums, colour = (np.zeros((1, width, planes), np.float32) for planes in (3, 4))
        shape = rows.stop - rows.start, width
        fill = _enlarged(masks.fill, rows, height, width)
        for index, frame in reversed(list(enumerate(frames))):
            codes = warped_rows(np.asarray(frame.codes), warps[index], rows, frame.lowest)
            codes = without_black(codes, black)
            light = calibration.radiance(codes, index)
            roles = _enlarged(masks.roles[index], rows, height, width)
            sample = codes, light, roles, fill, white, exposures[index]
            colour = run(
                _add_colour, np.empty((*shape, 4), np.float32), colour, sums, linear, *sample
            )
            sums = run(_add_brightness, np.empty((*shape, 3), np.float32), sums, linear, *sample)
        run(_mean, radiance[rows], colour, sums, linear)

    in_order(strips_of(height, width, 200_000), blend_strip)
    return radiance


def _weigh(
    sums: Planes,
    codes: Planes,
    light: Planes,
    roles: Planes,
    fill: Planes,
    white: Array,
    exposure: Array,
) -> tuple[Planes, Array, Array, Array]:
    """A frame's light, its weight, its highest level, and the share of the pixel still missing.

    That share is what the leading frame clipped and no shorter one has yet shown.
    """
    missing = sums[2]
    leads, trusted, stands_in, is_last = (role * (1 / 255) for role in roles)
    peak, least = (share_of_white(each(codes), white) for each in (highest, lowest))
    # Where all three channels clipped, any colour is an artefact.
    lost, top = 1 - unclipped(least), highest(light)
    pale = [plane + lost * lost * (top - plane) for plane in light]
    # A thing with two channels still in range is not the background, however pale.
    is_white = smoothstep(share_of_white(middle(codes), white), *_WHITE)
    guessed = np.where(is_last > 0, lost * is_white, 0)
    mended = [a + guessed * (b - a * fill[3]) for a, b in zip(pale, fill[:3], strict=True)]

    usable = np.maximum(unclipped(peak), is_last)
    squared = peak * peak * (1 / _READ_NOISE_LEVEL**2)
    weight = np.maximum(trusted, missing * stands_in) * usable + 1e-9 * leads
    weight = weight * exposure * (squared + 0.1) / (squared + 1)
    return mended, weight, peak, (missing + leads) * (1 - usable * stands_in)


def _add_brightness(sums: Planes, linear: bool, *sample: Any) -> Planes:
    """Add a frame to the sums: of weighted brightness, of weights, and the share still missing."""
    light, weight, peak, missing = _weigh(sums, *sample)
    if not linear:
        weight = weight * np.exp(smoothstep(peak, *_SHOULDER) * np.log(_SHOULDER_SHARE))
    return [sums[0] + weight * _brightness(light), sums[1] + weight, missing]


def _add_colour(colour: Planes, sums: Planes, linear: bool, *sample: Any) -> Planes:
    """Add a frame to the sums of weighted RGB, and of its weights."""
    light, weight, peak, _ = _weigh(sums, *sample)
    if not linear:
        shoulder = np.exp(smoothstep(peak, *_COLOUR_SHOULDER) * np.log(_COLOUR_SHOULDER_SHARE))
        weight = weight * shoulder * (peak * peak + _READ_NOISE_LEVEL**2)
    return [total + weight * plane for total, plane in zip(colour, [*light, 1], strict=True)]


def _brightness(light: Planes) -> Array:
    """Unlike luminance, this is never near zero for a vivid or wide-gamut colour."""
    return np.abs(light[0]) + 2 * np.abs(light[1]) + np.abs(light[2])


def _mean(colour: Planes, sums: Planes, linear: bool) -> Planes:
    """The mean colour, at the mean brightness."""
    if linear:
        return [plane / np.maximum(colour[3], _TINY) for plane in colour[:3]]
    gain = sums[0] / np.maximum(sums[1], _TINY) / np.maximum(_brightness(colour), _TINY)
    return [plane * gain for plane in colour[:3]]


def _enlarged(small: Array, rows: slice, height: int, width: int) -> Array:
    """Some rows of a preview-size map at full size, or one row if they are all alike."""
    down, across = small.shape[0] / height, small.shape[1] / width
    top = max(int(rows.start * down) - 1, 0)
    band = small[top : int(rows.stop * down) + 2]
    if (band == band[:1, :1].repeat(band.shape[1], axis=1)).all():
        return band[:1, :1].repeat(width, axis=1)
    to_band = [[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2 + down * rows.start - top]]
    return cv2.warpAffine(
        band,
        np.array(to_band),
        (width, rows.stop - rows.start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
