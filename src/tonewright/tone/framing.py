"""Which part of an image holds the picture: without an empty border or letterbox bars."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import luminance_of
from tonewright.image.rows import Image, anywhere, columns_of, sampled
from tonewright.image.scene import AnyScene
from tonewright.image.strips import in_order, strips_of
from tonewright.tone.spec import OperatorSpec

# Alpha under this is empty: dividing by it would only amplify rounding error.
EMPTY_ALPHA = 1e-4
WHOLE = slice(None)
_STRAY_SHARE = 0.01
# A glow counts in full at this share of the surfaces' light. That share of it again is no light.
_VISIBLE_GLOW, _RESIDUE = 0.01, 0.01
# A bar's light, over that of the picture's middle row.
_BRIGHTEST_BAR = 0.05
# How far its pixels may differ from it: a share of its light, and so many times its grain's reach.
_BAR_TOLERANCE, _BAR_GRAIN = 0.02, 2.0
# The least share of a line that the picture fills, and the most of the bars that captions do.
_STRAIGHT_SHARE, _CAPTION_SHARE = 0.6, 0.1
# The most of a side that the picture's own dark edge takes.
_RAGGED_SHARE = 0.03


@dataclass(frozen=True)
class Framing:
    """What must be known of the whole image before any strip of it can be reduced."""

    window: tuple[slice, slice] = (WHOLE, WHOLE)
    wraps: bool = False
    uses_alpha: bool = False
    glow: float | None = None
    bar_light: float = 0.0
    """Outside the window, light up to this is a bar, which is to be shown as black."""


def frame(scene: AnyScene, spec: OperatorSpec, *, over_black: bool) -> Framing:
    alpha, wraps = scene.alpha, bool(scene.panorama)
    # An image that is transparent all over can still hold emitted light.
    if alpha is not None and not anywhere(alpha, lambda part: exceeding(part, EMPTY_ALPHA).any()):
        alpha = None
    glow = _visible_glow(scene.rgb, alpha) if alpha is not None and over_black else None
    if wraps or not spec.trim:
        return Framing((WHOLE, WHOLE), wraps, alpha is not None, glow)
    if alpha is not None:
        window = _content(alpha) if glow is None else _content(scene.rgb, _RESIDUE * glow**4)
        return Framing(window, wraps, True, glow)
    # A file that states its exposure shows its bars as they are.
    is_metered = scene.exposure is None or scene.exposure.kind == "camera"
    if is_metered and spec.compression == "robust" and (barred := _inside_bars(scene.rgb)):
        return barred
    return Framing(_content(scene.rgb))


def exceeding(pixels: Floats, limit: float) -> Pixels:
    """A uint8 plane: 1 where some channel is further than `limit` from zero."""
    return run(_exceeds, np.empty(pixels.shape[:2], np.uint8), np.atleast_3d(pixels), limit)


def _exceeds(channels: Planes, limit: float) -> Floats:
    return np.where(functools.reduce(np.maximum, map(np.abs, channels)) > limit, 1, 0)


def fourth_root(rgb: Planes, alpha: Floats | None) -> Floats:
    """Of luminance. Averaging these is close to averaging logarithms, and needs no unit."""
    root = np.sqrt(np.sqrt(luminance_of(rgb)))
    return root if alpha is None else root / np.sqrt(np.sqrt(np.clip(alpha, EMPTY_ALPHA, 1)))


def _visible_glow(rgb: Image, alpha: Image) -> float:
    """The fourth root of the least emission that counts in full. Less is a denoiser's residue."""
    light, opacity = sampled([rgb, alpha], 1 + max(alpha.shape) // 256)
    root = run(fourth_root, np.empty(opacity.shape, np.float32), light, None)
    surfaces = root[(opacity >= opacity.max() / 2) & (root > 0)]
    return float(np.median(surfaces)) * _VISIBLE_GLOW**0.25 if surfaces.size else 1e-12


def _content(image: Image, floor: float = 0.0) -> tuple[slice, slice]:
    """The image without any border of zeros and stray pixels, so that padding changes nothing."""

    def are_lit(edges: list[Floats]) -> bool:
        return all(exceeding(edge[None], floor).mean() > _STRAY_SHARE for edge in edges)

    if are_lit([image[:1][0], image[-1:][0]]) and are_lit(columns_of(image, [0, -1])):
        return WHOLE, WHOLE
    rows, columns = map(_extent, _counts(image, lambda part: exceeding(part, floor)))
    return rows, columns


def _inside_bars(rgb: Image) -> Framing | None:
    """The picture between two nearly black bars, which may hold grain and captions."""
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
            return Framing(window, bar_light=light)
    return None


def _as_bar(edges: list[Pixels]) -> tuple[Floats, float]:
    """The colour of two opposite edges, and how far a pixel of such a bar may differ from it."""
    pixels = np.concatenate(edges).astype(np.float32)
    bar = np.median(pixels, axis=0)
    grain = np.quantile(np.abs(pixels - bar).max(axis=1), 1 - _STRAY_SHARE)
    return bar, float(_BAR_TOLERANCE * bar.max() + _BAR_GRAIN * grain)


def _straight_window(rgb: Image, bar: Floats, reach: float) -> tuple[slice, slice] | None:
    """A bar ends in a straight line. A backdrop follows its subject's outline."""

    def differs(pixels: Pixels) -> Pixels:
        return run(_differs, np.empty(pixels.shape[:2], np.uint8), pixels, bar[None, None], reach)

    def between_bars(counts: Pixels, length: int) -> slice | None:
        stray = _STRAY_SHARE * counts.max()
        if counts[[0, -1]].min() >= stray:
            return slice(0, len(counts))
        part = _extent(counts, _STRAIGHT_SHARE)
        outside = np.delete(counts, part)
        is_abrupt = np.pad(counts, 1)[[part.start, part.stop + 1]].max() < stray
        if is_abrupt and outside.mean() < _CAPTION_SHARE * length:
            return part
        return _extent(counts) if np.mean(counts < stray) < _RAGGED_SHARE else None

    rows, columns = map(between_bars, _counts(rgb, differs), rgb.shape[1::-1])
    return (rows, columns) if rows and columns else None


def _differs(channels: Planes, colour: Planes, limit: float) -> Floats:
    return _exceeds([each - other for each, other in zip(channels, colour, strict=True)], limit)


def _counts(image: Image, marks: Callable[[Pixels], Pixels]) -> tuple[Pixels, Pixels]:
    """How many pixels are marked in each row, and in each column."""
    in_rows, in_columns = np.zeros(len(image), np.int64), np.zeros(image.shape[1], np.int64)

    def count(strip: slice) -> Pixels:
        marked = marks(image[strip])
        in_rows[strip] = cv2.reduce(marked, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
        return cv2.reduce(marked, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[0]

    in_order(strips_of(*image.shape[:2]), count, in_columns.__iadd__)
    return in_rows, in_columns


def _extent(counts: Pixels, share: float = _STRAY_SHARE) -> slice:
    kept = np.flatnonzero(counts >= share * counts.max())
    return slice(kept[0], kept[-1] + 1)
