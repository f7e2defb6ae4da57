"""The full-size pass: a weighted mean of the frames' radiance, strip by strip.

Brightness comes mostly from the longest frame that holds a pixel, which has the least noise. Colour
comes from the frames that have it in their midtones, since a camera pales and turns colours near
white. A pixel's channels share their weights, so clipping in one cannot tint the others.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels, Planes
from tonewright.brackets.alignment import warped_rows
from tonewright.brackets.black import without_black
from tonewright.brackets.frame import (
    FADE_START,
    Frame,
    highest,
    lowest,
    middle,
    smooth_step,
    unclipped,
)
from tonewright.brackets.masks import Masks
from tonewright.brackets.response import Calibration, bent, sextant, share_of_white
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
    warps: Sequence[Floats],
    masks: Masks,
    calibration: Calibration,
    black: Floats,
) -> Floats:
    height, width = frames[0].codes.shape[:2]
    radiance = np.empty((height, width, 3), np.float32)
    white, linear, exposures = calibration.white, calibration.linear, calibration.exposures[:, 1]
    ceilings = calibration.light_at(FADE_START) / exposures

    def blend_strip(rows: slice) -> None:
        sums, colour = np.zeros((2, 1, width, 4), np.float32)
        shape = (rows.stop - rows.start, width, 4)
        fill = _enlarged(masks.fill, rows, height, width)
        for index, frame in reversed(list(enumerate(frames))):
            codes = warped_rows(np.asarray(frame.codes), warps[index], rows, frame.lowest)
            codes = without_black(codes, black)
            light = calibration.radiance(codes, index)
            roles = _enlarged(masks.roles[index], rows, height, width)
            sample = codes, light, roles, fill, white, exposures[index], ceilings[index]
            colour = run(_add_colour, np.empty(shape, np.float32), colour, sums, linear, *sample)
            sums = run(_add_brightness, np.empty(shape, np.float32), sums, linear, *sample)
        run(_mean, radiance[rows], colour, sums, linear, np.array(calibration.hue_bends))

    in_order(strips_of(height, width, 200_000), blend_strip)
    return radiance


def _weigh(
    sums: Planes,
    codes: Planes,
    light: Planes,
    roles: Planes,
    fill: Planes,
    white: Floats,
    exposure: Floats,
    ceiling: Floats,
) -> tuple[Planes, Floats, Floats, Planes]:
    """A frame's light, its weight, its highest level, and the last two of the running sums.

    Those are the share of a pixel that its leading frame clipped and no shorter one has yet shown,
    and the least light that it must have.
    """
    owed, at_least = sums[2:]
    leads, trusted, stands_in, is_last = (role * (1 / 255) for role in roles)
    peak, least = (share_of_white(each(codes), white) for each in (highest, lowest))
    # Where all three channels clipped, any colour is an artefact.
    lost, top = 1 - unclipped(least), highest(light)
    # A doubted frame may show a highlight, but not with less light than clipped there.
    shortfall = owed * (1 - trusted) * np.maximum(at_least - top, 0)
    pale = [plane + lost * lost * (top - plane) + shortfall for plane in light]
    # A thing with two channels still in range is not the background, however pale.
    is_white = smooth_step(share_of_white(middle(codes), white), *_WHITE)
    guessed = np.where(is_last > 0, lost * is_white, 0)
    mended = [a + guessed * (b - a * fill[3]) for a, b in zip(pale, fill[:3], strict=True)]

    usable = np.maximum(unclipped(peak), is_last)
    squared = peak * peak * (1 / _READ_NOISE_LEVEL**2)
    weight = np.maximum(trusted, owed * stands_in) * usable + 1e-9 * leads
    weight = weight * exposure * (squared + 0.1) / (squared + 1)
    at_least = np.maximum(at_least, ceiling * stands_in * (1 - usable))
    return mended, weight, peak, [(owed + leads) * (1 - usable * stands_in), at_least]


def _add_brightness(sums: Planes, linear: bool, *sample: Any) -> Planes:
    light, weight, peak, carried = _weigh(sums, *sample)
    if not linear:
        weight = weight * np.exp(smooth_step(peak, *_SHOULDER) * np.log(_SHOULDER_SHARE))
    return [sums[0] + weight * _brightness(light), sums[1] + weight, *carried]


def _add_colour(colour: Planes, sums: Planes, linear: bool, *sample: Any) -> Planes:
    light, weight, peak, _ = _weigh(sums, *sample)
    if not linear:
        shoulder = np.exp(smooth_step(peak, *_COLOUR_SHOULDER) * np.log(_COLOUR_SHOULDER_SHARE))
        weight = weight * shoulder * (peak * peak + _READ_NOISE_LEVEL**2)
    return [total + weight * plane for total, plane in zip(colour, [*light, 1], strict=True)]


def _brightness(light: Planes) -> Floats:
    """Unlike luminance, this is never near zero for a vivid or wide-gamut colour."""
    return np.abs(light[0]) + 2 * np.abs(light[1]) + np.abs(light[2])


def _mean(colour: Planes, sums: Planes, linear: bool, hue_bends: Floats) -> Planes:
    if linear:
        return [plane / np.maximum(colour[3], _TINY) for plane in colour[:3]]
    colour = bent(colour[:3], hue_bends.take(sextant(colour[:3])))
    gain = sums[0] / np.maximum(sums[1], _TINY) / np.maximum(_brightness(colour), _TINY)
    return [plane * gain for plane in colour]


def _enlarged(small: Pixels, rows: slice, height: int, width: int) -> Pixels:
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
