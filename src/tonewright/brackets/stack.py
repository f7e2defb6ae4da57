"""From decoded frames to radiance: order, align, calibrate, find movement, blend."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tonewright.arrays import Array
from tonewright.brackets.alignment import STILL, find_warps, show_one_view, view_of
from tonewright.brackets.blend import blend
from tonewright.brackets.calibration import calibrate
from tonewright.brackets.deghosting import find_masks
from tonewright.brackets.frame import (
    Frame,
    black_level,
    clipping_level,
    grey_levels,
    highest_channel,
    levels,
    without_black,
)
from tonewright.brackets.movement import other_shows_movers_better
from tonewright.brackets.response import Calibration, fit_hue_held, match_white_balance
from tonewright.errors import InputError


class Merged(NamedTuple):
    radiance: Array
    """In the reference frame's unit."""
    reference: Frame
    """The frame whose viewpoint and moment the radiance has."""
    calibration: Calibration
    metered: int
    """The place, by exposure, of the frame that the camera metered: normally the reference."""


def merge_frames(
    frames: Sequence[Frame],
    *,
    align: bool = True,
    deghost: float = True,
    reference: Frame | None = None,
    stops: float | None = None,
) -> Merged:
    """Take frames, in any order, through every step of a merge. `deghost` is a strength."""
    originals = darkest_first(frames)
    black = black_level(originals[0], originals[len(originals) // 2])
    frames = [replace(each, preview=without_black(each.preview, black)) for each in originals]
    white = clipping_level(frames[-1])
    metered = _metered_index(frames, white)
    leader = metered if reference is None else originals.index(reference)
    warps = find_warps(frames, leader, white) if align else [STILL] * len(frames)
    views = [view_of(frame, warp) for frame, warp in zip(frames, warps, strict=True)]
    for (darker, brighter), pair in zip(pairwise(frames), pairwise(views), strict=True):
        if align and not show_one_view(*pair, white):
            raise InputError(
                f"{darker.name} and {brighter.name} do not show the same view; "
                "--no-align merges frames as they lie"
            )
    calibration = calibrate(frames, views, leader, white, stops)
    if calibration.linear:
        calibration = match_white_balance(calibration, views, leader)
    else:
        calibration = fit_hue_held(calibration, views)
    # Two frames have no middle one, so what moved decides between them.
    is_free = reference is None and deghost and len(frames) == 2
    if is_free and other_shows_movers_better(views, leader, calibration, deghost):
        del views
        return merge_frames(
            originals, align=align, deghost=deghost, reference=originals[1 - leader], stops=stops
        )
    masks = find_masks(views, leader, calibration, float(deghost), pinned=reference is not None)
    del views
    radiance = blend(frames, warps, masks, calibration, black)
    return Merged(radiance, originals[leader], calibration, metered)


def darkest_first(frames: Sequence[Frame]) -> list[Frame]:
    """Sort by EXIF, which can order even nearly black frames, unless the pixels contradict it."""
    brightness = {frame: _brightness(frame) for frame in frames}
    by_pixels = sorted(frames, key=brightness.__getitem__)
    if any(frame.exposure is None for frame in frames):
        return by_pixels
    by_exif = sorted(by_pixels, key=lambda frame: frame.exposure or 0)
    borne_out = all(brightness[a] < brightness[b] + 0.005 for a, b in pairwise(by_exif))
    return by_exif if borne_out else by_pixels


def _brightness(frame: Frame) -> float:
    """The RMS level, in which fog counts little, without the margins, which may be padding."""
    down, across = (side // 20 for side in frame.opaque.shape)
    inner = frame.preview[down : -down or None : 2, across : -across or None : 2]
    return float(np.mean(grey_levels(inner) ** 2) ** 0.5)


def _metered_index(frames: Sequence[Frame], white: float) -> int:
    """The frame nearest the middle that shows a fair part of the scene well."""
    peaks = (levels(highest_channel(frame.preview[::2, ::2])) / white for frame in frames)
    shown = [((peak > 0.1) & (peak < 0.9)).mean() for peak in peaks]
    fair = [index for index, share in enumerate(shown) if share >= 0.6 * max(shown)]
    return min(fair, key=lambda index: (abs(index - (len(frames) - 1) / 2), -shown[index]))
