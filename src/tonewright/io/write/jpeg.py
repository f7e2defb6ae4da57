"""JPEG files."""

import hashlib
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from tonewright.image.rows import Image
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.contents import Contents, outside
from tonewright.io.write.jpeg_scan import SCAN, compress

START = b"\xff\xd8"
APP1, APP2 = 0xE1, 0xE2
INDEX = b"MPF\0"
_JFIF = 0xE0
# Picture info, Photoshop's IPTC block, and a comment.
_REMARKS = (0xEC, 0xED, 0xFE)
_EXIF = b"Exif\0\0"
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
# A segment's 65533 bytes, less room for its name and for a pointer to extended XMP.
_XMP_ROOM = 65_000


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    file.write(header(pixels.shape, metadata))
    compress(pixels, quality, file.write)


def header(shape: tuple[int, ...], metadata: Metadata) -> bytes:
    """The start of a file, up to where `compress` goes on."""
    profile = b"ICC_PROFILE\0\x01\x01" + icc.profile(metadata.gamut, grey=shape[2] == 1)
    return b"".join([
        START,
        segment(APP1, _EXIF + exif.block(metadata.exif, shape)),
        *xmp_segments(metadata.xmp),
        segment(APP2, profile),
        *metadata.remarks,
    ])  # fmt: skip


def segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def xmp_segments(packet: xmp.Packet) -> Iterator[bytes]:
    """The packet's segment. Properties that do not fit follow as extended XMP (XMP part 3)."""
    whole = xmp.serialise(packet)
    if len(whole) <= _XMP_ROOM:
        yield from [segment(APP1, _XMP + whole)] if whole else []
        return
    first, rest = [], []
    room = _XMP_ROOM
    for each in packet.properties:
        size = len(xmp.serialise(replace(packet, properties=[each]), wrapped=False))
        if size <= room:
            first.append(each)
            room -= size
        else:
            rest.append(each)
    extension = xmp.serialise(replace(packet, properties=rest), wrapped=False)
    name = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()
    first.append(xmp.simple(xmp.NOTE, "HasExtendedXMP", name))
    yield segment(APP1, _XMP + xmp.serialise(replace(packet, properties=first)))
    for start in range(0, len(extension), _XMP_ROOM):
        place = name.encode() + struct.pack(">II", len(extension), start)
        yield segment(APP1, _EXTENDED_XMP + place + extension[start : start + _XMP_ROOM])


def contents(file: BinaryIO) -> Contents:
    found, said, extended = Contents(), [], []
    if file.read(2) != START:
        return found
    while len(head := file.read(4)) == 4:
        lead, marker, length = struct.unpack(">BBH", head)
        if lead != 0xFF or marker == SCAN or length < 2:
            break
        start, payload = file.tell() - 4, file.read(length - 2)
        if marker == APP1 and payload.startswith(_EXIF):
            found.exif = exif.parse(payload)
        elif marker == APP1 and payload.startswith(_XMP):
            found.xmp.append(payload.removeprefix(_XMP))
        elif marker == APP1 and payload.startswith(_EXTENDED_XMP):
            # After the packet's name and length come this part's offset and its bytes.
            extended.append(payload[len(_EXTENDED_XMP) + 36 :])
        elif marker in _REMARKS:
            found.remarks.append(head + payload)
        elif marker != _JFIF and not (marker == APP2 and payload.startswith(INDEX)):
            continue
        said.append((start, file.tell()))
    found.xmp.append(b"".join(part[4:] for part in sorted(extended)))
    found.record = exif.software_in(found.exif)
    found.picture = outside(said, file.seek(0, 2))
    return found
