"""White balance: von Kries scaling of a raw file's own channels, and otherwise of Bradford's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array, Planes
from tonewright.errors import InputError
from tonewright.image.development import AUTO, KELVIN_RANGE, Development
from tonewright.image.kernels.loop import run
from tonewright.image.resample import area_average
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, Rows, same_kind
from tonewright.image.scene import AnyScene, SceneT, Sensor, each_image
from tonewright.io.colorspace import primaries
from tonewright.options import shape_within

_CONES = Sensor(primaries.BRADFORD @ primaries.to_xyz(primaries.REC709), primaries.BRADFORD)
# No channel is multiplied by more than this, relative to another.
_LARGEST_GAIN = 30
# Real lights are no greener or more magenta. Beyond it, `auto` is looking at grass.
_LARGEST_AUTO_TINT = 0.5
_SPOT_RADIUS, _SMALLEST_SPOT_RADIUS = 0.003, 2  # of the long side; pixels
# A pixel's colour is unknown once its lowest channel is between these shares of the clipping level.
_CLIPPING_FROM, _CLIPPED_AT = 0.92, 0.99
_LARGEST = FLOAT_MAX / 1e4
# A tint of 1 is this far to the green side of the locus, in CIE 1960 uv.
_DUV_PER_TINT = 0.05
# Lamps glow like a black body, and daylight is a little greener.
_LAMPS_BELOW, _DAYLIGHT_ABOVE = 4000, 5000
# The temperatures that a light is matched against.
_KELVINS = np.geomspace(*KELVIN_RANGE, 4000)

# `auto` looks at the picture with this long side, in pixels.
_ESTIMATE_SIDE = 192
_DETAIL_SIGMA, _WINDOW_SIGMA = 1.2, 1.5  # pixels
# Channels' details differ by this share at a pixel that counts a quarter.
_GREYNESS = 0.05
# Likewise the distance from the estimate, in the natural logarithms of the channels.
_BANDWIDTH = 0.4
_SHIFTS = 8
# Added to both powers, so that a place with no detail does not count as grey.
_LEAST_DIFFERENCE, _LEAST_DETAIL = 1e-5, 1e-7
_DARKEST = 1e-3  # of a channel's median
# What is this many times brighter than nine tenths of the picture is a lamp, and not lit by one.
_LAMP_RATIO = 3


@dataclass(frozen=True, eq=False)
class Balance:
    """A change of white balance, ready to apply."""

    matrix: Array
    """From the scene's RGB to balanced RGB. Grey keeps its luminance."""

    def apply(self, scene: SceneT) -> SceneT:
        """Balance the scene, a smaller copy or a part of it. Clipped highlights stay white."""
        guide, clip = _clipping(scene)

        def applied(image: Image) -> Image:
            def make(strip: slice) -> Array:
                pixels = image[strip]
                levels = pixels if guide is image else guide[strip]
                out = np.empty(pixels.shape, np.float32)
                return run(_balanced, out, pixels, levels, clip, *self.matrix.ravel().tolist())

            return same_kind(image, Rows(image.shape, np.dtype(np.float32), make))

        scene = each_image(scene, applied, alpha=False)
        if scene.exposure is None or (sensor := scene.exposure.sensor) is None:
            return scene
        sensor = replace(sensor, from_rgb=sensor.from_rgb @ np.linalg.inv(self.matrix))
        return replace(scene, exposure=replace(scene.exposure, sensor=sensor))


def balanced(scene: SceneT, development: Development) -> SceneT:
    """The scene under the wanted white balance. Its own arrays are never changed."""
    balance = WhiteBalancer(scene).resolve(development)
    return scene if balance is None else balance.apply(scene)


