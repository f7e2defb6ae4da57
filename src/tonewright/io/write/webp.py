"""WebP files."""

from typing import BinaryIO

from PIL import Image as Pillow

from tonewright.image.rows import Image
from tonewright.image.strips import in_order, strips_of
from tonewright.io.containers import FileBytes
from tonewright.io.containers.chunks import webp_chunks
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.pixels import KEEPS_DITHER_FROM, as_pillow
from tonewright.io.write.record import Contents, outside

# The file header, and the chunk whose flags say which others there are.
_HEADER_BYTES = 30
# A larger lossless file gets the quickest method: a third of the time, for 4 to 11 % more bytes.
_MOST_CAREFUL_PIXELS = 4_000_000


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    """Lossy WebP erases the dither even at its best, so the highest qualities are lossless."""
    lossless = quality >= KEEPS_DITHER_FROM
    height, width = pixels.shape[:2]
    image = Pillow.new("RGBA" if pixels.shape[2] == 4 else "RGB", (width, height))
    in_order(
        strips_of(height, width), lambda rows: image.paste(as_pillow(pixels[rows]), (0, rows.start))
    )
    image.save(
        file,
        "WEBP",
        lossless=lossless,
        # For a lossless file, both of these are the effort.
        quality=25 if lossless else quality,
        method=int(height * width <= _MOST_CAREFUL_PIXELS) if lossless else 4,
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
    found.picture = outside(said, len(data))
    return found
