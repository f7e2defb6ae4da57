"""Which part of an image holds the picture: without an empty border or letterbox bars."""

from dataclasses import dataclass

import numpy as np

from tonewright.arrays import Floats, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.marks import STRAY_SHARE, exceeding, extent, line_counts
from tonewright.image.rgb import luminance_of
from tonewright.image.rows import Image, anywhere, columns_of, cropped, sampled
from tonewright.image.scene import AnyScene
from tonewright.tone.bars import Bars, find_bars
from tonewright.tone.spec import OperatorSpec

# Alpha under this is empty: dividing by it would only amplify rounding error.
EMPTY_ALPHA = 1e-4
WHOLE = slice(None)
# A glow counts in full at this share of the surfaces' light. That share of it again is no light.
_VISIBLE_GLOW, _RESIDUE = 0.01, 0.01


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
        return all(exceeding(edge[None], floor).mean() > STRAY_SHARE for edge in edges)

    if are_lit([image[:1][0], image[-1:][0]]) and are_lit(columns_of(image, [0, -1])):
        return WHOLE, WHOLE
    rows, columns = map(extent, line_counts(image, lambda part: exceeding(part, floor)))
    return rows, columns
