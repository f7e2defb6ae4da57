"""The second pass: the tone field, the controls and colour, at full size."""

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.colour import luminance, reproduce_colour
from tonewright.controls import Controls
from tonewright.errors import InputError
from tonewright.field import ToneField
from tonewright.quantise import Quantiser
from tonewright.reduce import EMPTY_ALPHA
from tonewright.stretch import Stretched
from tonewright.strips import for_each_strip

_TABLE_SIZE = 1 << 17
# Light this far under the curve's toe fades to black, so that zero stays zero.
_BLACK_BELOW_TOE = 0.02
# Relative to white. Far above the shoulder, and far enough from overflow.
_BRIGHTEST = 1e12
# Relative to white: a sun or a bare lamp.
_BLINDING = 16
_RING_REACH = 3


def apply(
    rgb: Floats,
    alpha: Floats | None,
    field: ToneField,
    controls: Controls,
    dtype: np.dtype,
    *,
    region: tuple[slice, slice] = (slice(None), slice(None)),
) -> Pixels:
    """Render finite linear RGB as display RGB; with its premultiplied alpha, as straight RGBA.

    `region` picks rows and columns. The result is exactly that part of the whole picture.
    """
    height, width = rgb.shape[:2]
    rows, columns = range(height)[region[0]], range(width)[region[1]]
    if not (rows and columns and rows.step == columns.step == 1):
        raise InputError("a region must hold pixels, in unbroken rows and columns")
    across = slice(columns.start, columns.stop)
    field = field.with_detail(controls.detail)
    curve = field.scene.curve

    # The response and every global control become one table, indexed directly by the field.
    low, high = field.domain
    table = controls.adjust_luma(field.response(np.linspace(low, high, _TABLE_SIZE)))
    table = table.astype(np.float32)
    steps = (_TABLE_SIZE - 1) / (high - low)
    slope = Stretched(field.slope * steps, field.scene, height, width, across)
    offset = Stretched((field.offset - low) * steps + 0.5, field.scene, height, width, across)

    gains = controls.channel_gains()
    quantiser = Quantiser(dtype, len(columns), columns.start)
    picture = np.empty((len(rows), len(columns), 3 if alpha is None else 4), dtype)

    left = max(columns.start - _RING_REACH, 0)
    beside = rgb[:, left : columns.stop + _RING_REACH]
    inner = slice(columns.start - left, columns.stop - left)

    def render(part: slice) -> None:
        strip = slice(rows.start + part.start, rows.start + part.stop)
        relative = np.ascontiguousarray(_light(beside, strip, curve.white)[:, inner])
        if alpha is not None:
            opacity = alpha[strip, across].astype(np.float32).clip(0, 1)
            relative /= np.where(opacity > EMPTY_ALPHA, opacity, 1)[..., None]
        scene_luminance = luminance(relative)
        index = curve.compress_relative(scene_luminance)
        index *= slope[strip]
        index += offset[strip]
        luma = table.take(index.astype(np.int32), mode="clip")
        if controls.warmth:
            relative *= gains
        black = _BLACK_BELOW_TOE / curve.lam
        planes = reproduce_colour(
            cv2.split(relative),
            scene_luminance,
            luma,
            black,
            controls.saturation * field.saturation,
        )
        picture[part] = quantiser(planes if alpha is None else [*planes, opacity], strip)

    for_each_strip(len(rows), len(columns), render)
    return picture


def _relative_to_white(rgb: Floats, white: float) -> Floats:
    with np.errstate(over="ignore"):
        relative = np.divide(rgb, np.float32(white), dtype=np.float32, order="C")
    return np.clip(relative, -_BRIGHTEST, _BRIGHTEST, out=relative)


def _light(rgb: Floats, strip: slice, white: float) -> Floats:
    """The strip relative to white, without the black ring that resampling leaves around a sun."""
    top = max(strip.start - _RING_REACH, 0)
    around = rgb[top : strip.stop + _RING_REACH]
    if float(around.max()) < _BLINDING * white:
        return _relative_to_white(rgb[strip], white)
    relative = _relative_to_white(around, white)
    columns = np.flatnonzero((relative.max(axis=0) > _BLINDING / 2).any(axis=1))
    near = relative[:, max(columns[0] - 2 * _RING_REACH, 0) : columns[-1] + 2 * _RING_REACH]
    closed = cv2.morphologyEx(near, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # One blinding pixel alone is a hot pixel, not a sun.
    blinding = (near > _BLINDING).astype(np.uint8)
    area = (2 * _RING_REACH + 1,) * 2
    dazzled = cv2.boxFilter(blinding, -1, area, normalize=False, borderType=cv2.BORDER_CONSTANT) > 1
    np.copyto(near, closed, where=dazzled & (near < 0.01 * closed))
    return relative[strip.start - top : strip.stop - top]
