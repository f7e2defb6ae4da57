"""PNG files. They are laid out here because libpng's bindings take only a whole picture."""

import struct
import zlib
from typing import BinaryIO

import numpy as np

from tonewright.arrays import Array
from tonewright.image.rows import Image
from tonewright.image.strips import in_order, strips_of
from tonewright.io.containers import FileBytes
from tonewright.io.containers.chunks import PNG_SIGNATURE, png_chunks
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.record import Contents, outside

_SOFTWARE = b"Software\0"
_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"
# Text in its three forms, and the pixels' size on paper.
_REMARKS = (b"tEXt", b"zTXt", b"iTXt", b"pHYs")
_LONGEST_REMARK = 1 << 26
# What the PNG specification puts beside the sRGB chunk, for readers that do not know it.
_GAMMA = 45455
_CHROMATICITIES = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
# In ITU-T H.273: the primaries, the sRGB curve, no matrix, and full range.
_DISPLAY_P3_CODES = bytes([12, 13, 0, 1])
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_AVERAGE_FILTER = 3
_DEFLATE_LEVEL = 3
_STRATEGIES = (zlib.Z_RLE, zlib.Z_DEFAULT_STRATEGY)
_SAMPLE_BYTES = 1 << 16
_ZLIB_HEADER = b"\x78\x01"


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    chunks = [
        _colour_chunks(metadata.gamut),
        _chunk(b"tEXt", _SOFTWARE + exif.PROGRAM.encode()),
    ]
    if metadata.exif:
        chunks.append(_chunk(b"eXIf", exif.block(metadata.exif, pixels.shape)))
    if packet := xmp.serialise(metadata.xmp):
        chunks.append(_chunk(b"iTXt", _XMP + packet))
    height, width, channels = pixels.shape
    depth, kind = 8 * pixels.dtype.itemsize, _COLOUR_TYPES[channels]
    header = _chunk(b"IHDR", struct.pack(">IIBB3x", width, height, depth, kind))
    file.writelines([PNG_SIGNATURE, header, *chunks, *metadata.remarks])
    checksum = zlib.adler32(b"")

    def encode(strip: slice) -> tuple[Array, bytes]:
        """Deflate a strip alone, ending on a whole byte, so that all can be joined."""
        lines = _filtered(pixels, strip)
        # Grain packs best and fastest with no search for repeats, and a clean render with one.
        sample = lines.ravel()[-_SAMPLE_BYTES:]
        strategy = min(_STRATEGIES, key=lambda each: len(_deflated(sample, each, last=True)))
        data = _deflated(lines, strategy, last=strip.stop == height)
        return lines, _chunk(b"IDAT", data if strip.start else _ZLIB_HEADER + data)

    def store(encoded: tuple[Array, bytes]) -> None:
        nonlocal checksum
        checksum = zlib.adler32(encoded[0].data, checksum)
        file.write(encoded[1])

    in_order(strips_of(height, width), encode, store)
    file.writelines([_chunk(b"IDAT", struct.pack(">I", checksum)), _chunk(b"IEND", b"")])


def _deflated(lines: Array, strategy: int, *, last: bool) -> bytes:
    deflater = zlib.compressobj(_DEFLATE_LEVEL, wbits=-zlib.MAX_WBITS, strategy=strategy)
    ending = zlib.Z_FINISH if last else zlib.Z_SYNC_FLUSH
    return deflater.compress(lines.data) + deflater.flush(ending)


def _filtered(pixels: Image, strip: slice) -> Array:
    """Scanlines with the filter that takes away the mean of the bytes to the left and above."""
    values = pixels[max(strip.start - 1, 0) : strip.stop]
    step = values.shape[2] * values.itemsize
    raw = np.ascontiguousarray(values, values.dtype.newbyteorder(">")).reshape(len(values), -1)
    padded = np.pad(raw.view(np.uint8), [(int(strip.start == 0), 0), (step, 0)])
    left, above = padded[1:, :-step], padded[:-1, step:]
    lines = np.full((len(left), 1 + left.shape[1]), _AVERAGE_FILTER, np.uint8)
    np.subtract(padded[1:, step:], (left & above) + (left ^ above) // 2, out=lines[:, 1:])
    return lines


def contents(file: BinaryIO) -> Contents:
    found, said, data = Contents(), [], FileBytes(file)
    for kind, start, end, place in png_chunks(data):
        if kind not in (b"eXIf", b"tIME", *_REMARKS) or end - start > _LONGEST_REMARK:
            continue
        said.append((start, end))
        payload = data[place]
        if kind == b"eXIf":
            found.exif = exif.parse(payload)
        elif kind == b"tEXt" and payload.startswith(_SOFTWARE):
            found.record = payload.removeprefix(_SOFTWARE).decode("latin-1")
        elif kind == b"iTXt" and payload.startswith(_XMP):
            found.xmp.append(payload.removeprefix(_XMP))
        elif kind in _REMARKS:
            found.remarks.append(_chunk(kind, payload))
    found.picture = outside(said, file.seek(0, 2))
    return found


def mend_checksum(file: BinaryIO) -> None:
    """Renew the checksum of the first iTXt chunk, after a change to the XMP in it."""
    data = FileBytes(file)
    chunk = next(each for each in png_chunks(data) if each.kind == b"iTXt")
    mended = _chunk(chunk.kind, data[chunk.payload])
    file.seek(chunk.start)
    file.write(mended)


def _colour_chunks(gamut: str) -> bytes:
    if gamut == "p3":
        profile = b"Display P3\0\0" + zlib.compress(icc.profile(gamut))
        return _chunk(b"cICP", _DISPLAY_P3_CODES) + _chunk(b"iCCP", profile)
    return (
        _chunk(b"sRGB", b"\0")
        + _chunk(b"gAMA", struct.pack(">I", _GAMMA))
        + _chunk(b"cHRM", struct.pack(">8I", *_CHROMATICITIES))
    )


def _chunk(kind: bytes, payload: bytes) -> bytes:
    checked = kind + payload
    return struct.pack(">I", len(payload)) + checked + struct.pack(">I", zlib.crc32(checked))
