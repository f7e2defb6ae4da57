"""TIFF files. They are laid out here because TIFF libraries rewrite or refuse EXIF and GPS tags."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np

from tonewright.image.rows import Image
from tonewright.image.strips import KERNEL_STRIP_PIXELS, in_order, split
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.ifd import (
    BIG,
    BYTE,
    CLASSIC,
    LONG,
    SHORT,
    UNDEFINED,
    Directory,
    Field,
    read_first,
    serialise,
)
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.integrity import Contents

_STRIP_BYTES = 1 << 18
# Level 3 takes three times as long, for 4 % less.
_DEFLATE_LEVEL = 1
_CLASSIC_LIMIT = 1 << 32
_XMP, _ICC, _EXTRA_SAMPLES = 700, 34675, 338
_STRAIGHT_ALPHA = 2
_OFFSETS, _LENGTHS = 273, 279
# How the strips are to be shown; then further images, and Photoshop's layers.
_LAYOUT = (256, 257, 258, 259, 262, 277, 278, 284, 317, _EXTRA_SAMPLES, _ICC, 330, 37724)


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    """Deflated strips, then the directory. A file of 4 GB or more becomes a BigTIFF."""
    height, width = pixels.shape[:2]
    rows = min(max(1, _STRIP_BYTES * height // pixels.nbytes), height)
    file.write(bytes(len(BIG.header(0))))
    offsets: list[int] = []
    lengths: list[int] = []

    def encode(group: slice) -> list[bytes]:
        values = pixels[group]
        differences = values.astype(values.dtype.newbyteorder("<"), order="C")
        np.subtract(values[:, 1:], values[:, :-1], out=differences[:, 1:])
        return [
            bytes(imagecodecs.deflate_encode(differences[strip].tobytes(), _DEFLATE_LEVEL))
            for strip in split(len(values), rows)
        ]

    def store(strips: list[bytes]) -> None:
        for strip in strips:
            offsets.append(file.tell())
            lengths.append(file.write(strip))

    in_order(split(height, rows * -(-KERNEL_STRIP_PIXELS // (rows * width))), encode, store)
    file.write(bytes(file.tell() % 2))

    tags = _tags(pixels, metadata) | {278: Field.of(LONG, rows), _LENGTHS: Field.of(LONG, *lengths)}
    position = file.tell()
    most_bytes = position + len(serialise(tags, 0, BIG)) + 8 * len(offsets) + 20
    layout = CLASSIC if most_bytes < _CLASSIC_LIMIT else BIG
    tags[_OFFSETS] = Field.of(layout.offset_kind, *offsets)
    file.write(serialise(tags, position, layout))
    file.seek(0)
    file.write(layout.header(position))


def contents(file: BinaryIO) -> Contents:
    tags = read_first(file)
    plain = exif.fields(tags)
    if not plain.keys() >= {_OFFSETS, _LENGTHS}:
        return Contents()
    layout = {tag: plain[tag].numbers for tag in _LAYOUT if tag in plain}
    strips = zip(plain[_OFFSETS].numbers, plain[_LENGTHS].numbers, strict=False)
    return Contents(
        exif.software_in(tags),
        [(int(start), int(start + length)) for start, length in strips],
        repr((layout, _has_more_pages(file))).encode(),
        {tag: tags[tag] for tag in tags.keys() - {*_LAYOUT, _XMP}},
        [exif.xmp_packet(tags)],
    )


def _has_more_pages(file: BinaryIO) -> bool:
    file.seek(0)
    magic = file.read(4)
    order, layout = "<" if magic.startswith(b"II") else ">", BIG if b"+" in magic else CLASSIC

    def number(position: int, code: str) -> int:
        file.seek(position)
        return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

    first = number(len(layout.magic), layout.offset_code)
    entries = number(first, layout.count_code)
    return number(file.tell() + entries * (4 + 2 * layout.offset_size), layout.offset_code) != 0


def _tags(pixels: Image, metadata: Metadata) -> Directory:
    height, width, channels = pixels.shape
    tags = exif.complete(metadata.exif) if metadata.exif else dict(exif.DEFAULT_RESOLUTION)
    tags |= {
        256: Field.of(LONG, width),
        257: Field.of(LONG, height),
        258: Field.of(SHORT, *[8 * pixels.dtype.itemsize] * channels),
        259: Field.of(SHORT, 8),  # deflate
        262: Field.of(SHORT, 1 if channels == 1 else 2),  # grey or RGB
        277: Field.of(SHORT, channels),
        284: Field.of(SHORT, 1),  # interleaved
        317: Field.of(SHORT, 2),  # each sample less the one to its left
        exif.SOFTWARE: Field.of_text(exif.PROGRAM),
        _ICC: Field(UNDEFINED, icc.profile(metadata.gamut, grey=channels == 1)),
    }
    if channels == 4:
        tags[_EXTRA_SAMPLES] = Field.of(SHORT, _STRAIGHT_ALPHA)
    if packet := xmp.serialise(metadata.xmp):
        tags[_XMP] = Field(BYTE, packet)
    return tags
