"""Find the picture inside letterbox bars or a plain border, which may hold grain and captions."""

import math
from typing import NamedTuple

import numpy as np

from tonewright.arrays import Floats, Pixels, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.marks import STRAY_SHARE, exceeds, extent, line_counts
from tonewright.image.rows import Image, columns_of

# A bar's light, over that of the picture's middle row.
_BRIGHTEST_BAR = 0.05
# How far its pixels may differ from it: a share of its light, and so many times its grain's reach.
_BAR_TOLERANCE, _BAR_GRAIN = 0.02, 2.0
# The least share of a line that the picture fills, and the most of the bars that captions do.
_STRAIGHT_SHARE, _CAPTION_SHARE = 0.6, 0.1
# The most of a side that the picture's own dark edge takes.
_RAGGED_SHARE = 0.03
# The ripple that JPEG leaves in a plain border, and the share of a side that hides a keyline.
_JPEG_RIPPLE, _INSET = 8 / 255, 0.012
_WIDEST_RIPPLE = 0.15


class Bars(NamedTuple):
    window: tuple[slice, slice]
    """The picture between them."""
    light: float
    """The most that a pixel of theirs has."""


def find_bars(rgb: Image) -> Bars | None:
    """The nearly black bars around a scene's linear light, if it has any."""
    middle = len(rgb) // 2
    lit = np.quantile(rgb[middle : middle + 1].max(axis=2).astype(np.float32), 0.75)
    top = rgb[:1][0]
    if top[0].max() >= _BRIGHTEST_BAR * lit:
        return None
    pairs = [top, rgb[-1:][0]], columns_of(rgb, [0, -1])
    # Dark parts of the picture pass for a grainy bar, so the flatter pair comes first.
    for bar, reach in sorted(map(_as_bar, pairs), key=lambda found: found[1]):
        light = float(bar.max()) + reach
        if 0 < light < _BRIGHTEST_BAR * lit and (window := _straight_window(rgb, bar, reach)):
            return Bars(window, light)
    return None


def inside_border(picture: Floats) -> tuple[slice, slice]:
    """The rows and columns of a finished picture that lie inside a border of any one colour."""
    rgb = picture[..., :3]
    for colour, reach in map(_as_bar, ([rgb[0], rgb[-1]], [rgb[:, 0], rgb[:, -1]])):
        if reach < _WIDEST_RIPPLE and (window := _straight_window(rgb, colour, _JPEG_RIPPLE)):
            return _inset(window[0], len(rgb)), _inset(window[1], rgb.shape[1])
    return slice(None), slice(None)


def _inset(lines: slice, length: int) -> slice:
    """These lines less their rim, or all of them unless there is a border on both sides."""
    inset = int(_INSET * (lines.stop - lines.start))
    is_framed = lines.start > 0 and lines.stop < length
    return slice(lines.start + inset, lines.stop - inset) if is_framed else slice(None)


def _as_bar(edges: list[Pixels]) -> tuple[Floats, float]:
    """The colour of two opposite edges, and how far a pixel of such a bar may differ from it."""
    pixels = np.concatenate(edges).astype(np.float32)
    bar = np.median(pixels, axis=0)
    grain = np.quantile(np.abs(pixels - bar).max(axis=1), 1 - STRAY_SHARE)
    return bar, float(_BAR_TOLERANCE * bar.max() + _BAR_GRAIN * grain)


def _straight_window(rgb: Image, bar: Floats, reach: float) -> tuple[slice, slice] | None:
    """A bar ends in a straight line. A backdrop follows its subject's outline."""

    def differs(pixels: Pixels) -> Pixels:
        return run(_differs, np.empty(pixels.shape[:2], np.uint8), pixels, bar[None, None], reach)

    rows, columns = map(_between_bars, line_counts(rgb, differs), rgb.shape[1::-1])
    return (rows, columns) if rows and columns else None


def _between_bars(counts: Pixels, length: int) -> slice | None:
    """The picture's lines, given how many of each line's `length` pixels differ from the bar."""
    is_empty = counts < STRAY_SHARE * counts.max()
    if not is_empty[[0, -1]].any():
        return slice(0, len(counts))
    part = extent(counts, _STRAIGHT_SHARE)
    ragged = math.ceil(_RAGGED_SHARE * (part.stop - part.start))
    outward = is_empty[: part.start][::-1], is_empty[part.stop :]
    is_abrupt = all(np.r_[side, True][:ragged].any() for side in outward)
    if is_abrupt and np.delete(counts, part).mean() < _CAPTION_SHARE * length:
        return part
    return extent(counts) if is_empty.mean() < _RAGGED_SHARE else None


def _differs(channels: Planes, colour: Planes, limit: float) -> Floats:
    return exceeds([each - other for each, other in zip(channels, colour, strict=True)], limit)
