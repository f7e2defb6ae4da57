"""WebP files."""

import struct
from io import BytesIO
from typing import BinaryIO

from tonewright.arrays import Pixels
from tonewright.io.metadata import Metadata
from tonewright.io.output import exif, xmp
from tonewright.io.output.icc import srgb_profile

_MOST_CHUNKS = 16


def write(file: BinaryIO, pixels: Pixels, metadata: Metadata, quality: int) -> None:
    """Quality 100 is lossless."""
    from PIL import Image

    lossless = quality == 100
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(
        file,
        "WEBP",
        lossless=lossless,
        # For a lossless file this is the effort.
        quality=50 if lossless else quality,
        icc_profile=srgb_profile(grey=False),
        exif=exif.block(metadata.exif, pixels.shape, metadata.software),
        xmp=xmp.serialise(metadata.xmp),
    )


def read_software(file: BinaryIO) -> str:
    size = file.seek(0, 2)
    file.seek(0)
    if struct.unpack("<4sI4s", file.read(12)) != (b"RIFF", size - 8, b"WEBP"):
        return ""
    for _ in range(_MOST_CHUNKS):
        kind, length = struct.unpack("<4sI", file.read(8))
        if kind == b"EXIF":
            return exif.software_in(BytesIO(file.read(min(length, 1 << 16))))
        file.seek(length + length % 2, 1)
    return ""
