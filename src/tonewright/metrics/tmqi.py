"""The tone-mapped image quality index (Yeganeh and Wang 2013), on Rec. 709 luminance.

Structural fidelity compares the local deviation and correlation of scene and picture at five
scales. Naturalness peaks at a mean of 116 and a mean 11x11 block deviation of 17.5.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.conversion import as_array
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, Rows, per_strip, whole
from tonewright.image.scene import Scene
from tonewright.image.strips import in_order, split
from tonewright.metrics.pictures import as_picture, blocks_of, grey_levels, size_text, weighted_sum

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_SCALE_FREQUENCIES = (16, 8, 4, 2, 1)
_WINDOW = 11
# The window must still fit after four halvings.
MIN_SIDE = (_WINDOW - 1) * 16 + 1
# A map is made this many rows at a time, which keeps its dozen intermediate planes small.
_BAND_ROWS = 40

# A deviation's chance of being seen is a normal CDF, tabled here from 0 to 4 thresholds.
_STEPS_PER_THRESHOLD = 3000
_SEEN = np.array([math.erfc((3 - step / 1000) / math.sqrt(2)) / 2 for step in range(12001)])
_SEEN_SLOPE = np.diff(_SEEN, append=1)


class Tmqi(NamedTuple):
    """The index and its two parts, each from 0 to 1; higher is better."""

    tmqi: float
    structural_fidelity: float
    naturalness: float


def tmqi(hdr: ArrayLike, ldr: ArrayLike) -> Tmqi:
    """Score a picture (uint8, uint16, or float from 0 to 1) against its scene-linear source."""
    scene, picture = _luminances(hdr, as_picture(ldr))
    return _index(_fidelity_maps(scene, picture), picture)


def tmqi_with_map(hdr: ArrayLike, ldr: ArrayLike) -> tuple[Tmqi, Array]:
    """`tmqi`, and each pixel's structural fidelity from 0 to 1: the five scales' weighted mean."""
    scene, picture = _luminances(hdr, as_picture(ldr))
    maps = list(map(whole, _fidelity_maps(scene, picture)))
    height, width = picture.shape
    combined = np.zeros((height, width), np.float32)
    for level, (weight, local) in enumerate(zip(_SCALE_WEIGHTS, maps, strict=True)):
        padded = np.pad(local.clip(0).astype(np.float32), _WINDOW // 2, "edge")
        combined += weight * cv2.resize(padded, None, fx=2**level, fy=2**level)[:height, :width]
    return _index(maps, picture), combined.clip(0, 1)


def naturalness(luminance: Image) -> float:
    """How usual a picture's brightness and contrast are, from its luminance in 0 to 255."""
    brightness = math.exp(-0.5 * ((_mean(luminance) - 115.94) / 27.99) ** 2)
    a, b = 4.4 - 1, 10.1 - 1
    mode = a / (a + b)
    deviation = min(block_deviation(luminance) / 64.29, 1.0)
    return float(brightness * (deviation / mode) ** a * ((1 - deviation) / (1 - mode)) ** b)


