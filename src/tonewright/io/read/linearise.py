"""From stored pixels to upright, finite, premultiplied linear Rec. 709, and their exposure."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats, Pixels
from tonewright.image.kernels.loop import as_float32
from tonewright.image.repair import finite, repaired
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, Rows, anywhere, whole, whole_pair
from tonewright.image.scene import StatedExposure
from tonewright.image.strips import for_each_strip
from tonewright.io.colorspace import Encoding, transfer
from tonewright.io.orientation import upright
from tonewright.io.read.stored import Stored

# Renderers leave solid pixels a rounding error short of 1.
_OPAQUE = 0.999
# Leaves room for a matrix to add channels without overflow.
_LARGEST = FLOAT_MAX / 1e4

Converter = Callable[[Pixels, Floats | None, slice], Floats]
"""Takes a strip's finite colour, its alpha, and its rows."""
_HALF = float(np.finfo(np.float16).max)


def _changes_nothing(encoding: Encoding) -> bool:
    return encoding.transfer is transfer.linear and encoding.matrix is None


def is_opaque(alpha: Floats) -> bool:
    """Whether all of alpha is 1, give or take a rounding error."""
    return bool(_sortable(alpha).min() >= _sortable(np.array(_OPAQUE, alpha.dtype)))


def is_unset(alpha: Image, rgb: Image) -> bool:
    """Whether alpha is zero everywhere under a lit picture, as when a program never filled it."""
    return not anywhere(alpha, lambda part: _sortable(part).max() > 0) and anywhere(rgb, np.any)


def light_bytes(stored: Stored) -> int:
    """The memory that `linearise` would fill."""
    height, width = stored.colour.shape[:2]
    itemsize = stored.colour.dtype.itemsize if _is_linear_rec709(stored) else 4
    return height * width * itemsize * (3 if stored.alpha is None else 4)


def linearise(stored: Stored) -> tuple[Floats, Floats | None]:
    """RGB, and alpha unless the image is opaque. Float pixels may be converted in place."""
    rgb, alpha = _from_bands(stored) if stored.is_banded else _in_place(stored)
    if alpha is None or is_opaque(alpha) or is_unset(alpha, rgb):
        return np.ascontiguousarray(rgb), None
    return np.ascontiguousarray(rgb), np.ascontiguousarray(alpha)


def linear_rows(stored: Stored) -> tuple[Rows, Rows | None]:
    """`linearise` for rows made on demand. They are not turned upright, and keep any alpha."""
    colour = repaired(stored.colour) if stored.colour.dtype.kind == "f" else stored.colour
    alpha = None if stored.alpha is None else _opacity(stored.alpha, _white_code(stored))
    height, width = colour.shape[:2]
    if _is_linear_rec709(stored):
        return Rows((height, width, 3), colour.dtype, lambda rows: _as_rgb(colour[rows])), alpha
    convert = _converter(stored, height, width)

    def make(rows: slice) -> Floats:
        return convert(colour[rows], None if alpha is None else alpha[rows], rows)

    return Rows((height, width, 3), np.dtype(np.float32), make), alpha


def _from_bands(stored: Stored) -> tuple[Floats, Floats | None]:
    rgb, alpha = whole_pair(*linear_rows(stored))
    turn = stored.orientation
    return upright(rgb, turn), None if alpha is None else upright(alpha, turn)


def _in_place(stored: Stored) -> tuple[Floats, Floats | None]:
    colour, alpha = upright(whole(stored.colour), stored.orientation), None
    if stored.alpha is not None:
        alpha = whole(
            _opacity(upright(whole(stored.alpha), stored.orientation), _white_code(stored))
        )
    if colour.dtype.kind == "f":
        colour = finite(colour)
    if _is_linear_rec709(stored):
        return _as_rgb(colour), alpha
    height, width, channels = colour.shape
    reusable = colour.dtype == np.float32 and channels == 3 and colour.flags.carray
    rgb = colour if reusable else np.empty((height, width, 3), np.float32)
    convert = _converter(stored, height, width)

    def fill(strip: slice) -> None:
        rgb[strip] = convert(colour[strip], None if alpha is None else alpha[strip], strip)

    for_each_strip(height, width, fill)
    return rgb, alpha


def _is_linear_rec709(stored: Stored) -> bool:
    is_weighted = stored.alpha is None or stored.premultiplied
    is_light = stored.colour.dtype.kind == "f" and _changes_nothing(stored.encoding)
    return is_light and is_weighted and stored.gain_map is None


def _as_rgb(colour: Floats) -> Floats:
    return colour if colour.shape[2] == 3 else colour.repeat(3, axis=2)


