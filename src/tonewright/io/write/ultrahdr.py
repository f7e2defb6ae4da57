"""Ultra HDR files: an ordinary JPEG, followed by its gain map as a second JPEG."""

import struct
from dataclasses import replace
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, SubElement

from tonewright.arrays import Pixels
from tonewright.image.rows import Image
from tonewright.io.containers.jpeg import APP2, INDEX, ISO_GAIN_MAP, START
from tonewright.io.metadata import xmp
from tonewright.io.metadata.ifd import LONG, UNDEFINED, Field, to_block
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import jpeg

_MAP_QUALITY = 90
# The segment's name, then the lowest version that can read it and the writer's.
_ISO = ISO_GAIN_MAP + bytes(4)
_IN_BASE_COLOUR_SPACE = 0x40
_DENOMINATOR = 1_000_000
_PRIMARY_PICTURE = 0x030000


class Gains(NamedTuple):
    """HDR = (picture + offset) * 2 ** stops - offset."""

    codes: Pixels
    """HxW uint8: 0 stands for the `least` stops, and 255 for the `most`."""
    most: float
    least: float = 0.0
    offset: float = 0.0


def write(file: BinaryIO, pixels: Image, metadata: Metadata, quality: int, gains: Gains) -> None:
    second = _gain_map_file(gains, min(quality, _MAP_QUALITY))
    announced = [xmp.simple(xmp.GAIN_MAP, "Version", "1.0"), _contents(len(second))]
    packet = replace(metadata.xmp, properties=[*announced, *metadata.xmp.properties])
    header = jpeg.header(pixels.shape, replace(metadata, xmp=packet))
    header += jpeg.segment(APP2, _ISO)
    body = _compressed(pixels, quality)
    first_length = len(header) + len(_index(0, 0, 0)) + sum(map(len, body))
    # Offsets count from the TIFF structure inside the index.
    origin = len(header) + len(jpeg.segment(APP2, INDEX))
    file.writelines(
        [header, _index(first_length, len(second), first_length - origin), *body, second]
    )


def _compressed(pixels: Image, quality: int) -> list[bytes]:
    pieces: list[bytes] = []
    jpeg.compress(pixels, quality, pieces.append)
    return pieces


def _gain_map_file(gains: Gains, quality: int) -> bytes:
    """The map, described both in XMP and as in ISO 21496-1: each has readers of its own."""
    described = {
        "Version": "1.0",
        "GainMapMin": f"{gains.least:f}",
        "GainMapMax": f"{gains.most:f}",
        "Gamma": 1,
        "OffsetSDR": gains.offset,
        "OffsetHDR": gains.offset,
        "HDRCapacityMin": 0,
        "HDRCapacityMax": f"{gains.most:f}",
        "BaseRenditionIsHDR": False,
    }
    packet = xmp.Packet([xmp.simple(xmp.GAIN_MAP, *each) for each in described.items()])
    # The two pictures' headrooms, the least and most gain, the gamma and the two offsets.
    fractions = b"".join(
        struct.pack(">iI", round(value * _DENOMINATOR), _DENOMINATOR)
        for value in (0, gains.most, gains.least, gains.most, 1, gains.offset, gains.offset)
    )
    return b"".join([
        START,
        *jpeg.xmp_segments(packet),
        jpeg.segment(APP2, _ISO + bytes([_IN_BASE_COLOUR_SPACE]) + fractions),
        *_compressed(gains.codes[..., None], quality),
    ])  # fmt: skip


def _contents(gain_map_length: int) -> Element:
    directory = Element(f"{{{xmp.CONTAINER}}}Directory")
    sequence = SubElement(directory, f"{{{xmp.RDF}}}Seq")
    for item in ({"Semantic": "Primary"}, {"Semantic": "GainMap", "Length": str(gain_map_length)}):
        entry = SubElement(sequence, f"{{{xmp.RDF}}}li", {f"{{{xmp.RDF}}}parseType": "Resource"})
        named = {f"{{{xmp.ITEM}}}{name}": value for name, value in item.items()}
        SubElement(entry, f"{{{xmp.CONTAINER}}}Item", named | {f"{{{xmp.ITEM}}}Mime": "image/jpeg"})
    return directory


def _index(first_length: int, second_length: int, second_offset: int) -> bytes:
    """The Multi-Picture Format segment (CIPA DC-007)."""
    pictures = struct.pack(
        "<3I4x3I4x", _PRIMARY_PICTURE, first_length, 0, 0, second_length, second_offset
    )
    index = to_block({
        0xB000: Field(UNDEFINED, b"0100"),
        0xB001: Field.of(LONG, 2),
        0xB002: Field(UNDEFINED, pictures),
    })  # fmt: skip
    return jpeg.segment(APP2, INDEX + index)
