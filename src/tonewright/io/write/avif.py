"""AVIF files."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from tonewright.image.rows import Image, whole
from tonewright.image.strips import thread_count
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.contents import Contents, Span
from tonewright.io.write.pixels import as_pillow

_MOST_BOXES = 64
_LONGEST_DESCRIPTION = 1 << 26


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    """With no profile given, the file is tagged as sRGB by CICP."""
    grey = pixels.shape[2] == 1
    # libavif converts three channels by a shortcut that leaves a green cast. It omits opaque alpha.
    as_pillow(whole(pixels)).convert("L" if grey else "RGBA").save(
        file,
        "AVIF",
        quality=quality,
        icc_profile=None if metadata.gamut == "srgb" else icc.profile(metadata.gamut),
        subsampling="4:0:0" if grey else "4:4:4",
        # One thread gives other bytes than several.
        max_threads=min(max(thread_count(), 2), 64),
        # AVIF keeps orientation elsewhere, and Pillow encodes the whole block anew to remove it.
        exif=exif.block(metadata.exif, pixels.shape, orientation=False),
        xmp=xmp.serialise(metadata.xmp),
    )


def contents(file: BinaryIO) -> Contents:
    """The picture is every item but EXIF and XMP, and the properties that say how to show them."""
    found = Contents()
    top = dict(_boxes(file, (0, file.seek(0, 2))))
    if b"meta" not in top:
        return found
    meta = dict(_boxes(file, top[b"meta"], skip=4))
    if not meta.keys() >= {b"iinf", b"iloc", b"iprp"}:
        return found
    entries = (_read(file, entry) for _, entry in _boxes(file, meta[b"iinf"], skip=6))
    kinds = {int.from_bytes(entry[4:6]): entry[8:12] for entry in entries}
    for item, span in sorted(_extents(_read(file, meta[b"iloc"]))):
        if kinds.get(item) == b"Exif":
            block = _read(file, span)
            found.exif = exif.parse(block[4 + int.from_bytes(block[:4]) :])
        elif kinds.get(item) == b"mime":
            found.xmp.append(_read(file, span))
        else:
            found.picture.append(span)
    found.record, found.layout = exif.software_in(found.exif), _read(file, meta[b"iprp"])
    return found


def _boxes(file: BinaryIO, within: Span, skip: int = 0) -> Iterator[tuple[bytes, Span]]:
    position = within[0] + skip
    for _ in range(_MOST_BOXES):
        if file.seek(position) + 8 > within[1]:
            return
        length, kind = struct.unpack(">I4s", file.read(8))
        if length < 8:
            return
        yield kind, (position + 8, position + length)
        position += length


def _extents(table: bytes) -> Iterator[tuple[int, Span]]:
    """Where each item lies, from an `iloc` box of version 0, which libavif and ExifTool write."""
    stream = BytesIO(table)

    def number(size: int) -> int:
        return int.from_bytes(stream.read(size))

    if number(4) != 0:
        return
    (offset_size, length_size), base_size = divmod(number(1), 16), number(1) // 16
    for _ in range(min(number(2), _MOST_BOXES)):
        item, _, base = number(2), number(2), number(base_size)
        for _ in range(min(number(2), _MOST_BOXES)):
            start = base + number(offset_size)
            yield item, (start, start + number(length_size))


def _read(file: BinaryIO, span: Span) -> bytes:
    file.seek(span[0])
    return file.read(min(span[1] - span[0], _LONGEST_DESCRIPTION))
