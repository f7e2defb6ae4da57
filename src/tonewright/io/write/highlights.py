"""A picture's gain map: its source's own, or the highlights that tone mapping compressed."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array, Planes, smoothstep
from tonewright.errors import InputError
from tonewright.image.kernels.loop import run
from tonewright.image.resample import area_average
from tonewright.image.rgb import luminance_of, srgb_to_linear
from tonewright.image.rows import Image
from tonewright.image.scene import AnyScene
from tonewright.image.strips import in_order, strips_of
from tonewright.io.metadata.output import has_proportions

_LINEAR = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
# Stops below white. The scene's exposure is matched to the picture around sRGB 0.5.
_MIDTONE, _MIDTONE_SPREAD = -2.2, 0.6
# The gain fades in between sRGB 0.55 and 0.9.
_FADE = -1.93, -0.35
_PEAK_QUANTILE = 0.999
_SAMPLES_A_SIDE = 512
# Steps in the gain smaller than about this, in stops, are noise and are smoothed away.
_NOISE = 0.1
_FLOOR = np.float32(1e-9)
_STOP = math.log(2)
# Ultra HDR's usual offset, which keeps the ratio of two near-black values calm.
_OFFSET = 1 / 64
_LEAST_HEADROOM, _DEFAULT_HEADROOM = 0.01, 2.0


class Gains(NamedTuple):
    """HDR = (picture + offset) * 2 ** stops - offset."""

    codes: Array
    """HxW uint8: 0 stands for the `least` stops, and 255 for the `most`."""
    most: float
    least: float = 0.0
    offset: float = 0.0


def gains_of(picture: Array, source: AnyScene | None, headroom: float | str) -> Gains:
    """The gain map of an 8-bit RGB picture of `source`. `headroom` is in stops, or "auto"."""
    if source is None:
        raise InputError("a gain map needs the source scene, for its highlights")
    if not has_proportions(picture.shape, source):
        raise InputError("a gain map needs a picture with the proportions of its source")
    limit = None if headroom == "auto" else float(headroom)
    if source.exposure is not None and (rendition := source.exposure.rendition) is not None:
        return _own_gains(picture.shape, source.rgb, rendition, limit)
    limit = limit or _DEFAULT_HEADROOM
    return Gains(gain_map(picture, source.rgb, limit), limit)


def _own_gains(shape: tuple[int, ...], hdr: Image, rendition: Image, limit: float | None) -> Gains:
    """A gain-map photograph's own gain at a picture's shape, scaled to fit `limit` stops."""
    stops = _resized(_ratio, shape, hdr, rendition)
    least, most = min(float(stops.min()), 0), max(float(stops.max()), _LEAST_HEADROOM)
    codes = cv2.convertScaleAbs(
        stops, alpha=255 / (most - least), beta=255 * least / (least - most)
    )
    share = 1 if limit is None else min(limit / most, 1)
    return Gains(codes, most * share, least * share, _OFFSET)


def _ratio(hdr: Planes, rendition: Planes) -> Array:
    """By how many stops a pixel of the HDR is brighter than the ordinary picture's."""
    bright, plain = (np.maximum(luminance_of(each), 0) + _OFFSET for each in (hdr, rendition))
    return np.log(bright / plain) / _STOP


def gain_map(picture: Array, scene: Image, headroom: float) -> Array:
    """HxW gains for an 8-bit RGB picture of `scene`: 0 is none, and 255 is `headroom` stops.

    The map has the picture's size, since a smaller one would brighten the rims of dark shapes.
    """
    height, width = picture.shape[:2]
    shrunk = None if scene.shape[:2] == (height, width) else _resized(_root, picture.shape, scene)

    def scene_at(rows: slice) -> Array:
        return scene[rows] if shrunk is None else shrunk[rows, :, None]

    down, across = (max(1, side // _SAMPLES_A_SIDE) for side in (height, width))
    light = np.concatenate(
        [scene_at(slice(y, y + 1))[:, ::across].copy() for y in range(0, height, down)]
    )
    samples = np.empty((*light.shape[:2], 2), np.float32)
    shown, lost = cv2.split(run(_stops, samples, picture[::down, ::across], light, _LINEAR))
    weights = np.exp(-0.5 * ((shown.astype(np.float64) - _MIDTONE) / _MIDTONE_SPREAD) ** 2)
    # Pixels without light say nothing about exposure.
    weights = weights * (lost + shown > 4 * np.log2(2 * _FLOOR)) + 1e-300
    exposure = float(np.average(lost, weights=weights))
    peak = max(
        float(np.quantile((lost - exposure) * smoothstep(shown, *_FADE), _PEAK_QUANTILE)), headroom
    )
    gains = np.empty((height, width), np.uint8)

    def fill(strip: slice) -> None:
        run(_gain, gains[strip], picture[strip], scene_at(strip), _LINEAR, exposure, peak, headroom)

    in_order(strips_of(height, width), fill)
    return cv2.bilateralFilter(gains, 5, 255 * _NOISE / headroom, 2)


def _stops(picture: Planes, scene: Planes, linear: Array) -> list[Array]:
    """In stops: the picture's brightness, and how much brighter the scene is. It may be a root."""
    shown = np.log(luminance_of([linear.take(plane) for plane in picture]) + _FLOOR) / _STOP
    root = _root(scene) if len(scene) == 3 else scene[0]
    return [shown, np.log(root + _FLOOR) * (4 / _STOP) - shown]


def _gain(
    picture: Planes, scene: Planes, linear: Array, exposure: float, peak: float, headroom: float
) -> Array:
    shown, lost = _stops(picture, scene, linear)
    lost = np.maximum(lost - exposure, 0)
    # Small losses come back whole, and the peak comes back as the headroom.
    given = np.minimum(lost / (1 + lost * (1 / headroom - 1 / peak)), headroom)
    return given * smoothstep(shown, *_FADE) * (255 / headroom) + 0.5


def _root(rgb: Planes) -> Array:
    """The fourth root of luminance. Its average, unlike that of light, swells no highlight."""
    return np.sqrt(np.sqrt(luminance_of(rgb)))


def _resized(formula: Callable[..., Array], shape: tuple[int, ...], *images: Image) -> Array:
    """Work out a formula for each pixel of the images, and resize the result to `shape`."""

    def plane_of(strip: slice) -> list[Array]:
        parts = [image[strip] for image in images]
        return [run(formula, np.empty(parts[0].shape[:2], np.float32), *parts)]

    height, width = images[0].shape[:2]
    no_larger = (min(height, shape[0]), min(width, shape[1]))
    (plane,) = area_average(plane_of, 1, (height, width), no_larger)
    return cv2.resize(plane, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
