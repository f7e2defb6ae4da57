"""WebP files."""

from typing import BinaryIO

from tonewright.image.rows import Image, whole
from tonewright.io.containers import FileBytes
from tonewright.io.containers.chunks import webp_chunks
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.integrity import Contents, outside
from tonewright.io.write.pixels import KEEPS_DITHER_FROM, as_pillow

# The file header, and the chunk whose flags say which others there are.
_HEADER_BYTES = 30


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
    found, said, data = Contents(), [(0, _HEADER_BYTES)], FileBytes(file)
    if data[8:16] != b"WEBPVP8X":
        return found
    for chunk in (each for each in webp_chunks(data) if each.end <= len(data)):
        if chunk.kind == b"EXIF":
            found.exif = exif.parse(data[chunk.payload])
        elif chunk.kind == b"XMP ":
            found.xmp.append(data[chunk.payload])
        else:
            continue
        said.append((chunk.start, chunk.end))
    found.record = exif.software_in(found.exif)
    found.picture = outside(said, len(data))
    return found
