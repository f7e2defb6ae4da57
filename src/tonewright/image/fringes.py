"""Remove a lens's colour fringes, by its profile or as measured from the picture.

Red and blue are imaged a little larger or smaller than green. Such a shift leaves, in the ratio of
the channels, a copy of the picture's outward gradient, where a true change of colour leaves a step.
"""

import math
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.kernels.loop import run
from tonewright.image.lens import marked_corrected, profile_of
from tonewright.image.resample import bounded, interpolated
from tonewright.image.rows import Image, Rows, same_kind
from tonewright.image.scene import SceneT, each_image
from tonewright.image.strips import widened

# The picture is sampled in this many bands, each a row of square cells.
_BANDS, _CELL, _MARGIN = 10, 48, 8
_SIGMA, _SURROUND = 1.5, (13, 13)  # pixels
_DARKEST = 0.1  # of a band's mean
_REFITS, _FEWEST_CELLS = 6, 30
# In pixels: no cell's shift is known better than the first, and one that is off by the second
# counts a quarter.
_LEAST_ERROR, _OUTLIER = 0.05, 0.4
# The largest shift must be this many pixels, and the typical one this many times its error.
_VISIBLE, _SIGNIFICANT = 0.15, 5
_LARGEST_SHIFT = 0.004  # of the radius
# OpenCV addresses pixels with 16 bits.
_LONGEST_SIDE = 32_000


def defringed(scene: SceneT) -> SceneT:
    """Align a raw file's red and blue with its green. Any other scene is left as it is.

    This must precede denoising, which hides fringes, and whose grey grain a shift would colour.
    """
    shot, rgb = scene.metadata.get("raw"), scene.rgb
    if shot is None or "fringes" not in shot.faults or max(rgb.shape) > _LONGEST_SIDE:
        return scene
    sensor, lens = scene.exposure and scene.exposure.sensor, profile_of(scene)
    basis = sensor.from_rgb / sensor.from_rgb.sum(axis=1, keepdims=True) if sensor else np.eye(3)
    scales = measure_fringes(rgb, basis) if lens is None or lens.fringes is None else lens.fringes
    if scales is not None:
        scene = each_image(scene, lambda image: _aligned(image, basis, scales), alpha=False)
    return marked_corrected(scene, "fringes")


def _aligned(rgb: Image, basis: Array, scales: Array) -> Image:
    """Rescale the sensor's red and blue about the centre. `basis` takes RGB to its channels."""
    height, width = rgb.shape[:2]
    reach, radii = math.hypot(height, width) / 2, np.linspace(0, 1, 20)
    shift = max(np.abs((np.polyval(each, radii) - 1) * radii).max() for each in scales) * reach

    def make(strip: slice) -> Array:
        rows, inner = widened(strip, math.ceil(shift) + 2, height)
        red, green, blue = cv2.split(cv2.transform(bounded(rgb[rows]), basis))
        x, y = _from_centre(rgb, strip)
        centre = (width - 1) / 2, (height - 1) / 2, rows.start
        places = np.empty((len(y), width, 2), np.float32)
        red, blue = (
            interpolated(plane, run(_sources, places, x, y, *centre, 1 / reach, *terms))
            for plane, terms in zip((red, blue), scales.tolist(), strict=True)
        )
        return cv2.transform(cv2.merge([red, green[inner], blue]), np.linalg.inv(basis))

    return same_kind(rgb, Rows(rgb.shape, np.dtype(np.float32), make))


def _from_centre(rgb: Image, rows: slice) -> tuple[Array, Array]:
    """A row of every x, and a column of these rows' y."""
    y, x = (np.arange(side, dtype=np.float32) + (1 - side) / 2 for side in rgb.shape[:2])
    return x[None], y[rows, None]


def _sources(x: Any, y: Any, middle_x: Any, middle_y: Any, top: Any, unit: Any, *terms: Any) -> Any:
    radius = np.sqrt(x * x + y * y) * unit
    scale = (terms[0] * radius + terms[1]) * radius + terms[2]
    return [x * scale + middle_x, y * scale + middle_y - top]


def measure_fringes(rgb: Image, basis: Array) -> Array | None:
    """Measure the picture's fringes, in the form of `Profile.fringes`. None if it has none."""
    height, width = rgb.shape[:2]
    side = _CELL + 2 * _MARGIN
    if min(height, width) < 4 * side:
        return None
    tops = np.linspace(0, height - side, min(_BANDS, height // _CELL)).astype(int)
    radius, *cells = np.hstack([_cells(rgb, slice(top, top + side), basis) for top in tops])
    reach = math.hypot(height, width) / 2
    red, blue = (_fit_shift(radius / reach, cells[at], cells[at + 1], reach) for at in (0, 2))
    if not (red.any() or blue.any()):
        return None
    return np.array([(b, 0, 1 + a) for a, b in (red, blue)])


def _cells(rgb: Image, rows: slice, basis: Array) -> Array:
    """For each cell of a band, in pixels: its radius, red's shift and its error, and blue's."""
    light = cv2.transform(bounded(rgb[rows]), basis).clip(0, 1e30)
    light = cv2.GaussianBlur(light, (0, 0), _SIGMA)
    red, green, blue = cv2.split(np.log(light + np.float32(_DARKEST * light.mean() + 1e-30)))
    x, y = _from_centre(rgb, rows)
    radius = np.sqrt(x * x + y * y) + 1e-3
    count = (rgb.shape[1] - 2 * _MARGIN) // _CELL

    def means(plane: Array) -> Array:
        inner = plane[_MARGIN:-_MARGIN, _MARGIN : _MARGIN + count * _CELL]
        return inner.mean(axis=0).reshape(count, _CELL).mean(axis=1, dtype=np.float64)

    found = [means(radius)]
    for channel in (red, blue):
        across, down = (cv2.Sobel(channel + green, -1, *each) for each in ((1, 0), (0, 1)))
        outward = (across * x + down * y) / (16 * radius)
        outward, ratio = (each - cv2.blur(each, _SURROUND) for each in (outward, green - channel))
        power = means(outward * outward) + 1e-12
        shift = means(outward * ratio) / power
        unexplained = np.maximum(means(ratio * ratio) / power - shift**2, 0)
        found += [shift, np.sqrt(unexplained / _CELL + _LEAST_ERROR**2 + 1e-8 / power)]
    return np.array(found)


def _fit_shift(radius: Array, shift: Array, error: Array, reach: float) -> Array:
    """The a and b of a shift of a r + b r³ half diagonals, or zeros if the cells do not agree."""
    terms, weights = np.stack([radius, radius**3]), error**-2
    for _ in range(_REFITS):
        inverse = np.linalg.inv(terms * weights @ terms.T + 1e-3 * np.eye(2))
        fit = inverse @ (terms * weights) @ shift
        misses = shift - fit @ terms
        weights = (error * (1 + (misses / _OUTLIER) ** 2)) ** -2
    cells = weights.sum() ** 2 / (weights @ weights)
    uncertainty = math.sqrt(np.average(misses**2, weights=weights) / cells)
    largest = np.abs(fit @ terms).max()
    typical = math.sqrt(np.average((fit @ terms) ** 2, weights=weights))
    is_sure = cells >= _FEWEST_CELLS and typical > _SIGNIFICANT * uncertainty
    return fit / reach if is_sure and _VISIBLE < largest < _LARGEST_SHIFT * reach else np.zeros(2)
