"""AVIF files. libavif codes the pixels; its bindings write no grid, or copy the picture more."""

import struct
from io import BytesIO
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rows import Image, Rows, whole
from tonewright.image.strips import split, thread_count
from tonewright.io.containers import FileBytes
from tonewright.io.containers.boxes import Container, ItemTable
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.record import Contents

# libaom's default of 6 takes six times as long, for 1 to 15 % fewer bytes.
_SPEED = 9
# Coding takes about 30 bytes a pixel, so a larger picture is coded as a grid of bands.
# Smaller ones are not, since Firefox cannot show a grid.
_LARGEST_SINGLE, _BAND_PIXELS, _BAND_STEP = 64_000_000, 8_000_000, 64
# Codes of ITU-T H.273, for the primaries, the curve and the matrix.
_REC709, _SRGB_CURVE, _REC601, _UNSPECIFIED = 1, 13, 6, 2
_ALPHA = b"auxC", bytes(4) + b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"

Properties = list[tuple[bytes, bytes]]


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    """sRGB is tagged by its codes, and Display P3 by a profile."""
    height, width, channels = pixels.shape
    rows = max(1, _BAND_PIXELS // width // _BAND_STEP) * _BAND_STEP
    rows = height if height * width <= _LARGEST_SINGLE else rows
    items = ItemTable()
    # The tags come first, so that a file which is cut short has lost some of its picture.
    tags = [items.add(b"Exif", bytes(4) + exif.block(metadata.exif, pixels.shape))]
    if packet := xmp.serialise(metadata.xmp):
        tags.append(items.add(b"mime", packet))
    # The colour's bands, and then the alpha's.
    cells: list[list[int]] = [[], []] if channels == 4 else [[]]
    properties: list[Properties] = [[], []]
    for strip in split(height, rows):
        band = _band(pixels, strip, rows)
        layers = [(band, channels == 1, metadata.gamut)]
        if channels == 4:
            layers.append((cv2.cvtColor(band[..., 3], cv2.COLOR_GRAY2RGBA), True, "alpha"))
            band[..., 3] = 255
        for index, layer in enumerate(layers):
            data, properties[index] = _encode(quality, *layer)
            cells[index].append(items.add(b"av01", data, properties[index]))

    def joined(numbers: list[int], shared: Properties) -> int:
        if len(numbers) == 1:
            return numbers[0]
        layout = struct.pack(">4B2H", 0, 0, len(numbers) - 1, 0, width, height)
        size = b"ispe", struct.pack(">4x2I", width, height)
        kept = (each for each in shared if each[0] not in (b"ispe", b"av1C"))
        items.refer(b"dimg", grid := items.add(b"grid", layout, [size, *kept]), numbers)
        return grid

    colour, *alpha = map(joined, cells, properties)
    for number in alpha:
        items.refer(b"auxl", number, [colour])
    for number in tags:
        items.refer(b"cdsc", number, [colour])
    items.write(built := BytesIO(), primary=colour)
    # The table hides every coded picture, as a grid's cells must be. The primary item must show.
    built.getbuffer()[Container(FileBytes(built)).primary.flags_at] = 0
    file.write(built.getbuffer())


def _band(pixels: Image, strip: slice, rows: int) -> Array:
    """A copy of the strip as RGBA, with its last row repeated up to so many `rows`.

    From three channels libavif leaves a green cast, and for one imagecodecs ignores the quality.
    """
    width, channels = pixels.shape[1:]
    conversion = {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_RGB2RGBA}.get(channels)

    def make(part: slice) -> Array:
        taken = pixels[strip.start + part.start : strip.start + part.stop]
        return taken if conversion is None else cv2.cvtColor(taken, conversion)

    band = whole(Rows((strip.stop - strip.start, width, 4), pixels.dtype, make))
    missing = rows - len(band)
    return np.pad(band, [(0, missing), (0, 0), (0, 0)], "edge") if missing else band


def _encode(quality: int, opaque: Array, is_grey: bool, gamut: str) -> tuple[bytes, Properties]:
    """Code one item, of colour in a gamut or of "alpha". Gives its data and its properties."""
    coded = imagecodecs.avif_encode(
        opaque,
        # At 100, imagecodecs codes three channels whatever it is asked for.
        min(quality, 99) if is_grey else quality,
        speed=_SPEED,
        pixelformat="yuv400" if is_grey else "yuv444",
        primaries=_REC709 if gamut == "srgb" else _UNSPECIFIED,
        transfer=_SRGB_CURVE if gamut == "srgb" else _UNSPECIFIED,
        matrix=_REC601,
        # One thread gives other bytes than several.
        numthreads=max(thread_count(), 2),
    )
    single = Container(bytes(coded))
    properties = single.primary.properties
    if gamut == "alpha":
        properties = [*(each for each in properties if each[0] != b"colr"), _ALPHA]
    elif gamut != "srgb":
        properties.append((b"colr", b"prof" + icc.profile(gamut)))
    return single.content(single.primary), properties


def contents(file: BinaryIO) -> Contents:
    """The picture is every item but EXIF and XMP, and the properties that say how to show them."""
    container = Container(FileBytes(file))
    found = Contents(layout=container.property_box.rest())
    for _, item in sorted(container.items.items()):
        if item.kind == b"Exif":
            block = container.content(item)
            found.exif = exif.parse(block[4 + int.from_bytes(block[:4]) :])
        elif item.kind == b"mime":
            found.xmp.append(container.content(item))
        else:
            found.picture += sorted((extent.start, extent.stop) for extent in item.extents)
    return found
