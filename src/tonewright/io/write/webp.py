"""WebP files."""

import struct
from typing import BinaryIO

from tonewright.image.rows import Image, whole
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.contents import Contents, outside
from tonewright.io.write.pixels import KEEPS_DITHER_FROM, as_pillow

# The file header, and the chunk whose flags say which others there are.
_HEADER_BYTES = 30
_MOST_CHUNKS = 16


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    """Lossy WebP erases the dither even at its best, so the highest qualities are lossless."""
    lossless = quality >= KEEPS_DITHER_FROM
    as_pillow(whole(pixels)).save(
        file,
        "WEBP",
        lossless=lossless,
        # For a lossless file, both of these are the effort.
        quality=25 if lossless else quality,
        method=1 if lossless else 4,
        icc_profile=icc.profile(metadata.gamut),
        exif=exif.block(metadata.exif, pixels.shape),
        xmp=xmp.serialise(metadata.xmp),
    )


def contents(file: BinaryIO) -> Contents:
    found, said = Contents(), [(0, _HEADER_BYTES)]
    if file.read(_HEADER_BYTES)[8:16] != b"WEBPVP8X":
        return found
    size, position = file.seek(0, 2), _HEADER_BYTES
    for _ in range(_MOST_CHUNKS):
        if file.seek(position) + 8 > size:
            break
        kind, length = struct.unpack("<4sI", file.read(8))
        start, position = position, position + 8 + length + length % 2
        if kind == b"EXIF" and position <= size:
            found.exif = exif.parse(file.read(length))
        elif kind == b"XMP " and position <= size:
            found.xmp.append(file.read(length))
        else:
            continue
        said.append((start, position))
    found.record = exif.software_in(found.exif)
    found.picture = outside(said, size)
    return found
