"""The second pass: the tone field, the controls and colour, at full size."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import FLOAT_MAX, Array, Planes
from tonewright.errors import InputError
from tonewright.image.kernels.compiler import repeating
from tonewright.image.kernels.loop import Picked, run
from tonewright.image.marks import exceeding
from tonewright.image.quantise import Quantiser, quantise
from tonewright.image.rgb import luminance_of, srgb_to_linear
from tonewright.image.rows import Image, Rows, whole
from tonewright.tone.adjust import adjust_field, adjust_luma, channel_gains, hdr_share
from tonewright.tone.colour import keep_colour, reproduce_colour
from tonewright.tone.controls import Controls
from tonewright.tone.curve import BRIGHTEST, compress
from tonewright.tone.field import FullSizeMap, ToneField, mix
from tonewright.tone.framing import EMPTY_ALPHA
from tonewright.tone.reduce import Reduced
from tonewright.tone.view import through_view

_TABLE_SIZE = 1 << 17
# The table is smooth, so it is worked out at these many points and filled in between.
_TABLE_POINTS = 1 << 13
_EVERYTHING = (slice(None), slice(None))

# Light this far under the curve's toe fades to black, so that zero stays zero.
_BLACK_BELOW_TOE = 0.02
# Over the curve's white: where the light of a transparent surface starts to be a glow, and is.
_GLOW = (4.0, 16.0)

# Relative to white: a sun or a bare lamp.
_BLINDING = 16
_RING_REACH = 3


def apply(
    rgb: Image,
    alpha: Image | None,
    field: ToneField,
    controls: Controls,
    dtype: np.dtype,
    *,
    region: tuple[slice, slice] = _EVERYTHING,
    rendition: Image | None = None,
    primaries: Array | None = None,
) -> Array:
    """Render finite linear RGB as display RGB; with its premultiplied alpha, as straight RGBA.

    `region` picks rows and columns. The result is exactly that part of the whole picture.
    `rendition` is that of the scene's stated exposure. `primaries` takes linear Rec. 709 to the
    picture's linear RGB.
    """
    return whole(
        shaded_rows(
            rgb,
            alpha,
            field,
            controls,
            dtype,
            region=region,
            rendition=rendition,
            primaries=primaries,
        )
    )


def shaded_rows(
    rgb: Image,
    alpha: Image | None,
    field: ToneField,
    controls: Controls,
    dtype: np.dtype,
    *,
    region: tuple[slice, slice] = _EVERYTHING,
    rendition: Image | None = None,
    primaries: Array | None = None,
) -> Rows:
    """The same picture, rendered as its rows are asked for."""
    height, width = rgb.shape[:2]
    rows, columns = range(height)[region[0]], range(width)[region[1]]
    if not (rows and columns and rows.step == columns.step == 1):
        raise InputError("a region must hold pixels, in unbroken rows and columns")
    across = slice(columns.start, columns.stop)
    shape = (len(rows), len(columns), 3 if alpha is None else 4)
    if field.view is not None:
        rgb, field, controls = through_view(rgb, alpha, field, controls, across)
    layers = [(rgb, field)]
    share = hdr_share(controls)
    if rendition is not None and field.of_rendition is not None and share < 1:
        layers = [(rendition, field.of_rendition), *layers[: share > 0]]
    shaders = [
        Shader(image, alpha, adjust_field(controls, each), field.scene, controls, across, primaries)
        for image, each in layers
    ]
    quantiser = Quantiser(dtype, len(columns), columns.start)

    def render(part: slice) -> Array:
        strip = slice(rows.start + part.start, rows.start + part.stop)
        size = (part.stop - part.start, *shape[1:])
        if len(shaders) == 1:
            return shaders[0](strip, np.empty(size, dtype), *quantiser.rounding(strip))
        ordinary, hdr = (each(strip, np.empty(size, np.float32), None, None) for each in shaders)
        return quantiser(cv2.split(cv2.addWeighted(ordinary, 1 - share, hdr, share, 0)), strip)

    return Rows(shape, dtype, render)


class Shader:
    """Renders strips of one image, in the columns `across`, through one field."""

    def __init__(
        self,
        rgb: Image,
        alpha: Image | None,
        field: ToneField,
        scene: Reduced,
        controls: Controls,
        across: slice,
        primaries: Array | None,
    ) -> None:
        self._rgb, self._alpha, self._across, self._scene = rgb, alpha, across, scene
        curve, style = field.scene.curve, field.colour
        low, high = field.domain
        steps = (_TABLE_SIZE - 1) / (high - low)
        maps = (field.slope * (steps / curve.span), (field.offset - low) * steps + 0.5)
        self._maps = [
            FullSizeMap(plane.astype(np.float32, copy=False), scene, len(rgb), rgb.shape[1], across)
            for plane in maps
        ]
        weights = None if alpha is None else field.scene.coverage + 1e-9
        saturation = controls.saturation * field.saturation
        overall = Controls(
            controls.exposure, controls.contrast, whites=controls.whites, blacks=controls.blacks
        )
        self.constants = (
            curve.white,
            1 / curve.lam,
            _table(field.response, field.domain, overall, linear=style is not None),
            None if weights is None else _constant([np.average(m, weights=weights) for m in maps]),
            None if style is None else _constant(style.constants),
            _constant(channel_gains(controls)) if controls.warmth else None,
            *([None] * 3 if primaries is None else map(_constant, primaries)),
            None if saturation == 1 else saturation,
            None if field.levels == (0, 1) else _constant(field.levels),
        )

    def __call__(self, strip: slice, out: Array, *rounding: Any) -> Array:
        alpha = None if self._alpha is None else self._alpha[strip][:, self._across]
        light, maps = self.light(strip), self.maps(strip)
        with repeating():
            return run(shade, out, light, alpha, *self.constants, *rounding, *maps)

    def maps(self, strip: slice) -> list[Picked | Array]:
        """The last arguments of `shade`."""
        return [each for stretched in self._maps for each in stretched.between(strip)]

    def light(self, strip: slice) -> Array:
        """The strip, with letterbox bars made black and a sun's ring filled."""
        light = without_sun_ring(self._rgb, strip, self._across, self._scene.curve.white)
        if not self._scene.bar_light:
            return light
        rows, columns = (
            np.isin(np.arange(side)[part], np.arange(side)[window])
            for side, part, window in zip(
                self._rgb.shape, (strip, self._across), self._scene.window, strict=False
            )
        )
        shown = (rows[:, None] & columns) | (exceeding(light, self._scene.bar_light) > 0)
        return np.where(shown[..., None], light, 0)


