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
    def fit(cls, luminance: Floats, spec: OperatorSpec, alpha: Floats | None = None) -> "Reduced":
        """Fit the curve to luminance that is already at the working size."""
        coverage = (luminance > 0).astype(np.float32)
        if alpha is not None:
            coverage *= alpha / alpha.max()
        return cls(luminance, coverage, fit_curve(luminance[coverage > 0.25], spec))


def working_shape(height: int, width: int, working_size: int) -> tuple[int, int]:
    """The shape with about the image's proportions and the area of a `working_size` square."""
    stretch = math.sqrt(min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT))
    rows, columns = (
        max(1, round(side / SIDE_MULTIPLE)) * SIDE_MULTIPLE
        for side in (working_size / stretch, working_size * stretch)
    )
    return rows, columns


def reduce(scene: Scene, spec: OperatorSpec, *, full_size: bool = False) -> Reduced:
    """Shrink the scene's luminance to the working size, unless `full_size`, and fit its curve."""
    # An image that is transparent all over can still hold emitted light.
    alpha = scene.alpha if scene.alpha is not None and scene.alpha.max() > EMPTY_ALPHA else None
    wraps = bool(scene.panorama)
    window = (_WHOLE, _WHOLE) if wraps else _content(scene.rgb if alpha is None else alpha)
    rgb, alpha = scene.rgb[window], None if alpha is None else alpha[window]
    height, width = rgb.shape[:2]
    rows, columns = (
        (height, width) if full_size else working_shape(height, width, spec.working_size)
    )
    narrowed = np.empty((1 if alpha is None else 2, height, min(columns, width)), np.float32)

    def narrow(strip: slice) -> None:
        around = slice(max(strip.start - 1, 0), strip.stop + 1)
        light = luminance(np.ascontiguousarray(rgb[around], np.float32))
        # Averaging fourth roots is close to averaging logarithms, and safe at zero.
        root = np.sqrt(np.sqrt(light, out=light), out=light)
        if alpha is None:
            planes = [_despeckle(root, wraps)]
        else:
            weight = alpha[around].astype(np.float32).clip(0, 1)
            planes = [
                _despeckle(root / np.maximum(weight, EMPTY_ALPHA) ** 0.25, wraps) * weight,
                weight,
            ]
        for plane, result in zip(planes, narrowed, strict=True):
            inner = plane[strip.start - around.start : strip.stop - around.start]
            result[strip] = _resize(inner, len(inner), result.shape[1])

    for_each_strip(height, width, narrow)
    root, *weights = (
        _resize(_resize(each, rows, each.shape[1]), rows, columns) for each in narrowed
    )
    if weights:
        root = _unweighted(root, *weights)
    working = np.minimum(root, np.float32(0.999 * FLOAT_MAX**0.25)) ** 4
    return replace(Reduced.fit(working, spec, *weights), window=window, wraps=wraps)


def _content(image: Floats) -> tuple[slice, slice]:
    """The image without any border of zeros, so that padding changes nothing."""
    if all(edge.any() for edge in (image[0], image[-1], image[:, 0], image[:, -1])):
        return _WHOLE, _WHOLE
    rows = np.flatnonzero(image.any(axis=tuple(range(1, image.ndim))))
    columns = np.flatnonzero(image.any(axis=0).reshape(image.shape[1], -1).any(axis=1))
    if rows.size == 0:
        return _WHOLE, _WHOLE
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _unweighted(weighted: Floats, weight: Floats) -> Floats:
    """Divide by the weight. Empty places take their surroundings' value, which leaves no edge."""
    known = weighted / np.maximum(weight, 1e-20)
    if weight.min() > 0 or weight.size == 1:
        return known
    coarse = _unweighted(cv2.pyrDown(weighted), cv2.pyrDown(weight))
    return np.where(weight > 0, known, cv2.pyrUp(coarse, dstsize=weight.shape[::-1]))


def _despeckle(plane: Floats, wraps: bool) -> Floats:
    """Hold each pixel within its neighbours' range, so a hot or dead one cannot steer its area."""
    if wraps:
        return _despeckle(np.pad(plane, [(0, 0), (1, 1)], "wrap"), False)[:, 1:-1]
    if min(plane.shape) < len(_NEIGHBOURS):
        return plane
    return cv2.max(cv2.min(plane, cv2.dilate(plane, _NEIGHBOURS)), cv2.erode(plane, _NEIGHBOURS))


def _resize(plane: Floats, rows: int, columns: int) -> Floats:
    return cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)
