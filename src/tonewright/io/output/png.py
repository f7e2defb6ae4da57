"""PNG files."""

import struct
import zlib
from typing import BinaryIO

import imagecodecs

from tonewright.arrays import Pixels
from tonewright.io.metadata import Metadata
from tonewright.io.output import exif, xmp

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_AFTER_HEADER = len(_SIGNATURE) + 25
_SOFTWARE = b"Software\0"
_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"
# What the PNG specification puts beside the sRGB chunk, for readers that do not know it.
_GAMMA = 45455
_CHROMATICITIES = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
_DEFLATE_LEVEL = 3


def write(file: BinaryIO, pixels: Pixels, metadata: Metadata, quality: int) -> None:
    chunks = [
        _chunk(b"sRGB", b"\0"),
        _chunk(b"gAMA", struct.pack(">I", _GAMMA)),
        _chunk(b"cHRM", struct.pack(">8I", *_CHROMATICITIES)),
        _chunk(b"tEXt", _SOFTWARE + metadata.software.encode()),
    ]
    if metadata.exif:
        chunks.append(_chunk(b"eXIf", exif.block(metadata.exif, pixels.shape, None)))
    if packet := xmp.serialise(metadata.xmp):
        chunks.append(_chunk(b"iTXt", _XMP + packet))
    data = memoryview(imagecodecs.png_encode(pixels, _DEFLATE_LEVEL))
    file.writelines([data[:_AFTER_HEADER], *chunks, data[_AFTER_HEADER:]])


def read_software(file: BinaryIO) -> str:
    end = _chunk(b"IEND", b"")
    file.seek(-len(end), 2)
    if file.read() != end:
        return ""
    file.seek(0)
    if file.read(len(_SIGNATURE)) != _SIGNATURE:
        return ""
    while True:
        length, kind = struct.unpack(">I4s", file.read(8))
        following = file.tell() + length + 4
        if kind == b"IDAT" or not kind.isalpha():
            return ""
        if kind == b"tEXt" and (text := file.read(min(length, 1 << 16))).startswith(_SOFTWARE):
            return text.removeprefix(_SOFTWARE).decode("latin-1")
        file.seek(following)


def _chunk(kind: bytes, payload: bytes) -> bytes:
    checked = kind + payload
    return struct.pack(">I", len(payload)) + checked + struct.pack(">I", zlib.crc32(checked))
