"""JPEG files, and Ultra HDR ones, where a gain map follows as a second JPEG."""

import hashlib
import struct
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING, BinaryIO
from xml.etree.ElementTree import Element, SubElement

from PIL import Image as Pillow
from PIL import JpegImagePlugin

from tonewright.image.rows import Image
from tonewright.image.strips import in_order, split
from tonewright.io.containers import FileBytes
from tonewright.io.containers import jpeg as markers
from tonewright.io.containers.jpeg import APP1, APP2, EXTENDED_XMP, INDEX, START, XMP
from tonewright.io.metadata import exif, ifd, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.pixels import KEEPS_DITHER_FROM, as_pillow
from tonewright.io.write.record import Contents, outside

if TYPE_CHECKING:
    from tonewright.io.write.highlights import Gains

_JFIF = 0xE0
# Picture info, Photoshop's IPTC block, and a comment.
_REMARKS = (0xEC, 0xED, 0xFE)
# A segment's 65533 bytes, less room for its name and for a pointer to extended XMP.
_EXIF_ROOM, _XMP_ROOM = 65_527, 65_000
_TABLES, _FRAME = 0xDB, 0xC0
_RESTART, _RESTART_INTERVAL, _END = 0xD0, 0xDD, 0xD9
# At JPEG's greatest width, these rows just fit the longest restart interval.
_BAND_ROWS = 64
# Below this quality, a small file matters more than sharp colour edges.
_FULL_CHROMA_FROM = 90
# The standard tables erase the dither, and skies band again. These steps keep each block's mean
# and the four frequencies, by row and column, where the pattern of `quantise` lies.
_DITHER_STEPS = {(0, 0): 1, (6, 3): 2, (6, 4): 2, (7, 3): 2, (7, 4): 2}
_MAP_QUALITY = 90
# The segment's name, then the lowest version that can read it and the writer's.
_ISO = markers.ISO_GAIN_MAP + bytes(4)
_IN_BASE_COLOUR_SPACE = 0x40
_DENOMINATOR = 1_000_000
_PRIMARY_PICTURE = 0x030000


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    file.write(_header(pixels.shape, metadata))
    compress(pixels, quality, file.write)


