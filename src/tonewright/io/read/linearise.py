"""From stored pixels to a scene: upright, square, finite, premultiplied linear Rec. 709."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.image.kernels.loop import as_float32
from tonewright.image.panorama import looks_like_panorama
from tonewright.image.repair import finite, repaired
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, Rows, anywhere, whole, whole_pair
from tonewright.image.scene import AnyScene, Scene, StatedExposure, StreamedScene
from tonewright.image.strips import for_each_strip
from tonewright.io.colorspace import transfer
from tonewright.io.metadata.exif import is_upright, upright
from tonewright.io.metadata.xmp import is_full_panorama
from tonewright.io.read import Request, Stored
from tonewright.io.refusals import check_size

# Renderers leave solid pixels a rounding error short of 1.
_OPAQUE = 0.999
# Leaves room for a matrix to add channels without overflow.
_LARGEST = FLOAT_MAX / 1e4
_LARGEST_HALF = float(np.finfo(np.float16).max)
# The light of code 1 in an 8-bit sRGB picture.
_DARKEST_CODE = 1 / 255 / 12.92
# Renderers record the rounding of their frame's size as a pixel aspect within this of 1.
_SQUARE = 0.005
# A larger aspect is damage, and would only exhaust memory.
_WIDEST = 8


def to_scene(stored: Stored, request: Request) -> AnyScene:
    """The stored pixels as light: held whole, or streamed if they are over the request's size."""
    aspect, limit = stored.pixel_aspect, request.stream_above
    if abs(aspect - 1) >= _SQUARE and 1 / _WIDEST <= aspect <= _WIDEST:
        stored = stored.with_pixels(lambda image: _with_square_pixels(image, aspect))
    if not is_upright(stored.orientation):
        # The rows of a turned picture do not come in the file's order.
        stored, limit = _turned_upright(stored), None
    stored, streamed = _held_or_streamed(stored, limit)
    stored = _with_exposure(stored, streamed=streamed)
    rgb, alpha = _linear_rows(stored) if streamed else linearise(stored)
    if alpha is not None and _is_needless(alpha, rgb):
        alpha = None

    blocks = {"exif": stored.exif, "xmp": stored.xmp, "iptc": stored.iptc, "raw": stored.shot}
    found = blocks | {"notices": tuple(request.notices)}
    metadata: dict[str, object] = {name: each for name, each in found.items() if each}
    panorama, exposure = stored.panorama or is_full_panorama(stored.xmp) or None, stored.exposure
    # A panorama is more often a photographed environment that went through a renderer's program.
    if stored.render_hint == "header" and (panorama or looks_like_panorama(rgb)):
        exposure = None
    elif stored.render_hint == "possible" and exposure is None and not panorama:
        metadata["maybe_render"] = True
    is_picture = exposure is not None and exposure.kind == "finished"
    step = _DARKEST_CODE if is_picture and stored.colour.dtype == np.uint8 else 0.0
    kind: Callable[..., AnyScene] = StreamedScene if streamed else Scene
    return kind(rgb, alpha, metadata, panorama, exposure, code_step=step)


def is_opaque(alpha: Array) -> bool:
    """Whether all of alpha is 1, give or take a rounding error."""
    return bool(_sortable(alpha).min() >= _sortable(np.array(_OPAQUE, alpha.dtype)))


def linearise(stored: Stored) -> tuple[Array, Array | None]:
    """The light and any alpha, as arrays. Pixels that are float32 RGB are converted in place."""
    if isinstance(colour := stored.colour, Rows):
        return whole_pair(*_linear_rows(stored))
    # Bad values are mended first, while their neighbours are still unconverted.
    colour = finite(colour) if colour.dtype.kind == "f" else colour
    light, alpha = _linear_rows(replace(stored, colour=colour))
    is_reusable = (colour.shape, colour.dtype) == (light.shape, light.dtype) and colour.flags.carray
    rgb = colour if is_reusable else np.empty(light.shape, light.dtype)
    if not (is_reusable and _is_linear_rec709(stored)):
        for_each_strip(len(rgb), rgb.shape[1], lambda rows: np.copyto(rgb[rows], light[rows]))
    return whole_pair(rgb, alpha)


