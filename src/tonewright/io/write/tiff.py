"""TIFF files. They are laid out here because TIFF libraries rewrite or refuse EXIF and GPS tags."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

import imagecodecs
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rows import Image
from tonewright.image.strips import KERNEL_STRIP_PIXELS, in_order, split
from tonewright.io.metadata import exif, ifd, xmp
from tonewright.io.metadata.ifd import BIG, BYTE, CLASSIC, LONG, SHORT, UNDEFINED, Directory, Field
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import icc
from tonewright.io.write.record import Contents

_STRIP_BYTES = 1 << 18
# Level 3 takes three times as long, for 4 % less.
_DEFLATE_LEVEL = 1
_CLASSIC_LIMIT = 1 << 32
_ICC, _EXTRA_SAMPLES, _STRAIGHT_ALPHA = 34675, 338, 2
_OFFSETS, _LENGTHS, _TILE_WIDTH, _TILE_OFFSETS, _TILE_LENGTHS = 273, 279, 322, 324, 325
# How the strips are to be shown; then further images, and Photoshop's layers.
_LAYOUT = (256, 257, 258, 259, 262, 277, 278, 284, 317, _EXTRA_SAMPLES, _ICC, 330, 37724)


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int) -> None:
    height, width, channels = pixels.shape
    rows = min(max(1, _STRIP_BYTES * height // pixels.nbytes), height)
    tags = exif.complete(metadata.exif) if metadata.exif else dict(exif.DEFAULT_RESOLUTION)
    tags |= image_tags(pixels.shape, 8 * pixels.dtype.itemsize, metadata.xmp)
    tags |= {
        262: Field.of(SHORT, 1 if channels == 1 else 2),  # grey or RGB
        278: Field.of(LONG, rows),
        317: Field.of(SHORT, 2),  # each sample less the one to its left
        _ICC: Field(UNDEFINED, icc.profile(metadata.gamut, grey=channels == 1)),
    }
    if channels == 4:
        tags[_EXTRA_SAMPLES] = Field.of(SHORT, _STRAIGHT_ALPHA)

    def predicted(group: slice) -> list[Array]:
        values = pixels[group]
        differences = values.astype(values.dtype.newbyteorder("<"), order="C")
        np.subtract(values[:, 1:], values[:, :-1], out=differences[:, 1:])
        return [differences[strip] for strip in split(len(values), rows)]

    groups = split(height, rows * -(-KERNEL_STRIP_PIXELS // (rows * width)))
    write_blocks(file, tags, groups, predicted)


def image_tags(shape: tuple[int, ...], bits: int, packet: xmp.Packet) -> Directory:
    """The tags that all of Tonewright's TIFF and DNG files have."""
    height, width, channels = shape
    tags: Directory = {
        256: Field.of(LONG, width),
        257: Field.of(LONG, height),
        258: Field.of(SHORT, *[bits] * channels),
        259: Field.of(SHORT, 8),  # deflate
        277: Field.of(SHORT, channels),
        284: Field.of(SHORT, 1),  # interleaved
        exif.SOFTWARE: Field.of_text(exif.PROGRAM),
    }
    if packet.properties:
        tags[exif.XMP] = Field(BYTE, xmp.serialise(packet))
    return tags


def write_blocks(
    file: BinaryIO,
    tags: Directory,
    groups: Sequence[slice],
    blocks_of: Callable[[slice], list[Array]],
) -> None:
    """Deflate each group of rows' strips or tiles, and add the directory. From 4 GB, as BigTIFF."""
    file.write(bytes(len(BIG.header(0))))
    offsets: list[int] = []
    lengths: list[int] = []

    def deflated(group: slice) -> list[bytes]:
        blocks = (each.tobytes() for each in blocks_of(group))
        return [bytes(imagecodecs.deflate_encode(each, _DEFLATE_LEVEL)) for each in blocks]

    def store(blocks: list[bytes]) -> None:
        for block in blocks:
            offsets.append(file.tell())
            lengths.append(file.write(block))

    in_order(groups, deflated, store)
    file.write(bytes(file.tell() % 2))
    position, is_tiled = file.tell(), _TILE_WIDTH in tags
    tags = tags | {_TILE_LENGTHS if is_tiled else _LENGTHS: Field.of(LONG, *lengths)}
    most_bytes = position + len(ifd.serialise(tags, 0, BIG)) + 8 * len(offsets) + 20
    layout = CLASSIC if most_bytes < _CLASSIC_LIMIT else BIG
    tags[_TILE_OFFSETS if is_tiled else _OFFSETS] = Field.of(layout.offset_kind, *offsets)
    file.write(ifd.serialise(tags, position, layout))
    file.seek(0)
    file.write(layout.header(position))


def contents(file: BinaryIO) -> Contents:
    tags, _, next_page = ifd.read_page(file)
    plain = exif.fields(tags)
    layout = {tag: plain[tag].numbers for tag in _LAYOUT if tag in plain}
    strips = zip(plain[_OFFSETS].numbers, plain[_LENGTHS].numbers, strict=False)
    return Contents(
        picture=[(int(start), int(start + length)) for start, length in strips],
        layout=repr((layout, next_page != 0)).encode(),
        exif={tag: tags[tag] for tag in tags.keys() - {*_LAYOUT, exif.XMP}},
        xmp=[exif.xmp_packet(tags)],
    )