def _converter(stored: Stored, height: int, width: int) -> Converter:
    """The function that applies the curve, any gain map, the matrix and alpha to one strip."""
    gain_map = stored.gain_map and stored.gain_map.fitted(stored.orientation, height, width)
    # Grey is grey in every gamut.
    matrix = stored.encoding.matrix if stored.colour.shape[2] == 3 else None
    # A curve applies to straight colour. A matrix applies to either kind.
    is_curved = stored.encoding.transfer is not transfer.linear or gain_map is not None
    divides = stored.alpha is not None and stored.premultiplied and is_curved
    decode = _decoder(stored, divides)

    def convert(colour: Pixels, alpha: Floats | None, strip: slice) -> Floats:
        weight = None if alpha is None or stored.premultiplied else alpha[..., None]
        if alpha is not None and divides:
            # Premultiplied colour at zero alpha is emitted light, which no weight applies to.
            weight = np.where(alpha > 0, alpha, 1)[..., None]
        with np.errstate(over="ignore"):
            light = _as_rgb(decode(colour, weight if divides else None))
            if stored.encoding.system_gamma != 1:
                light = _hlg_ootf(light, matrix, stored.encoding.system_gamma)
        if gain_map is not None:
            light = gain_map.apply(light, matrix, strip)
        elif matrix is not None:
            light = cv2.transform(np.ascontiguousarray(light), matrix)
        return light if weight is None else light * weight

    return convert


def _hlg_ootf(light: Floats, matrix: Floats | None, gamma: float) -> Floats:
    """ITU-R BT.2100's HLG OOTF, which raises luminance to a power and keeps each colour."""
    weights = LUMINANCE_WEIGHTS if matrix is None else LUMINANCE_WEIGHTS @ matrix
    luminance = cv2.transform(np.ascontiguousarray(light), weights[None]).clip(0, _LARGEST)
    return (light * (luminance ** (gamma - 1))[..., None]).clip(-_LARGEST, _LARGEST)


def _decoder(stored: Stored, divides: bool) -> Callable[[Pixels, Floats | None], Floats]:
    """The function from values, and their divisor, to linear float32 light in the file's gamut."""
    curve, white = stored.encoding.transfer, _white_code(stored)
    if stored.colour.dtype.kind == "u" and not divides and not stored.encoding.mixes_channels:
        table = curve(np.arange(white + 1)[:, None] / white).astype(np.float32)
        if table.shape[1] == 1:
            return lambda codes, _: table.take(codes, mode="clip")
        return lambda codes, _: table[codes.clip(0, white), np.arange(3)]

    def decode(values: Pixels, divisor: Floats | None) -> Floats:
        signal: Floats = as_float32(values)
        if white != 1:
            signal = signal / np.float32(white)
        if divisor is not None:
            signal = signal / divisor
        return curve(signal).clip(-_LARGEST, _LARGEST).astype(np.float32, copy=False)

    return decode


def _opacity(alpha: Image, white: int) -> Rows:
    """Alpha as finite floats from 0 to 1."""
    if alpha.dtype.kind != "f":
        single = np.dtype(np.float32)
        return Rows(alpha.shape, single, lambda rows: np.divide(alpha[rows], white, dtype=single))
    values = repaired(alpha)
    low, high = _sortable(np.array([0, 1], alpha.dtype))
    return Rows(
        alpha.shape,
        alpha.dtype,
        lambda rows: _sortable(values[rows]).clip(low, high).view(alpha.dtype),
    )


def _sortable(values: Floats) -> Pixels:
    """Halves as their bits, which NumPy compares far faster. Only negatives change order."""
    return values.view(np.int16) if values.dtype == np.float16 else values


def _white_code(stored: Stored) -> int:
    dtype = stored.colour.dtype
    return 1 if dtype.kind == "f" else 2 ** (stored.bits or 8 * dtype.itemsize) - 1


def with_exposure(stored: Stored, *, streamed: bool) -> Stored:
    """Fill in the stated exposure, and keep a gain map only if it leads to the HDR picture."""
    if stored.gain_map is None:
        return replace(stored, exposure=stored.exposure or _of_encoding(stored))
    base = replace(stored, gain_map=None)
    hdr, ordinary = (base, stored) if stored.gain_map.formula.base_is_hdr else (stored, base)
    rendition = _rendition(ordinary, streamed=streamed)
    return replace(hdr, exposure=StatedExposure("finished", rendition=rendition))


def _of_encoding(stored: Stored) -> StatedExposure | None:
    encoding = stored.encoding
    if encoding.is_hdr_signal:
        return StatedExposure("display")
    is_for_display = encoding.transfer is not transfer.linear and not encoding.is_log
    return (
        StatedExposure("finished") if is_for_display and stored.colour.dtype.kind == "u" else None
    )


def _rendition(ordinary: Stored, *, streamed: bool) -> Image:
    """A gain-map photograph's ordinary picture, linear and upright."""
    rows, _ = linear_rows(_turned_upright(ordinary))
    if streamed:
        return rows
    return whole(Rows(rows.shape, np.dtype(np.float16), lambda at: rows[at].clip(-_HALF, _HALF)))


def _turned_upright(stored: Stored) -> Stored:
    turn, gain_map = stored.orientation, stored.gain_map
    return replace(
        stored,
        colour=upright(whole(stored.colour), turn),
        alpha=None if stored.alpha is None else upright(whole(stored.alpha), turn),
        gain_map=gain_map and replace(gain_map, codes=upright(gain_map.codes, turn)),
        orientation=1,
    )