def _with_square_pixels(image: Image, aspect: float) -> Rows:
    """Stretch one side until pixels are square. `aspect` is a pixel's width over its height."""
    old_height, old_width = image.shape[:2]
    height, width = round(old_height * max(1 / aspect, 1)), round(old_width * max(aspect, 1))
    check_size(width, height)
    source = repaired(image)

    def make(rows: slice) -> Array:
        centres = (np.arange(rows.start, rows.stop) + 0.5) * (old_height / height) - 0.5
        centres = centres.clip(0, old_height - 1)
        top = int(centres[0])
        band = source[top : int(centres[-1]) + 2].astype(np.float32)
        above = centres.astype(int) - top
        share = (centres % 1).astype(np.float32).reshape(-1, *[1] * (band.ndim - 1))
        with np.errstate(over="ignore"):
            mixed = band[above] * (1 - share) + band[np.minimum(above + 1, len(band) - 1)] * share
        # Linear, since any sharper filter rings beside a lamp.
        mixed = cv2.resize(mixed, (width, len(mixed)), interpolation=cv2.INTER_LINEAR)
        return mixed.reshape(len(mixed), width, *image.shape[2:]).astype(image.dtype, copy=False)

    return Rows((height, width, *image.shape[2:]), image.dtype, make)


def _turned_upright(stored: Stored) -> Stored:
    turn, gain_map = stored.orientation, stored.gain_map
    colour, alpha = whole_pair(stored.colour, stored.alpha)
    gain_map = gain_map and replace(gain_map, codes=upright(gain_map.codes, turn))
    stored = replace(stored, colour=colour, alpha=alpha, gain_map=gain_map, orientation=1)
    return stored.with_pixels(lambda image: upright(whole(image), turn))


def _held_or_streamed(stored: Stored, limit: int | None) -> tuple[Stored, bool]:
    """Whether the light is too large to hold. If so, the stored pixels are held if they fit."""
    own_bytes = stored.colour.nbytes + (0 if stored.alpha is None else stored.alpha.nbytes)
    height, width = stored.colour.shape[:2]
    itemsize = stored.colour.dtype.itemsize if _is_linear_rec709(stored) else 4
    light_bytes = height * width * itemsize * (3 if stored.alpha is None else 4)
    # Halves in another colour space would become floats, and are cheap to convert in each pass.
    grows = stored.colour.dtype == np.float16 and light_bytes > own_bytes
    if limit is None or light_bytes <= (limit / 3 if grows else limit):
        return stored, False
    if own_bytes > limit:
        return stored, True
    colour, alpha = whole_pair(stored.colour, stored.alpha)
    return replace(stored, colour=colour, alpha=alpha), True


def _with_exposure(stored: Stored, *, streamed: bool) -> Stored:
    """Fill in the stated exposure, and keep a gain map only if it leads to the HDR picture."""
    encoding = stored.encoding
    if stored.gain_map is not None:
        base = replace(stored, gain_map=None)
        hdr, ordinary = (base, stored) if stored.gain_map.formula.base_is_hdr else (stored, base)
        rows, _ = _linear_rows(ordinary)
        halves = Rows(
            rows.shape,
            np.dtype(np.float16),
            lambda at: rows[at].clip(-_LARGEST_HALF, _LARGEST_HALF),
        )
        rendition = rows if streamed else whole(halves)
        return replace(hdr, exposure=StatedExposure("finished", rendition=rendition))
    if encoding.is_hdr_signal:
        return replace(stored, exposure=stored.exposure or StatedExposure("display"))
    is_for_display = encoding.transfer is not transfer.linear and not encoding.is_log
    if is_for_display and stored.colour.dtype.kind == "u":
        return replace(stored, exposure=stored.exposure or StatedExposure("finished"))
    return stored


def _is_needless(alpha: Image, rgb: Image) -> bool:
    """Whether alpha is held and opaque, or was never filled: zero under a lit picture."""
    if not isinstance(alpha, Rows) and is_opaque(alpha):
        return True
    return not anywhere(alpha, lambda part: _sortable(part).max() > 0) and anywhere(rgb, np.any)


def _is_linear_rec709(stored: Stored) -> bool:
    is_linear = stored.colour.dtype.kind == "f" and stored.encoding.transfer is transfer.linear
    is_weighted = stored.alpha is None or stored.premultiplied
    return is_linear and is_weighted and stored.encoding.matrix is None and stored.gain_map is None


