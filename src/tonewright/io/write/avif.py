"""AVIF files."""

import struct
from collections.abc import Sequence
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np

from tonewright.arrays import Pixels
from tonewright.image.rows import Image, cropped, whole
from tonewright.image.strips import split, thread_count
from tonewright.io.containers import FileBytes
from tonewright.io.containers.boxes import Container
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.integrity import Contents
from tonewright.io.write.pixels import as_pillow

# libaom's default of 6 takes six times as long, for 1 to 15 % fewer bytes.
_SPEED = 9
# libaom holds about 30 bytes a pixel, so a larger picture is coded as a grid of bands.
# Smaller ones are not, since some browsers cannot show a grid.
_LARGEST_SINGLE, _BAND_PIXELS, _BAND_STEP = 64_000_000, 8_000_000, 64
_ALPHA = b"auxC", bytes(4) + b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    """With no profile given, the file is tagged as sRGB by CICP."""
    profile = None if metadata.gamut == "srgb" else icc.profile(metadata.gamut)
    # AVIF keeps orientation elsewhere, and Pillow encodes the whole block anew to remove it.
    tags = exif.block(metadata.exif, pixels.shape, orientation=False)
    packet = xmp.serialise(metadata.xmp)
    if len(pixels) * pixels.shape[1] <= _LARGEST_SINGLE:
        _encode(file, whole(pixels), quality=quality, icc_profile=profile, exif=tags, xmp=packet)
        return
    items = _ItemTable()
    colour, *alpha = _add_grids(items, pixels, quality, profile)
    for number in alpha:
        items.refer(b"auxl", number, [colour])
    items.refer(b"cdsc", items.add(b"Exif", bytes(4) + tags), [colour])
    if packet:
        items.refer(b"cdsc", items.add(b"mime", packet), [colour])
    items.write(file, primary=colour)


def _encode(file: BinaryIO, pixels: Pixels, **options: Any) -> None:
    grey = pixels.shape[2] == 1
    # libavif converts three channels by a shortcut that leaves a green cast. It omits opaque alpha.
    as_pillow(pixels).convert("L" if grey else "RGBA").save(
        file,
        "AVIF",
        subsampling="4:0:0" if grey else "4:4:4",
        speed=_SPEED,
        # One thread gives other bytes than several.
        max_threads=min(max(thread_count(), 2), 64),
        **options,
    )


def _add_grids(
    items: "_ItemTable", pixels: Image, quality: int, profile: bytes | None
) -> list[int]:
    """Add the picture's bands and their grid, and likewise its alpha. Gives the grids' numbers."""
    height, width, channels = pixels.shape
    rows = max(1, _BAND_PIXELS // width // _BAND_STEP) * _BAND_STEP
    parts = [(slice(0, 3), profile), (slice(3, 4), None)][: 1 + (channels == 4)]
    cells: list[list[int]] = [[] for _ in parts]
    properties: list[list[tuple[bytes, bytes]]] = [[] for _ in parts]
    for strip in split(height, rows):
        band = whole(cropped(pixels, (strip, slice(None))))
        band = np.pad(band, [(0, rows - len(band)), (0, 0), (0, 0)], "edge")
        for index, (planes, its_profile) in enumerate(parts):
            _encode(coded := BytesIO(), band[..., planes], quality=quality, icc_profile=its_profile)
            single = Container(coded.getvalue())
            found = single.primary.properties
            properties[index] = [*_without(found, b"colr"), _ALPHA] if index else found
            data = single.content(single.primary)
            cells[index].append(items.add(b"av01", data, properties[index]))
    layout = struct.pack(">4B2H", 0, 0, len(cells[0]) - 1, 0, width, height)
    size = b"ispe", struct.pack(">4x2I", width, height)
    grids = [
        items.add(b"grid", layout, [size, *_without(each, b"ispe", b"av1C")]) for each in properties
    ]
    for grid, its_cells in zip(grids, cells, strict=True):
        items.refer(b"dimg", grid, its_cells)
    return grids


def _without(properties: list[tuple[bytes, bytes]], *kinds: bytes) -> list[tuple[bytes, bytes]]:
    return [each for each in properties if each[0] not in kinds]


class _ItemTable:
    """The items of a HEIF file (ISO 23008-12), numbered from 1. No binding writes a grid."""

    def __init__(self) -> None:
        self._data: list[bytes] = []
        self._properties: dict[bytes, int] = {}
        self._entries = self._associations = self._references = b""
        self._described = 0

    def add(self, kind: bytes, data: bytes, properties: Sequence[tuple[bytes, bytes]] = ()) -> int:
        self._data.append(data)
        number, is_hidden = len(self._data), kind == b"av01"
        names = b"\0application/rdf+xml\0" if kind == b"mime" else b"\0"
        self._entries += _box(b"infe", struct.pack(">B2xBH2x", 2, is_hidden, number), kind, names)
        if properties:
            self._described += 1
            self._associations += struct.pack(">HB", number, len(properties))
        for name, body in properties:
            index = self._properties.setdefault(_box(name, body), len(self._properties) + 1)
            # The high bit marks a property that a reader must understand.
            self._associations += bytes([index | 0x80 * (name == b"av1C")])
        return number

    def refer(self, kind: bytes, source: int, targets: list[int]) -> None:
        numbers = struct.pack(f">{2 + len(targets)}H", source, len(targets), *targets)
        self._references += _box(kind, numbers)

    def write(self, file: BinaryIO, primary: int) -> None:
        header = self._header(primary, len(self._header(primary, 0)) + 8)
        length = 8 + sum(map(len, self._data))
        file.writelines([header, struct.pack(">I4s", length, b"mdat"), *self._data])

    def _header(self, primary: int, position: int) -> bytes:
        count, version = len(self._data).to_bytes(2), bytes(4)
        places = b""
        for number, data in enumerate(self._data, 1):
            places += struct.pack(">H2xH2I", number, 1, position, len(data))
            position += len(data)
        associations = _box(b"ipma", version, self._described.to_bytes(4), self._associations)
        return _box(b"ftyp", b"avif", version, b"avifmif1miaf") + _box(
            b"meta",
            version,
            _box(b"hdlr", bytes(8), b"pict", bytes(13)),
            _box(b"pitm", version, primary.to_bytes(2)),
            _box(b"iloc", version, b"\x44\0", count, places),  # offsets and lengths of 4 bytes
            _box(b"iinf", version, count, self._entries),
            _box(b"iref", version, self._references),
            _box(b"iprp", _box(b"ipco", *self._properties), associations),
        )


def _box(kind: bytes, *parts: bytes) -> bytes:
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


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
    found.record = exif.software_in(found.exif)
    return found