class WhiteBalancer:
    """Turns settings into a `Balance` for one upright, uncropped scene, which it measures once."""

    def __init__(self, scene: AnyScene) -> None:
        self._scene = scene
        self._sensor = (scene.exposure and scene.exposure.sensor) or _CONES

    def temperature(self, development: Development) -> tuple[float, float]:
        """The kelvin and tint that make the same light white, as nearly as their ranges allow."""
        kelvin, tint = temperature_of(self._light(development))
        return kelvin, float(np.clip(tint, -1, 1))

    def resolve(self, development: Development) -> Balance | None:
        """The balance that these settings ask for, or None if nothing is to change."""
        if not development.is_rebalanced:
            return None
        light = self._sensor.from_xyz @ self._light(development)
        rgb = np.linalg.solve(self._sensor.from_rgb, light)
        matrix = _von_kries(self._sensor.from_rgb, rgb)
        exposure = self._scene.exposure
        is_from_camera = exposure is not None and exposure.kind == "camera"
        if development.white_balance == AUTO and not is_from_camera and rgb.min() > 0:
            # The cast may come from a lamp, or from gains on the picture's own channels.
            matrix = (matrix + _von_kries(np.eye(3), rgb)) / 2
        return Balance(matrix)

    def _light(self, development: Development) -> Array:
        """The XYZ of the light that is to look white."""
        if development.kelvin is not None:
            return light_of(development.kelvin, development.tint)
        if development.spot is not None:
            light = self._rgb_to_xyz(self._spot(*development.spot))
        elif development.white_balance == AUTO:
            light = self._estimate
        else:
            light = self._rgb_to_xyz(np.ones(3))
        greenward = _locus(temperature_of(light)[0])[1]
        return _to_xyz(_to_uv(light) + development.tint * greenward)

    def _rgb_to_xyz(self, rgb: Array) -> Array:
        channels = self._sensor.from_rgb @ rgb
        channels = np.maximum(channels, channels.max() / _LARGEST_GAIN**2)
        return np.linalg.solve(self._sensor.from_xyz, channels)

    def _spot(self, x: float, y: float) -> Array:
        """The mean RGB around a place, which is in pixels or in shares of the sides."""
        height, width = self._scene.rgb.shape[:2]
        place = f"the grey spot {x:g},{y:g}"
        if max(x, y) <= 1:
            x, y = min(x * width, width - 1), min(y * height, height - 1)
        if x >= width or y >= height:
            raise InputError(f"{place} is outside the picture, which is {width}x{height}")
        radius = max(round(_SPOT_RADIUS * max(height, width)), _SMALLEST_SPOT_RADIUS)
        rows, columns = (slice(max(int(at) - radius, 0), int(at) + radius + 1) for at in (y, x))
        colour = self._scene.rgb[rows][:, columns].mean(axis=(0, 1), dtype=np.float64)
        if LUMINANCE_WEIGHTS @ colour <= 0:
            raise InputError(f"{place} is black; pick a lit one")
        return colour

    @cached_property
    def _estimate(self) -> Array:
        """The XYZ of the light that `auto` finds."""
        rgb, (guide, clip) = self._scene.rgb, _clipping(self._scene)
        shape = len(rgb), rgb.shape[1]

        def planes_of(strip: slice) -> Planes:
            out = np.empty((strip.stop - strip.start, shape[1], 4), np.float32)
            pixels = rgb[strip]
            levels = pixels if guide is rgb else guide[strip]
            return cv2.split(run(_with_clipping, out, pixels, levels, clip))

        *planes, clipped = area_average(planes_of, 4, shape, shape_within(shape, _ESTIMATE_SIDE))
        picture, usable = np.dstack(planes).astype(np.float64), (1 - clipped.clip(0, 1)) ** 4
        basis = np.eye(3) if self._sensor is _CONES else self._sensor.from_rgb
        grey = _estimate_light(picture @ basis.T, usable)
        if grey is None:
            return self._rgb_to_xyz(np.ones(3))
        light = self._rgb_to_xyz(np.linalg.solve(basis, grey))
        kelvin, tint = temperature_of(light)
        return light_of(kelvin, float(np.clip(tint, -_LARGEST_AUTO_TINT, _LARGEST_AUTO_TINT)))


def _estimate_light(picture: Array, usable: Array) -> Array | None:
    """Estimate the light's colour, or None if nothing is lit. `usable` weighs each pixel.

    On a grey surface all channels have the same local contrast, whatever lights it (Yang, Gao and
    Li 2015). The most common colour of such places is the light's (Qian et al. 2018). Multiplying
    a channel multiplies the estimate by the same, so a cast changes nothing else.
    """
    is_lit = picture > 0
    if not is_lit.any(axis=(0, 1)).all():
        return None
    medians = [np.median(picture[..., each][is_lit[..., each]]) for each in range(3)]
    logs = np.log(np.maximum(picture, _DARKEST * np.array(medians)))
    level = logs.mean(axis=2)
    detail = logs - cv2.GaussianBlur(logs, (0, 0), _DETAIL_SIGMA)
    common, differing = (
        cv2.GaussianBlur(each, (0, 0), _WINDOW_SIGMA)
        for each in (detail.mean(axis=2) ** 2, detail.var(axis=2))
    )
    # Bright places are more often white, and less often noise.
    rank = np.searchsorted(np.sort(level, axis=None), level, side="right") / level.size
    greyness = _likeness((differing + _LEAST_DIFFERENCE) / (common + _LEAST_DETAIL), _GREYNESS)
    is_shown = is_lit.any(axis=2)
    is_surface = level < np.quantile(level[is_shown], 0.9) + np.log(_LAMP_RATIO)
    weights = (usable * is_shown * is_surface * rank**2 * greyness).ravel()
    if not weights.any():
        return None
    colours = (logs - level[..., None]).reshape(-1, 3)
    estimate = np.average(colours, axis=0, weights=weights)
    for _ in range(_SHIFTS):
        nearness = _likeness(((colours - estimate) ** 2).sum(axis=1), _BANDWIDTH)
        estimate = np.average(colours, axis=0, weights=weights * nearness)
    return np.exp(estimate)


