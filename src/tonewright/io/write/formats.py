"""The formats that can be written, and what each can hold."""

import math
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from tonewright.image.rows import Image
from tonewright.io.metadata import xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.refusals import Unreadable
from tonewright.io.write import avif, cube, dng, exr, jpeg, png, radiance, tiff, webp
from tonewright.io.write.integrity import Contents, parse_record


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
    ".dng": dng.contents,
    ".hdr": radiance.rgbe_contents,
}


def contents_of(file: BinaryIO, suffix: str) -> Contents:
    """Take an output apart by its suffix. Empty for a file that is no such image."""
    try:
        file.seek(0)
        contents = _CONTENTS[suffix.lower()](file)
    except (KeyError, ValueError, OverflowError, struct.error, Unreadable):
        return Contents()
    for packet in (each for each in contents.xmp if xmp.TONEWRIGHT.encode() in each):
        contents.record = xmp.parse(packet).values(xmp.TONEWRIGHT).get("Record", contents.record)
    return contents


def read_record(path: Path) -> dict[str, Any]:
    """The entries of the record that a file was written with. Any other file has none."""
    try:
        # Opening a pipe would wait for a writer.
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a long name
            return {}
        with path.open("rb") as file:
            return parse_record(contents_of(file, path.suffix).record)
    except OSError:
        return {}
