"""OpenEXR."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Floats
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.encoding import LINEAR, Encoding, from_interop_id
from tonewright.io.formats.exr_layers import Layer, choose, layers_of
from tonewright.io.formats.exr_tags import exif_of
from tonewright.io.formats.openimageio import checked, opened
from tonewright.io.formats.stderr import intercepted
from tonewright.io.linearise import changes_nothing
from tonewright.io.refusals import UnknownColorspace, Unreadable, check_size
from tonewright.io.stored import Request, Stored

# The tallest block that any compression uses.
_BAND_ROWS = 256
_HEADER_BYTES = 1 << 18
_WINDOW = re.compile(rb"(?:data|display)Window\0box2i\0\x10\0\0\0(.{16})", re.S)
_CHROMA_CHANNEL = re.compile(rb"BY\0.{8}\x02\0\0\0\x02\0\0\0", re.S)
_NO_COLOUR_SPACE = ("", "unknown", "data")


def read(path: Path, request: Request) -> Stored:
    with _opened(path) as source:
        count = source.spec().get_int_attribute("oiio:subimages", 1)
        parts = [source.spec(part) for part in range(count)]
        layers = layers_of(parts)
        flat = [layer for layer in layers if not parts[layer.part].deep]
        layer = choose(flat if flat and request.layer is None else layers, request.layer)
        spec = parts[layer.part]
        if spec.deep:
            raise Unreadable("deep EXR is not supported; flatten it first")
        check_size(spec.width, spec.height)
        check_size(spec.full_width, spec.full_height)
        encoding = request.encoding or _encoding(spec) or _encoding(parts[0]) or LINEAR
        colour, alpha = _display_window(source, layer, keep_half=changes_nothing(encoding))
        return Stored(
            colour,
            alpha,
            encoding,
            premultiplied=True,
            orientation=spec.get_int_attribute("Orientation", 1),
            exif=exif_of(spec) or exif_of(parts[0]),
            xmp=spec.get_string_attribute("xmp").encode(errors="surrogateescape"),
            panorama=spec.get_string_attribute("textureformat") == "LatLong Environment",
        )


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    # OpenEXR sizes its tables by the windows as it opens the file.
    for window in _WINDOW.findall(header):
        left, top, right, bottom = struct.unpack("<4i", window)
        check_size(right - left + 1, bottom - top + 1)
    if _CHROMA_CHANNEL.search(header):
        # Only the older reader decodes luminance/chroma, and it prints its errors.
        with intercepted(rb".*\(EXR_ERR_.*\n"), opened(path, "openexr", older_exr=True) as source:
            yield source
    else:
        with opened(path, "openexr") as source:
            yield source


def _encoding(spec: oiio.ImageSpec) -> Encoding | None:
    interop_id = spec.get_string_attribute("colorInteropID")
    if named := from_interop_id(interop_id):
        return named
    chromaticities = spec.getattribute("chromaticities")
    if isinstance(chromaticities, tuple) and len(chromaticities) == 8:
        return Encoding(transfer.linear, primaries.to_rec709(chromaticities))
    if spec.get_int_attribute("acesImageContainerFlag"):
        return Encoding(transfer.linear, primaries.to_rec709(primaries.AP0))
    if interop_id not in _NO_COLOUR_SPACE:
        raise UnknownColorspace(f"its colorInteropID {interop_id!r} is not supported")
    return None


def _display_window(
    source: oiio.ImageInput, layer: Layer, *, keep_half: bool
) -> tuple[Floats, Floats | None]:
    """The layer's colour and alpha. Data outside the window is cut; the rest of it stays zero."""
    spec = source.spec(layer.part)
    indices = [*layer.colour, layer.channels.get("a")]
    used = [index for index in indices if index is not None]
    is_half = all(spec.channelformat(index) == oiio.HALF for index in used)
    dtype = np.float16 if is_half and keep_half else np.float32
    shape = (spec.full_height, spec.full_width)
    colour = np.zeros((*shape, len(layer.colour)), dtype)
    alpha = None if indices[-1] is None else np.zeros(shape, dtype)
    planes = [*np.moveaxis(colour, 2, 0), alpha]

    channels = range(min(used), max(used) + 1)
    columns, data_columns = _overlap(spec.x - spec.full_x, spec.width, spec.full_width)
    for top, band in _bands(source, layer.part, channels, is_half):
        rows, band_rows = _overlap(spec.y + top - spec.full_y, len(band), spec.full_height)
        for plane, index in zip(planes, indices, strict=True):
            if plane is not None and index is not None:
                plane[rows, columns] = band[band_rows, data_columns, index - channels.start]
    return colour, alpha


def _bands(
    source: oiio.ImageInput, part: int, channels: range, is_half: bool
) -> Iterator[tuple[int, Floats]]:
    """Each band's first row, counted from the top of the data, and its pixels."""
    spec, kind = source.spec(part), oiio.HALF if is_half else oiio.FLOAT
    step = spec.tile_height * -(-_BAND_ROWS // spec.tile_height) if spec.tile_width else _BAND_ROWS
    first, stop, right = channels.start, channels.stop, spec.x + spec.width
    for top in range(0, spec.height, step):
        begin, end = spec.y + top, spec.y + min(top + step, spec.height)
        if spec.tile_width:
            band = source.read_tiles(part, 0, spec.x, right, begin, end, 0, 1, first, stop, kind)
        else:
            band = source.read_scanlines(part, 0, begin, end, 0, first, stop, kind)
        yield top, checked(source, band).reshape(-1, spec.width, len(channels))


def _overlap(start: int, length: int, window: int) -> tuple[slice, slice]:
    """Where a run that begins at `start` meets the window: in the window, and in the run."""
    first, last = max(start, 0), min(start + length, window)
    if last <= first:
        return slice(0), slice(0)
    return slice(first, last), slice(first - start, last - start)
