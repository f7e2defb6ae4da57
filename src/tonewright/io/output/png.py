"""PNG files."""

import struct
import zlib
from typing import BinaryIO

import imagecodecs

from tonewright.arrays import Pixels
from tonewright.io.metadata import Metadata
from tonewright.io.output import exif, xmp

# The signature and the IHDR chunk.
_AFTER_HEADER = 33
_SOFTWARE = b"Software\0"
_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"
# What the PNG specification puts beside the sRGB chunk, for readers that do not know it.
_GAMMA = 45455
_CHROMATICITIES = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
_DEFLATE_LEVEL = 3


def write(file: BinaryIO, pixels: Pixels, metadata: Metadata, quality: int) -> None:
    chunks = [_colour_chunks(), _chunk(b"tEXt", _SOFTWARE + metadata.software.encode())]
    if metadata.exif:
        chunks.append(_chunk(b"eXIf", exif.block(metadata.exif, pixels.shape, None)))
    if packet := xmp.serialise(metadata.xmp):
        chunks.append(_chunk(b"iTXt", _XMP + packet))
    # The library's own guess is too small for narrow pictures.
    room = (pixels.nbytes + len(pixels)) * 9 // 8 + 1024
    data = memoryview(imagecodecs.png_encode(pixels, _DEFLATE_LEVEL, out=room))
    file.writelines([data[:_AFTER_HEADER], *chunks, data[_AFTER_HEADER:]])


def read_software(file: BinaryIO) -> str:
    """Some editors copy the text, but not to the place where `write` puts it."""
    end, colour = _chunk(b"IEND", b""), _colour_chunks()
    file.seek(-len(end), 2)
    if file.read() != end:
        return ""
    file.seek(_AFTER_HEADER)
    if file.read(len(colour)) != colour:
        return ""
    length, kind = struct.unpack(">I4s", file.read(8))
    text = file.read(min(length, 1 << 16))
    found = kind == b"tEXt" and text.startswith(_SOFTWARE)
    return text.removeprefix(_SOFTWARE).decode("latin-1") if found else ""


def _colour_chunks() -> bytes:
    return (
        _chunk(b"sRGB", b"\0")
        + _chunk(b"gAMA", struct.pack(">I", _GAMMA))
        + _chunk(b"cHRM", struct.pack(">8I", *_CHROMATICITIES))
    )


def _chunk(kind: bytes, payload: bytes) -> bytes:
    checked = kind + payload
    return struct.pack(">I", len(payload)) + checked + struct.pack(">I", zlib.crc32(checked))