def _likeness(squared_distance: Array, width: float) -> Array:
    """A weight that falls from 1, and is a quarter at a distance of `width`."""
    return (1 + squared_distance / width**2) ** -2


def _von_kries(from_rgb: Array, light: Array) -> Array:
    """The matrix that makes this RGB grey, by scaling the channels that `from_rgb` gives."""
    to_rgb, white = np.linalg.inv(from_rgb), from_rgb.sum(axis=1)
    cast = from_rgb @ light / white
    cast = np.maximum(cast, cast.max() / _LARGEST_GAIN)
    brightness = max(LUMINANCE_WEIGHTS @ to_rgb @ (cast * white), cast.min())
    return to_rgb @ np.diag(brightness / cast) @ from_rgb


def _clipping(scene: AnyScene) -> tuple[Image, float | None]:
    """The image that shows where the scene was clipped, and its level there, if that is known."""
    exposure = scene.exposure
    if exposure is None:
        return scene.rgb, None
    if exposure.rendition is not None:
        return exposure.rendition, 1.0
    if exposure.kind == "finished":
        return scene.rgb, exposure.white
    return scene.rgb, exposure.sensor.clip if exposure.sensor else None


def _clipped(levels: Planes, clip: Any) -> Any:
    """From 0, for a pixel whose colour is known, to 1 for one that clipped to white."""
    if clip is None:
        return 0
    lowest = np.minimum(np.minimum(levels[0], levels[1]), levels[2])
    return np.clip((lowest / clip - _CLIPPING_FROM) / (_CLIPPED_AT - _CLIPPING_FROM), 0, 1)


def _with_clipping(planes: Planes, levels: Planes, clip: Any) -> list[Any]:
    return [*planes, _clipped(levels, clip)]


def _balanced(planes: Planes, levels: Planes, clip: Any, *matrix: Any) -> list[Any]:
    held = [np.clip(each, -_LARGEST, _LARGEST) for each in planes]
    rows = (matrix[start : start + 3] for start in (0, 3, 6))
    mixed = [row[0] * held[0] + row[1] * held[1] + row[2] * held[2] for row in rows]
    share = _clipped(levels, clip)
    return [new + (old - new) * share for new, old in zip(mixed, held, strict=True)]


def light_of(kelvin: float, tint: float) -> Array:
    """The CIE XYZ of a light of this temperature and tint, at no particular brightness."""
    point, greenward = _locus(kelvin)
    return _to_xyz(point + tint * greenward)


def temperature_of(light: Array) -> tuple[float, float]:
    """The kelvin and tint of a light's XYZ. Beyond the range of kelvin it gives the nearer end."""
    points, greenward = _locus(_KELVINS)
    offsets = _to_uv(light)[:, None] - points
    nearest = np.argmin(np.abs(offsets[0] * greenward[1] - offsets[1] * greenward[0]))
    tint = offsets[:, nearest] @ greenward[:, nearest] / _DUV_PER_TINT**2
    return float(_KELVINS[nearest]), float(tint)


def _locus(kelvin: Array | float) -> tuple[Array, Array]:
    """The uv of a white light of this temperature, and the step that a tint of 1 adds to it."""
    lamp, share = _black_body(kelvin), np.interp(kelvin, (_LAMPS_BELOW, _DAYLIGHT_ABOVE), (0, 1))
    du, dv = _black_body(kelvin - 1) - _black_body(kelvin + 1)
    greenward = np.array([-dv, du]) * _DUV_PER_TINT / np.hypot(du, dv)
    return lamp + share * (_daylight(kelvin) - lamp), greenward


def _black_body(kelvin: Array | float) -> Array:
    """The CIE 1960 uv of a black body, by Krystek's fit of 1985."""
    u = np.polyval([1.28641212e-7, 1.54118254e-4, 0.860117757], kelvin)
    u /= np.polyval([7.08145163e-7, 8.42420235e-4, 1], kelvin)
    v = np.polyval([4.20481691e-8, 4.22806245e-5, 0.317398726], kelvin)
    v /= np.polyval([1.61456053e-7, -2.89741816e-5, 1], kelvin)
    return np.array([u, v])


def _daylight(kelvin: Array | float) -> Array:
    """The CIE 1960 uv of daylight, as CIE 15 defines it."""
    inverse = 1000 / np.maximum(kelvin, _LAMPS_BELOW)
    warm = np.polyval([-4.6070, 2.9678, 0.09911, 0.244063], inverse)
    x = np.where(kelvin <= 7000, warm, np.polyval([-2.0064, 1.9018, 0.24748, 0.237040], inverse))
    y = np.polyval([-3, 2.87, -0.275], x)
    return _to_uv(np.array([x, y, 1 - x - y]))


def _to_uv(xyz: Array) -> Array:
    x, y, z = xyz
    return np.array([4 * x, 6 * y]) / (x + 15 * y + 3 * z)


def _to_xyz(uv: Array) -> Array:
    u, v = uv
    return np.array([3 * u, 2 * v, 4 - u - 10 * v])