def compress(pixels: Image, quality: int, put: Callable[[bytes], object]) -> None:
    """Encode bands on all cores, and give them to `put`, joined by restart markers.

    The pieces make up a file from its tables to its end.
    """
    height, width, channels = pixels.shape
    subsampled = channels > 1 and quality < _FULL_CHROMA_FROM
    tables = _tables(quality)

    def encode(rows: slice) -> bytes:
        # Pillow lets other threads run only while it writes to a real file.
        with tempfile.TemporaryFile() as encoded:
            as_pillow(pixels[rows]).save(
                encoded, "JPEG", qtables=tables, subsampling="4:2:0" if subsampled else "4:4:4"
            )
            encoded.seek(0)
            band = encoded.read()
        segments = list(markers.header_segments(band))
        starts, scan = {each.marker: each.start for each in reversed(segments)}, segments[-1].end
        if rows.start:
            coded = band[scan + 2 + int.from_bytes(band[scan + 2 : scan + 4]) : -2]
            return bytes([0xFF, _RESTART + (rows.start // _BAND_ROWS - 1) % 8]) + coded
        head = bytearray(band[:scan])
        struct.pack_into(">H", head, starts[_FRAME] + 5, height)
        unit = 16 if subsampled else 8
        interval = -(-width // unit) * _BAND_ROWS // unit
        restarts = struct.pack(">BBHH", 0xFF, _RESTART_INTERVAL, 4, interval)
        return bytes(head[starts[_TABLES] :]) + restarts + band[scan:-2]

    in_order(split(height, _BAND_ROWS), encode, put)
    put(bytes([0xFF, _END]))


@cache
def _tables(quality: int) -> list[list[int]]:
    """libjpeg's quantisation tables for luma and chroma, finer where they must keep the dither."""
    sample = BytesIO()
    Pillow.new("RGB", (1, 1)).save(sample, "JPEG", quality=quality)
    sample.seek(0)
    tables = [list(each) for each in JpegImagePlugin.JpegImageFile(sample).quantization.values()]
    if quality >= KEEPS_DITHER_FROM:
        for table in tables:
            for (row, column), step in _DITHER_STEPS.items():
                table[8 * row + column] = min(table[8 * row + column], step)
    return tables


def _header(shape: tuple[int, ...], metadata: Metadata) -> bytes:
    """The start of a file, up to where `compress` goes on."""
    profile = markers.ICC + b"\x01\x01" + icc.profile(metadata.gamut, grey=shape[2] == 1)
    return b"".join([
        START,
        _segment(APP1, exif.PREFIX + exif.block(metadata.exif, shape, _EXIF_ROOM)),
        *_xmp_segments(metadata.xmp),
        _segment(APP2, profile),
        *metadata.remarks,
    ])  # fmt: skip


def _segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _xmp_segments(packet: xmp.Packet) -> Iterator[bytes]:
    """The packet's segment. Properties that do not fit follow as extended XMP (XMP part 3)."""
    whole = xmp.serialise(packet)
    if len(whole) <= _XMP_ROOM:
        yield from [_segment(APP1, XMP + whole)] if whole else []
        return
    first, rest = [], []
    room = _XMP_ROOM
    for each in packet.properties:
        size = len(xmp.serialise(packet.holding([each]), wrapped=False))
        if size <= room:
            first.append(each)
            room -= size
        else:
            rest.append(each)
    extension = xmp.serialise(packet.holding(rest), wrapped=False)
    name = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()
    first.append(xmp.simple(xmp.NOTE, "HasExtendedXMP", name))
    yield _segment(APP1, XMP + xmp.serialise(packet.holding(first)))
    for start in range(0, len(extension), _XMP_ROOM):
        place = name.encode() + struct.pack(">II", len(extension), start)
        yield _segment(APP1, EXTENDED_XMP + place + extension[start : start + _XMP_ROOM])


def write_ultra_hdr(
    file: BinaryIO, pixels: Image, metadata: Metadata, quality: int, gains: "Gains"
) -> None:
    second = _gain_map_file(gains, min(quality, _MAP_QUALITY))
    announced = [xmp.simple(xmp.GAIN_MAP, "Version", "1.0"), _directory(len(second))]
    packet = metadata.xmp.holding([*announced, *metadata.xmp.properties])
    header = _header(pixels.shape, replace(metadata, xmp=packet)) + _segment(APP2, _ISO)
    compress(pixels, quality, (body := BytesIO()).write)
    first_length = len(header) + len(_index(0, 0, 0)) + body.tell()
    # Offsets count from the TIFF structure inside the index.
    offset = first_length - len(header) - len(_segment(APP2, INDEX))
    file.writelines([header, _index(first_length, len(second), offset), body.getbuffer(), second])


def _gain_map_file(gains: "Gains", quality: int) -> bytes:
    """The map, described both in XMP and as in ISO 21496-1: each has readers of its own."""
    described = {
        "Version": "1.0",
        "GainMapMin": f"{gains.least:f}",
        "GainMapMax": f"{gains.most:f}",
        "Gamma": 1,
        "OffsetSDR": gains.offset,
        "OffsetHDR": gains.offset,
        "HDRCapacityMin": 0,
        "HDRCapacityMax": f"{gains.most:f}",
        "BaseRenditionIsHDR": False,
    }
    packet = xmp.Packet([xmp.simple(xmp.GAIN_MAP, *each) for each in described.items()])
    # The two pictures' headrooms, the least and most gain, the gamma and the two offsets.
    fractions = b"".join(
        struct.pack(">iI", round(value * _DENOMINATOR), _DENOMINATOR)
        for value in (0, gains.most, gains.least, gains.most, 1, gains.offset, gains.offset)
    )
    iso = _segment(APP2, _ISO + bytes([_IN_BASE_COLOUR_SPACE]) + fractions)
    pieces = [START, *_xmp_segments(packet), iso]
    compress(gains.codes[..., None], quality, pieces.append)
    return b"".join(pieces)


def _directory(gain_map_length: int) -> Element:
    """The XMP property that lists the file's two pictures."""
    directory = Element(f"{{{xmp.CONTAINER}}}Directory")
    sequence = SubElement(directory, f"{{{xmp.RDF}}}Seq")
    for item in ({"Semantic": "Primary"}, {"Semantic": "GainMap", "Length": str(gain_map_length)}):
        entry = SubElement(sequence, f"{{{xmp.RDF}}}li", {f"{{{xmp.RDF}}}parseType": "Resource"})
        named = {f"{{{xmp.ITEM}}}{name}": value for name, value in item.items()}
        SubElement(entry, f"{{{xmp.CONTAINER}}}Item", named | {f"{{{xmp.ITEM}}}Mime": "image/jpeg"})
    return directory


def _index(first_length: int, second_length: int, second_offset: int) -> bytes:
    """The Multi-Picture Format segment (CIPA DC-007)."""
    pictures = struct.pack(
        "<3I4x3I4x", _PRIMARY_PICTURE, first_length, 0, 0, second_length, second_offset
    )
    index = ifd.to_block({
        0xB000: ifd.Field(ifd.UNDEFINED, b"0100"),
        0xB001: ifd.Field.of(ifd.LONG, 2),
        0xB002: ifd.Field(ifd.UNDEFINED, pictures),
    })  # fmt: skip
    return _segment(APP2, INDEX + index)


def contents(file: BinaryIO) -> Contents:
    data = FileBytes(file)
    tags = [each for each in markers.header_segments(data) if _is_tags(each)]
    header = markers.Picture(0, 0, [(each.marker, each.payload) for each in tags], 0, 0, True)
    return Contents(
        picture=outside(((each.start, each.end) for each in tags), len(data)),
        exif=exif.parse(header.exif or b""),
        xmp=[*header.xmp_packets, header.xmp or b""],
        remarks=[data[each.start : each.end] for each in tags if each.marker in _REMARKS],
    )


def _is_tags(segment: markers.Segment) -> bool:
    """Whether a program that edits tags may change, move or add this segment."""
    names = {APP1: (exif.PREFIX, XMP, EXTENDED_XMP), APP2: (INDEX,)}.get(segment.marker, ())
    return segment.marker in (_JFIF, *_REMARKS) or segment.payload.startswith(names)