def block_deviation(luma: Image) -> float:
    """The mean deviation of zero-padded 11x11 blocks, weighted by their real pixels."""
    height, width = luma.shape

    def weighted_total(rows: slice) -> float:
        band = luma[rows]
        deviations = blocks_of(band, _WINDOW).reshape(-1, _WINDOW**2).std(axis=1, ddof=1)
        tall, wide = (np.minimum(np.arange(side, 0, -_WINDOW), _WINDOW) for side in band.shape)
        return float((deviations * np.outer(tall, wide).ravel()).sum())

    totals: list[float] = []
    in_order(split(height, _WINDOW * (1 + 32768 // width)), weighted_total, totals.append)
    return sum(totals) / (height * width)


def _luminances(source: ArrayLike, ldr: Array) -> tuple[Rows, Rows]:
    """The scene's luminance from 0 to about 2^32, and the picture's from 0 to 255."""
    hdr = source.rgb if isinstance(source, Scene) else as_array(source)
    if hdr.shape[:2] != ldr.shape[:2]:
        raise InputError(f"the picture is {size_text(ldr)}, but its source is {size_text(hdr)}")
    if min(hdr.shape[:2]) < MIN_SIDE:
        raise InputError(f"TMQI needs at least {MIN_SIDE} pixels a side, not {size_text(hdr)}")
    light = weighted_sum(hdr, LUMINANCE_WEIGHTS)
    extremes = np.array(per_strip(light, lambda band: (band.min(), band.max())))
    if not np.isfinite(extremes).all():
        raise InputError("the HDR image holds NaN or infinite values")
    darkest, factor = extremes.min(), (2**32 - 1) / (np.ptp(extremes) or 1)
    # The reference rounds this factor, which would make it 0 for a huge range.
    factor = np.round(factor) or factor
    scene = Rows(light.shape, light.dtype, lambda rows: (light[rows] - darkest) * factor)
    return scene, grey_levels(ldr, LUMINANCE_WEIGHTS)


def _mean(plane: Image) -> float:
    sums: list[float] = []
    in_order(split(len(plane), _BAND_ROWS), lambda rows: float(plane[rows].sum()), sums.append)
    return sum(sums) / math.prod(plane.shape)


def _index(maps: Iterable[Image], picture: Image) -> Tmqi:
    """The index, from the five scales' fidelity maps and the picture's luminance."""
    fidelity = math.prod(
        max(_mean(local), 0.0) ** weight for weight, local in zip(_SCALE_WEIGHTS, maps, strict=True)
    )
    natural = naturalness(picture)
    return Tmqi(0.8012 * fidelity**0.3046 + 0.1988 * natural**0.7088, fidelity, natural)


def _fidelity_maps(scene: Image, picture: Image) -> Iterator[Rows]:
    for frequency in _SCALE_FREQUENCIES:
        shape = tuple(side - _WINDOW + 1 for side in scene.shape)
        yield Rows(shape, scene.dtype, partial(_local_fidelity, scene, picture, frequency))
        scene, picture = _halved(scene), _halved(picture)


def _local_fidelity(hdr: Image, ldr: Image, frequency: float, rows: slice) -> Array:
    """Structural fidelity under each window whose top lies in these rows."""
    scene, picture = (each[rows.start : rows.stop + _WINDOW - 1] for each in (hdr, ldr))

    def local_mean(plane: Array) -> Array:
        margin = _WINDOW // 2
        return cv2.GaussianBlur(plane, (_WINDOW, _WINDOW), 1.5)[margin:-margin, margin:-margin]

    scene_mean, picture_mean = local_mean(scene), local_mean(picture)
    scene_sd = np.sqrt(np.maximum(local_mean(scene * scene) - scene_mean**2, 0))
    picture_sd = np.sqrt(np.maximum(local_mean(picture * picture) - picture_mean**2, 0))
    # Rounding error in flat areas of a scene scaled to 2^32 can break the Cauchy-Schwarz bound.
    bound = scene_sd * picture_sd
    covariance = np.clip(local_mean(scene * picture) - scene_mean * picture_mean, -bound, bound)

    sensitivity = 260 * (0.0192 + 0.114 * frequency) * math.exp(-((0.114 * frequency) ** 1.1))
    threshold = 128 / (1.4 * sensitivity)
    p1, p2 = (_chance_seen(sd, threshold) for sd in (scene_sd, picture_sd))
    return (2 * p1 * p2 + 0.01) / (p1**2 + p2**2 + 0.01) * (covariance + 10) / (bound + 10)


def _chance_seen(deviation: Array, threshold: float) -> Array:
    """Interpolate `_SEEN`. Its steps are even, so it needs none of `np.interp`'s slow search."""
    place = np.minimum(deviation * (_STEPS_PER_THRESHOLD / threshold), len(_SEEN) - 1)
    index = place.astype(np.intp)
    return _SEEN.take(index) + (place - index) * _SEEN_SLOPE.take(index)


def _halved(plane: Image) -> Array:
    """The means of 2x2 squares, with an odd edge repeated."""

    def make(rows: slice) -> Array:
        band = plane[2 * rows.start : 2 * rows.stop]
        band = np.pad(band, [(0, side % 2) for side in band.shape], mode="edge")
        return (band[::2, ::2] + band[1::2, ::2] + band[::2, 1::2] + band[1::2, 1::2]) / 4

    return whole(Rows(tuple((side + 1) // 2 for side in plane.shape), plane.dtype, make))
