"""White balance: von Kries scaling of a raw file's own channels, and otherwise of Bradford's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats, Planes
from tonewright.errors import InputError
from tonewright.image.kernels.loop import as_float32, run
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, Rows, whole
from tonewright.image.scene import AnyScene, SceneT
from tonewright.image.sensor import Sensor
from tonewright.image.shrink import area_average
from tonewright.io.colorspace import primaries
from tonewright.tone.development import AS_SHOT, AUTO, Development
from tonewright.tone.illuminant import SIDE, estimate_light
from tonewright.tone.temperature import light_of, temperature_of, tinted

_CONES = Sensor(primaries.BRADFORD @ primaries.to_xyz(primaries.REC709), primaries.BRADFORD)
# No channel is multiplied by more than this, relative to another.
_LARGEST_GAIN = 30
# Real lights are no greener or more magenta. Beyond it, `auto` is looking at grass.
_LARGEST_AUTO_TINT = 0.5
_SPOT_RADIUS, _SMALLEST_SPOT_RADIUS = 0.003, 2  # of the long side; pixels
# A pixel's colour is unknown once its lowest channel is between these shares of the clipping level.
_CLIPPING_FROM, _CLIPPED_AT = 0.92, 0.99
_LARGEST = FLOAT_MAX / 1e4


@dataclass(frozen=True, eq=False)
class Balance:
    matrix: Floats
    """From the scene's RGB to balanced RGB. Grey keeps its luminance."""

    def apply(self, scene: SceneT) -> SceneT:
        """To the scene, or to a smaller copy or a part of it. Clipped highlights stay white."""
        exposure, (guide, clip) = scene.exposure, _clipping(scene)
        rgb: Any = self._applied(scene.rgb, guide, clip)
        if exposure is not None and exposure.rendition is not None:
            exposure = replace(exposure, rendition=self._applied(exposure.rendition, guide, clip))
        if exposure is not None and (sensor := exposure.sensor) is not None:
            from_rgb = sensor.from_rgb @ np.linalg.inv(self.matrix)
            exposure = replace(exposure, sensor=replace(sensor, from_rgb=from_rgb))
        return replace(scene, rgb=rgb, exposure=exposure)

    def _applied(self, image: Image, guide: Image, clip: float | None) -> Image:
        def make(strip: slice) -> Floats:
            pixels = image[strip]
            levels = pixels if guide is image else guide[strip]
            out = np.empty(pixels.shape, np.float32)
            return run(_balanced, out, pixels, levels, clip, *self.matrix.ravel().tolist())

        rows = Rows(image.shape, np.dtype(np.float32), make)
        return rows if isinstance(image, Rows) else whole(rows)


def balanced(scene: SceneT, development: Development) -> SceneT:
    """The scene under the wanted white balance. Its own arrays are never changed."""
    balance = WhiteBalancer(scene).resolve(development)
    return scene if balance is None else balance.apply(scene)


class WhiteBalancer:
    """Turns settings into a `Balance` for one upright, uncropped scene, which it measures once."""

    def __init__(self, scene: AnyScene) -> None:
        self._scene = scene
        self._sensor = (scene.exposure and scene.exposure.sensor) or _CONES
        self._white = self._sensor.from_rgb.sum(axis=1)

    @property
    def as_shot_kelvin(self) -> float:
        return self.temperature(Development())[0]

    def temperature(self, development: Development) -> tuple[float, float]:
        """The kelvin and tint that make the same light white, as nearly as their ranges allow."""
        kelvin, tint = temperature_of(self._light(development))
        return kelvin, float(np.clip(tint, -1, 1))

    def resolve(self, development: Development) -> Balance | None:
        """None if nothing is to change."""
        if development.white_balance == AS_SHOT and development.tint == 0:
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

    def _light(self, development: Development) -> Floats:
        """The XYZ of the light that is to look white."""
        if development.kelvin is not None:
            return light_of(development.kelvin, development.tint)
        if development.spot is not None:
            light = self._to_xyz(self._sensor.from_rgb @ self._spot(*development.spot))
        elif development.white_balance == AUTO:
            light = self._estimate
        else:
            light = self._to_xyz(self._white)
        return tinted(light, development.tint)

    def _to_xyz(self, channels: Floats) -> Floats:
        channels = np.maximum(channels, channels.max() / _LARGEST_GAIN**2)
        return np.linalg.solve(self._sensor.from_xyz, channels)

    def _spot(self, x: float, y: float) -> Floats:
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
    def _estimate(self) -> Floats:
        rgb, (guide, clip) = self._scene.rgb, _clipping(self._scene)
        shape = len(rgb), rgb.shape[1]
        height, width = (max(1, round(side * min(SIDE / max(shape), 1))) for side in shape)

        def planes_of(strip: slice) -> Planes:
            planes = list(np.moveaxis(as_float32(rgb[strip]), 2, 0))
            if clip is None:
                return [*planes, np.zeros((len(planes[0]), 1), np.float32)]
            return [
                *planes,
                run(_clipped, np.empty(planes[0].shape, np.float32), guide[strip], clip),
            ]

        *planes, clipped = area_average(planes_of, 4, shape, (height, width))
        picture, usable = np.dstack(planes).astype(np.float64), (1 - clipped.clip(0, 1)) ** 4
        basis = np.eye(3) if self._sensor is _CONES else self._sensor.from_rgb
        grey = estimate_light(picture @ basis.T, usable)
        if grey is None:
            return self._to_xyz(self._white)
        light = self._to_xyz(self._sensor.from_rgb @ np.linalg.solve(basis, grey))
        kelvin, tint = temperature_of(light)
        return light_of(kelvin, float(np.clip(tint, -_LARGEST_AUTO_TINT, _LARGEST_AUTO_TINT)))


def _von_kries(from_rgb: Floats, light: Floats) -> Floats:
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
    lowest = np.minimum(np.minimum(levels[0], levels[1]), levels[2])
    return np.clip((lowest / clip - _CLIPPING_FROM) / (_CLIPPED_AT - _CLIPPING_FROM), 0, 1)


def _balanced(planes: Planes, levels: Planes, clip: Any, *matrix: Any) -> list[Any]:
    held = [np.clip(each, -_LARGEST, _LARGEST) for each in planes]
    rows = (matrix[start : start + 3] for start in (0, 3, 6))
    mixed = [row[0] * held[0] + row[1] * held[1] + row[2] * held[2] for row in rows]
    if clip is None:
        return mixed
    share = _clipped(levels, clip)
    return [new + (old - new) * share for new, old in zip(mixed, held, strict=True)]
