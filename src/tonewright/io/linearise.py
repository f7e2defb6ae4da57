"""From stored pixels to upright, finite, premultiplied linear Rec. 709."""

from collections.abc import Callable

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats, Pixels
from tonewright.io.colorspace import transfer
from tonewright.io.colorspace.encoding import Encoding
from tonewright.io.orientation import upright
from tonewright.io.stored import Stored
from tonewright.repair import finite
from tonewright.strips import for_each_strip

# Renderers leave solid pixels a rounding error short of 1.
_OPAQUE = 0.999
# Leaves room for a matrix to add channels without overflow.
_LARGEST = FLOAT_MAX / 1e4


def changes_nothing(encoding: Encoding) -> bool:
    return encoding.transfer is transfer.linear and encoding.matrix is None


def linearise(stored: Stored) -> tuple[Floats, Floats | None]:
    """RGB, and alpha unless the image is opaque. Float pixels may be converted in place."""
    colour, alpha = upright(stored.colour, stored.orientation), _alpha(stored)
    if colour.dtype.kind == "f":
        colour = finite(colour)
        is_weighted = alpha is None or stored.premultiplied
        if changes_nothing(stored.encoding) and is_weighted and stored.gain_map is None:
            rgb = colour if colour.shape[2] == 3 else colour.repeat(3, axis=2)
            return np.ascontiguousarray(rgb), alpha

    height, width, channels = colour.shape
    reusable = colour.dtype == np.float32 and channels == 3 and colour.flags.carray
    rgb = colour if reusable else np.empty((height, width, 3), np.float32)
    decode = _decoder(stored, alpha)
    gain_map = stored.gain_map and stored.gain_map.fitted(stored.orientation, height, width)
    # Grey is grey in every gamut.
    matrix = stored.encoding.matrix if channels == 3 else None

    def convert(strip: slice) -> None:
        with np.errstate(over="ignore"):
            light = decode(colour[strip], strip)
        light = np.broadcast_to(light, rgb[strip].shape)
        if gain_map is not None:
            light = gain_map.apply(light, matrix, strip)
        elif matrix is not None:
            light = cv2.transform(np.ascontiguousarray(light), matrix)
        rgb[strip] = light if alpha is None else _weighted(light, alpha[strip], stored)

    for_each_strip(height, width, convert)
    return rgb, alpha


def _decoder(stored: Stored, alpha: Floats | None) -> Callable[[Pixels, slice], Floats]:
    """The function that gives a strip's straight, linear float32 light in the file's own gamut."""
    curve, white = stored.encoding.transfer, _white(stored)
    divisor = alpha if stored.premultiplied else None
    if stored.colour.dtype.kind == "u" and divisor is None and not stored.encoding.mixes_channels:
        table = curve(np.arange(white + 1)[:, None] / white).astype(np.float32)
        if table.shape[1] == 1:
            return lambda codes, _: table.take(codes, mode="clip")
        return lambda codes, _: table[codes.clip(0, white), np.arange(3)]

    def decode(values: Pixels, strip: slice) -> Floats:
        signal = np.divide(values, white, dtype=np.float32)
        if divisor is not None:
            signal /= _keeping_emission(divisor[strip])
        return curve(signal).clip(-_LARGEST, _LARGEST).astype(np.float32, copy=False)

    return decode


def _weighted(light: Floats, alpha: Floats, stored: Stored) -> Floats:
    return light * (_keeping_emission(alpha) if stored.premultiplied else alpha[..., None])


def _keeping_emission(alpha: Floats) -> Floats:
    """Premultiplied colour at zero alpha is emitted light, which no weight applies to."""
    return np.where(alpha > 0, alpha, 1)[..., None]


def _alpha(stored: Stored) -> Floats | None:
    if stored.alpha is None:
        return None
    alpha = upright(stored.alpha, stored.orientation)
    if alpha.dtype.kind == "f":
        alpha = np.ascontiguousarray(finite(alpha))
    else:
        alpha = np.divide(alpha, _white(stored), dtype=np.float32, order="C")
    return None if alpha.min() >= _OPAQUE else alpha.clip(0, 1, out=alpha)


def _white(stored: Stored) -> int:
    dtype = stored.colour.dtype
    return 1 if dtype.kind == "f" else 2 ** (stored.bits or 8 * dtype.itemsize) - 1
