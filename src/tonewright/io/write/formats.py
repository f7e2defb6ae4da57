"""The formats that can be written, and what each can hold."""

import math
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tonewright.image.rows import Image
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import avif, cube, exr, jpeg, png, radiance, tiff, webp
from tonewright.io.write.contents import Contents


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[BinaryIO, Image, Metadata, int], None]
    contents: Callable[[BinaryIO], Contents]
    longest_side: int
    depths: tuple[int, ...] = (8,)
    alpha: bool = True
    most_pixels: float = math.inf
    has_quality: bool = True


JPEG = Format("JPEG", jpeg.write, jpeg.contents, 65_500, alpha=False)
_TIFF = Format("TIFF", tiff.write, tiff.contents, 2**32 - 1, (8, 16), has_quality=False)
# PNG and AVIF could hold more, but libpng and libavif would refuse to read it.
PICTURE_FORMATS = {
    ".jpg": JPEG,
    ".jpeg": JPEG,
    ".png": Format("PNG", png.write, png.contents, 1_000_000, (8, 16), has_quality=False),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": Format("WebP", webp.write, webp.contents, 16_383),
    ".avif": Format("AVIF", avif.write, avif.contents, 32_768, most_pixels=16_384**2),
}
_CONTENTS = {suffix: each.contents for suffix, each in PICTURE_FORMATS.items()} | {
    ".exr": exr.contents,
    cube.SUFFIX: cube.contents,
    ".dng": tiff.dng_contents,
    ".hdr": radiance.rgbe_contents,
}


def contents_of(file: BinaryIO, suffix: str) -> Contents:
    """Empty for a file that is no such image."""
    try:
        file.seek(0)
        return _CONTENTS[suffix.lower()](file)
    except (KeyError, ValueError, OverflowError, struct.error):
        return Contents()


def read_software(path: Path) -> str:
    """The `software` text of a file that `write` made. Another program's gives "" or its name."""
    try:
        # Opening a pipe would wait for a writer.
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a long name
            return ""
        with path.open("rb") as file:
            return contents_of(file, path.suffix).software
    except OSError:
        return ""