def _constant(values: ArrayLike) -> Array:
    """As a kernel's list of planes."""
    return np.array([[values]], np.float32)


@lru_cache(4)
def _table(
    response: Callable[[Array], Array],
    domain: tuple[float, float],
    controls: Controls,
    *,
    linear: bool,
) -> Array:
    """The response and every global control in one, indexed directly by the field."""
    points = adjust_luma(controls, response(np.linspace(*domain, _TABLE_POINTS)))
    places = np.linspace(0, _TABLE_POINTS - 1, _TABLE_SIZE)
    points = srgb_to_linear(points) if linear else points
    return np.interp(places, np.arange(_TABLE_POINTS), points).astype(np.float32)


def shade(
    rgb: Planes,
    alpha: Array | None,
    white: float,
    toe: float,
    table: Any,
    mean_line: Planes | None,
    style: Planes | None,
    gains: Planes | None,
    to_red: Planes | None,
    to_green: Planes | None,
    to_blue: Planes | None,
    saturation: float | None,
    levels: Planes | None,
    full_scale: float | None,
    dither: Array | None,
    *maps: Array,
) -> list[Array]:
    """All that happens to a pixel."""
    light = [np.clip(plane / white, -BRIGHTEST, BRIGHTEST) for plane in rgb]
    slope, offset = mix(*maps[:3]), mix(*maps[3:])
    if alpha is not None and mean_line is not None:
        # Light that its alpha cannot account for is a glow. It is shown as it is, and since the
        # field was not fitted to it, along the field's mean line.
        alpha = np.where(alpha > EMPTY_ALPHA, np.minimum(alpha, 1), 0)
        surface = luminance_of(light) / np.maximum(alpha, EMPTY_ALPHA)
        glow = np.clip((surface - _GLOW[0]) * (1 / (_GLOW[1] - _GLOW[0])), 0, 1) * (1 - alpha)
        glow = np.where(alpha > 0, glow, 1)
        opacity = alpha + glow
        light = [plane / opacity for plane in light]
        slope, offset = (
            slope + glow * (mean_line[0] - slope),
            offset + glow * (mean_line[1] - offset),
        )
    luminance = luminance_of(light)
    shown = table.take(compress(luminance, toe) * slope + offset)
    if gains is not None:
        light = [plane * gain for plane, gain in zip(light, gains, strict=True)]
    if to_red and to_green and to_blue:
        light = [
            a * light[0] + b * light[1] + c * light[2] for a, b, c in (to_red, to_green, to_blue)
        ]
    black = _BLACK_BELOW_TOE * toe
    if style is None:
        planes = reproduce_colour(light, luminance, shown, black, saturation)
    else:
        planes = keep_colour(light, luminance, shown, black, *style, saturation=saturation)
    if alpha is not None:
        # A glow gets just the alpha that shows it over black.
        peak = np.maximum(np.maximum(planes[0], planes[1]), planes[2])
        alpha = np.maximum(alpha, np.minimum(peak, 1) * opacity)
        planes = [plane * (opacity / np.maximum(alpha, EMPTY_ALPHA)) for plane in planes]
    if levels is not None:
        planes = [levels[0] + (levels[1] - levels[0]) * plane for plane in planes]
    return quantise(full_scale, dither, *planes, *([] if alpha is None else [alpha]))


def without_sun_ring(rgb: Image, strip: slice, across: slice, white: float) -> Array:
    """That part of the image, without the black ring that resampling leaves around a sun."""
    top, left = max(strip.start - _RING_REACH, 0), max(across.start - _RING_REACH, 0)
    around = rgb[top : strip.stop + _RING_REACH][:, left : across.stop + _RING_REACH]
    inner = np.s_[strip.start - top : strip.stop - top, across.start - left : across.stop - left]
    limit = min(_BLINDING * white, FLOAT_MAX)
    in_column = exceeding(around, limit).max(axis=0, keepdims=True)
    if not in_column.any():
        return around[inner]
    columns = np.flatnonzero(cv2.dilate(in_column, np.ones((1, 4 * _RING_REACH + 1), np.uint8)))
    near = around.take(columns, axis=1).astype(np.float32)
    closed = cv2.morphologyEx(near, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # One blinding pixel alone is a hot pixel, not a sun.
    blinding = (near > limit).astype(np.uint8)
    area = (2 * _RING_REACH + 1,) * 2
    near_sun = (
        cv2.boxFilter(blinding, -1, area, normalize=False, borderType=cv2.BORDER_CONSTANT) > 1
    )
    ring = near_sun & (near < 0.01 * closed)
    if not ring.any():
        return around[inner]
    filled = around.copy()
    rows, places, channels = np.nonzero(ring)
    filled[rows, columns[places], channels] = closed[ring]
    return filled[inner]
