"""The first pass: from the full image to luminance at the working size."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats
from tonewright.colour import luminance
from tonewright.compression import Curve, fit_curve
from tonewright.scene import Scene
from tonewright.spec import SIDE_MULTIPLE, OperatorSpec
from tonewright.strips import for_each_strip

# Alpha under this is empty: dividing by it would only amplify rounding error.
EMPTY_ALPHA = 1e-4
_MAX_ASPECT = 16
# Ten times the light of every neighbour, or a tenth. Less is grain, which the operator must see.
_SPECK = np.float32(10**0.25)
_STRAY_SHARE = 0.01
_VISIBLE_GLOW = 0.01
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_WHOLE = slice(None)


@dataclass(frozen=True)
class Reduced:
    """What an operator sees of a scene."""

    luminance: Floats
    coverage: Floats
    """How much each pixel counts in the image's statistics, from 0 to 1."""
    curve: Curve
    window: tuple[slice, slice] = (_WHOLE, _WHOLE)
    """The part of the full image that this shows. The rest is empty."""
    wraps: bool = False
    """The left and right edges meet."""

    @property
    def compressed(self) -> Floats:
        return self.curve(self.luminance)

    @classmethod
    def fit(cls, luminance: Floats, spec: OperatorSpec, weight: Floats | None = None) -> "Reduced":
        """Fit the curve to luminance that is already at the working size."""
        coverage = (luminance > 0).astype(np.float32)
        if weight is not None and weight.any():
            coverage *= weight / weight.max()
        return cls(luminance, coverage, fit_curve(luminance[coverage > 0.25], spec))


def working_shape(height: int, width: int, working_size: int) -> tuple[int, int]:
    """The shape with about the image's proportions and the area of a `working_size` square."""
    stretch = math.sqrt(min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT))
    rows, columns = (
        max(1, round(side / SIDE_MULTIPLE)) * SIDE_MULTIPLE
        for side in (working_size / stretch, working_size * stretch)
    )
    return rows, columns


def reduce(
    scene: Scene, spec: OperatorSpec, *, full_size: bool = False, over_black: bool = False
) -> Reduced:
    """Shrink the scene's luminance to the working size, unless `full_size`, and fit its curve.

    With `over_black` that is the premultiplied light, emission included, and not the surfaces'.
    """
    # An image that is transparent all over can still hold emitted light.
    alpha = scene.alpha if scene.alpha is not None and scene.alpha.max() > EMPTY_ALPHA else None
    wraps = bool(scene.panorama)
    visible = scene.rgb if alpha is None or over_black else alpha
    window = (_WHOLE, _WHOLE) if wraps else _content(visible)
    rgb, alpha = scene.rgb[window], None if alpha is None else alpha[window]
    glow = _visible_glow(rgb, alpha) if alpha is not None and over_black else None
    height, width = rgb.shape[:2]
    rows, columns = (
        (height, width) if full_size else working_shape(height, width, spec.working_size)
    )
    roots = np.empty((height, min(columns, width)), np.float32)
    weights = np.ones_like(roots)

    def narrow(strip: slice) -> None:
        around = slice(max(strip.start - 1, 0), strip.stop + 1)
        inner = slice(strip.start - around.start, strip.stop - around.start)
        root = _fourth_root(rgb[around])
        weight = None if root.min() > 0 else np.sign(root)
        if alpha is not None:
            opacity = alpha[around].astype(np.float32).clip(0, 1)
            if glow is None:
                root /= np.maximum(opacity, EMPTY_ALPHA) ** 0.25
            else:
                opacity = np.maximum(opacity, (np.minimum(root, glow) / glow) ** 4)
            weight = opacity if weight is None else opacity * weight
        root = _despeckle(root, wraps)[inner]
        if weight is not None:
            root *= weight[inner]
            weights[strip] = _resize(weight[inner], len(root), roots.shape[1])
        roots[strip] = _resize(root, len(root), roots.shape[1])

    for_each_strip(height, width, narrow)
    root, weight = (
        _resize(_resize(each, rows, each.shape[1]), rows, columns) for each in (roots, weights)
    )
    working = np.minimum(_unweighted(root, weight), np.float32(0.999 * FLOAT_MAX**0.25)) ** 4
    return replace(Reduced.fit(working, spec, weight), window=window, wraps=wraps)


def _fourth_root(rgb: Floats) -> Floats:
    """Of luminance. Averaging these is close to averaging logarithms, and needs no unit."""
    light = luminance(np.ascontiguousarray(rgb, np.float32))
    return np.sqrt(np.sqrt(light, out=light), out=light)


def _visible_glow(rgb: Floats, alpha: Floats) -> float:
    """The fourth root of the least emission that counts in full. Less is a denoiser's residue."""
    sparse = (slice(None, None, 1 + max(alpha.shape) // 256),) * 2
    root, opacity = _fourth_root(rgb[sparse]), alpha[sparse]
    surfaces = root[(opacity >= opacity.max() / 2) & (root > 0)]
    return float(np.median(surfaces)) * _VISIBLE_GLOW**0.25 if surfaces.size else 1e-12


def _content(image: Floats) -> tuple[slice, slice]:
    """The image without any border of zeros and stray pixels, so that padding changes nothing."""
    image = np.atleast_3d(image)
    edges = (image[0], image[-1], image[:, 0], image[:, -1])
    if all(edge.any(axis=1).mean() > _STRAY_SHARE for edge in edges):
        return _WHOLE, _WHOLE
    lit = np.empty(image.shape[:2], bool)
    for_each_strip(*lit.shape, lambda strip: np.copyto(lit[strip], image[strip].any(axis=2)))

    def extent(counts: Floats) -> slice:
        kept = np.flatnonzero(counts >= _STRAY_SHARE * counts.max())
        return slice(kept[0], kept[-1] + 1)

    return extent(lit.sum(axis=1)), extent(lit.sum(axis=0))


def _unweighted(weighted: Floats, weight: Floats) -> Floats:
    """Divide by the weight. Empty places take their surroundings' value, which leaves no edge."""
    known = weighted / np.maximum(weight, 1e-20)
    if weight.min() > 0 or weight.size == 1:
        return known
    coarse = _unweighted(cv2.pyrDown(weighted), cv2.pyrDown(weight))
    return np.where(weight > 0, known, cv2.pyrUp(coarse, dstsize=weight.shape[::-1]))


def _despeckle(plane: Floats, wraps: bool) -> Floats:
    """Replace each lone hot or dead pixel of fourth roots, so that it cannot steer its area."""
    if wraps:
        return _despeckle(np.pad(plane, [(0, 0), (1, 1)], "wrap"), False)[:, 1:-1]
    if min(plane.shape) < len(_NEIGHBOURS):
        return plane
    highest, lowest = cv2.dilate(plane, _NEIGHBOURS), cv2.erode(plane, _NEIGHBOURS)
    # A pixel with only black around it is a star.
    np.copyto(plane, highest, where=(plane > _SPECK * highest) & (highest > 0))
    np.copyto(plane, lowest, where=_SPECK * plane < lowest)
    return plane


def _resize(plane: Floats, rows: int, columns: int) -> Floats:
    return cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