def _linear_rows(stored: Stored) -> tuple[Rows, Rows | None]:
    """Light and alpha made on demand, by applying the curve, any gain map, the matrix and alpha."""
    is_float, encoding = stored.colour.dtype.kind == "f", stored.encoding
    white = 1 if is_float else 2 ** (stored.bits or 8 * stored.colour.dtype.itemsize) - 1
    colour = repaired(stored.colour) if is_float else stored.colour
    alpha = None if stored.alpha is None else _opacity(stored.alpha, white)
    height, width, channels = colour.shape
    if _is_linear_rec709(stored):
        return Rows((height, width, 3), colour.dtype, lambda rows: _as_rgb(colour[rows])), alpha
    gain_map = stored.gain_map and stored.gain_map.fitted(height, width)
    # Grey is grey in every gamut.
    matrix = encoding.matrix if channels == 3 else None
    # A curve applies to straight colour. A matrix applies to either kind.
    is_curved = encoding.transfer is not transfer.linear or gain_map is not None
    divides = alpha is not None and stored.premultiplied and is_curved
    is_tabulated = not (is_float or divides or encoding.mixes_channels)
    look_up = _code_table(encoding.transfer, white) if is_tabulated else None

    def decode(values: Array, divisor: Array | None) -> Array:
        signal = as_float32(values) if white == 1 else as_float32(values) / np.float32(white)
        light = encoding.transfer(signal if divisor is None else signal / divisor)
        return light.clip(-_LARGEST, _LARGEST).astype(np.float32, copy=False)

    def make(rows: slice) -> Array:
        weight = None if alpha is None or stored.premultiplied else alpha[rows][..., None]
        if alpha is not None and divides:
            # Premultiplied colour at zero alpha is emitted light, which no weight applies to.
            weight = np.where((opacity := alpha[rows]) > 0, opacity, 1)[..., None]
        with np.errstate(over="ignore"):
            values, divisor = colour[rows], weight if divides else None
            light = _as_rgb(look_up(values) if look_up else decode(values, divisor))
            if encoding.system_gamma != 1:
                light = _hlg_ootf(light, matrix, encoding.system_gamma)
        if gain_map is not None:
            light = gain_map.apply(light, matrix, rows)
        elif matrix is not None:
            light = cv2.transform(np.ascontiguousarray(light), matrix)
        return light if weight is None else light * weight

    return Rows((height, width, 3), np.dtype(np.float32), make), alpha


def _code_table(curve: transfer.Transfer, white: int) -> Callable[[Array], Array]:
    """The curve for integer codes from 0 to `white`, worked out once for each."""
    table = curve(np.arange(white + 1)[:, None] / white).astype(np.float32)
    if table.shape[1] == 1:
        return lambda codes: table.take(codes, mode="clip")
    return lambda codes: table[codes.clip(0, white), np.arange(3)]


def _as_rgb(colour: Array) -> Array:
    return colour if colour.shape[2] == 3 else colour.repeat(3, axis=2)


def _hlg_ootf(light: Array, matrix: Array | None, gamma: float) -> Array:
    """ITU-R BT.2100's HLG OOTF, which raises luminance to a power and keeps each colour."""
    weights = LUMINANCE_WEIGHTS if matrix is None else LUMINANCE_WEIGHTS @ matrix
    luminance = cv2.transform(np.ascontiguousarray(light), weights[None]).clip(0, _LARGEST)
    return (light * (luminance ** (gamma - 1))[..., None]).clip(-_LARGEST, _LARGEST)


def _opacity(alpha: Image, white: int) -> Rows:
    """Alpha as finite floats from 0 to 1."""
    if alpha.dtype.kind != "f":
        single = np.dtype(np.float32)
        return Rows(alpha.shape, single, lambda rows: np.divide(alpha[rows], white, dtype=single))
    values = repaired(alpha)
    low, high = _sortable(np.array([0, 1], alpha.dtype))
    return replace(values, make=lambda at: _sortable(values[at]).clip(low, high).view(alpha.dtype))


def _sortable(values: Array) -> Array:
    """Halves as their bits, which NumPy compares far faster. Only negatives change order."""
    return values.view(np.int16) if values.dtype == np.float16 else values
