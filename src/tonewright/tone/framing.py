"""Which part of an image holds the picture: without an empty border or letterbox bars."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.marks import STRAY_SHARE, exceeding, exceeds, extent, line_counts
from tonewright.image.rgb import luminance_of
from tonewright.image.rows import Image, anywhere, columns_of, cropped, sampled
from tonewright.image.scene import AnyScene
from tonewright.tone.spec import OperatorSpec

# Alpha under this is empty: dividing by it would only amplify rounding error.
EMPTY_ALPHA = 1e-4
WHOLE = slice(None)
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
# The ripple that JPEG leaves in a plain border, and the share of a side that hides a keyline.
_JPEG_RIPPLE, _INSET = 8 / 255, 0.012
_WIDEST_RIPPLE = 0.15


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
    if is_metered and spec.compression == "robust" and (bars := find_bars(scene.rgb)):
        # The picture between the bars may have an edge of its own, as a scan does.
        inside = cropped(scene.rgb, bars.window)
        own = find_bars(inside) or Bars(_content(inside), 0.0)
        rows, columns = (
            range(side)[outer][inner]
            for side, outer, inner in zip(scene.rgb.shape, bars.window, own.window, strict=False)
        )
        window = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
        return Framing(window, bar_light=max(bars.light, own.light))
    return Framing(_content(scene.rgb))


def fourth_root(rgb: Planes, alpha: Array | None) -> Array:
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

    def are_lit(edges: list[Array]) -> bool:
        return all(exceeding(edge[None], floor).mean() > STRAY_SHARE for edge in edges)

    if are_lit([image[:1][0], image[-1:][0]]) and are_lit(columns_of(image, [0, -1])):
        return WHOLE, WHOLE
    rows, columns = map(extent, line_counts(image, lambda part: exceeding(part, floor)))
    return rows, columns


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


def inside_border(picture: Array) -> tuple[slice, slice]:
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


def _as_bar(edges: list[Array]) -> tuple[Array, float]:
    """The colour of two opposite edges, and how far a pixel of such a bar may differ from it."""
    pixels = np.concatenate(edges).astype(np.float32)
    bar = np.median(pixels, axis=0)
    grain = np.quantile(np.abs(pixels - bar).max(axis=1), 1 - STRAY_SHARE)
    return bar, float(_BAR_TOLERANCE * bar.max() + _BAR_GRAIN * grain)


def _straight_window(rgb: Image, bar: Array, reach: float) -> tuple[slice, slice] | None:
    """A bar ends in a straight line. A backdrop follows its subject's outline."""

    def differs(pixels: Array) -> Array:
        return run(_differs, np.empty(pixels.shape[:2], np.uint8), pixels, bar[None, None], reach)

    rows, columns = map(_between_bars, line_counts(rgb, differs), rgb.shape[1::-1])
    return (rows, columns) if rows and columns else None


def _between_bars(counts: Array, length: int) -> slice | None:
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


def _differs(channels: Planes, colour: Planes, limit: float) -> Array:
    return exceeds([each - other for each, other in zip(channels, colour, strict=True)], limit)
