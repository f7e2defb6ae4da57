"""Floating-point DNG, which raw developers open as they would a camera's file."""

import math
import re
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np

from tonewright.arrays import FLOAT_MAX, Floats
from tonewright.image.kernels.loop import as_float32
from tonewright.image.rows import per_strip
from tonewright.image.scene import StatedExposure
from tonewright.image.strips import in_order, split
from tonewright.io.colorspace import primaries
from tonewright.io.metadata import dng_private, exif, xmp
from tonewright.io.metadata.ifd import (
    BYTE,
    CLASSIC,
    EXIF_POINTER,
    LONG,
    RATIONAL,
    SHORT,
    SIGNED_RATIONAL,
    Directory,
    Field,
    read_first,
    serialise,
)
from tonewright.io.metadata.output import Metadata
from tonewright.io.write.integrity import Contents, outside

LONGEST_SIDE = 64_000
"""LibRaw opens nothing larger."""
# A developer copies XMP into its exports, and under the usual name they would pass for ours.
_RECORD = "LightRecord"
_LONGEST_DIRECTORY = 1 << 20
_LARGEST_TILE, _TILE_STEP = 256, 16
_DEFLATE_LEVEL = 1
# The highest that LibRaw takes without rescaling. It also leaves half floats 29 stops below it.
_TOP_SAMPLE = 32767
# Of the top sample. Nearer to it, darktable would take the brightest pixels for clipped ones.
_PEAK = 0.9
# darktable ignores BaselineExposure, but makes up for an ExposureBiasValue of up to 5 stops.
_MOST_HEADROOM = 2.0**5
_EXPOSURE_BIAS = 0x9204
_DENOMINATOR = 1_000_000
_MID_GREY = 0.18
_FROM_XYZ = np.linalg.inv(primaries.to_xyz(primaries.REC2020))
# Raw developers cut negative samples off, and these primaries need none for real colours.
_FROM_REC709 = _FROM_XYZ @ primaries.to_xyz(primaries.REC709)


def write(
    file: BinaryIO, light: Floats, metadata: Metadata, exposure: StatedExposure | None
) -> None:
    """Deflated tiles of half floats, from finite HxWx1 or HxWx3 Rec. 709 light.

    Most developers clip at the white level, so that lies above the brightest value, or at most
    five stops above the picture's white. Two tags say how far to brighten the picture again.
    """
    height, width = light.shape[:2]
    peak = max(per_strip(light, lambda rows: float(np.abs(_channels(rows)).max())))
    top = min(peak / _PEAK, FLOAT_MAX) or 1.0
    white = (_metered_white(light) if exposure is None else exposure.white) or top
    white_level = max(1, int(_TOP_SAMPLE * min(_MOST_HEADROOM * white / top, 1)))
    unit = top * white_level / _TOP_SAMPLE
    stops = math.log2(unit / white)
    # LibRaw cannot read a tile that is larger than the image.
    side = int(
        np.clip(min(height, width) // (2 * _TILE_STEP) * _TILE_STEP, _TILE_STEP, _LARGEST_TILE)
    )
    file.write(bytes(len(CLASSIC.header(0))))
    offsets: list[int] = []
    lengths: list[int] = []

    def encode(strip: slice) -> list[bytes]:
        band = np.zeros((side, -(-width // side) * side, 3), np.float16)
        band[: strip.stop - strip.start, :width] = _channels(light[strip]) / top * _TOP_SAMPLE
        tiles = (np.ascontiguousarray(band[:, part]) for part in split(band.shape[1], side))
        predicted = (imagecodecs.floatpred_encode(tile, axis=-2).tobytes() for tile in tiles)
        return [bytes(imagecodecs.deflate_encode(each, _DEFLATE_LEVEL)) for each in predicted]

    def store(tiles: list[bytes]) -> None:
        for tile in tiles:
            offsets.append(file.tell())
            lengths.append(file.write(tile))

    in_order(split(height, side), encode, store)
    file.write(bytes(file.tell() % 2))
    bias = _fractions(SIGNED_RATIONAL, -round(stops, 2))
    shot: Directory = {**exif.fields(metadata.exif, EXIF_POINTER), _EXPOSURE_BIAS: bias}
    tags = _tags(height, width, metadata.with_record(metadata.record, _RECORD))
    tags[EXIF_POINTER] = shot
    tags |= {
        322: Field.of(LONG, side),
        323: Field.of(LONG, side),
        324: Field.of(LONG, *offsets),
        325: Field.of(LONG, *lengths),
        50730: _fractions(SIGNED_RATIONAL, stops),  # BaselineExposure
        50717: Field.of(LONG, *[white_level] * 3),
        dng_private.TAG: Field(BYTE, dng_private.to_note(unit, exposure)),
    }
    position = file.tell()
    file.write(serialise(tags, position))
    file.seek(0)
    file.write(CLASSIC.header(position))


def contents(file: BinaryIO) -> Contents:
    """All but the record counts as the picture: raw developers save their work in a DNG."""
    tags = read_first(file)
    software, own = exif.software_in(tags), xmp.parse(exif.xmp_packet(tags)).values(xmp.TONEWRIGHT)
    written = f'(?<={_RECORD}=")[^"]*' if _RECORD in own else re.escape(software)
    file.seek(len(CLASSIC.magic))
    directory = file.seek(int.from_bytes(file.read(CLASSIC.offset_size), "little"))
    found = re.search(written.encode(), file.read(_LONGEST_DIRECTORY))
    spans = [(directory + found.start(), directory + found.end())] if found else []
    return Contents(own.get(_RECORD, software), outside(spans, file.seek(0, 2)))


def _channels(rows: Floats) -> Floats:
    light = np.ascontiguousarray(as_float32(rows))
    return light if light.shape[2] == 1 else cv2.transform(light, _FROM_REC709)


def _metered_white(light: Floats) -> float:
    """For light in no stated unit: what makes its median mid grey. 0 if it is black."""
    step = max(1, max(light.shape[:2]) // 256)
    sample = light[::step, ::step].astype(np.float64).mean(axis=2)
    return float(np.median(sample[sample > 0])) / _MID_GREY if (sample > 0).any() else 0.0


def _fractions(kind: int, *values: float) -> Field:
    pairs = ((round(value * _DENOMINATOR), _DENOMINATOR) for value in values)
    return Field.of(kind, *(number for pair in pairs for number in pair))


def _tags(height: int, width: int, metadata: Metadata) -> Directory:
    tags: Directory = {exif.MAKE: Field.of_text("Tonewright"), exif.MODEL: Field.of_text("HDR")}
    tags |= metadata.exif
    tags |= {
        254: Field.of(LONG, 0),  # the main image
        256: Field.of(LONG, width),
        257: Field.of(LONG, height),
        258: Field.of(SHORT, 16, 16, 16),
        259: Field.of(SHORT, 8),  # deflate
        262: Field.of(SHORT, 34892),  # LinearRaw
        exif.ORIENTATION: Field.of(SHORT, 1),
        277: Field.of(SHORT, 3),
        284: Field.of(SHORT, 1),  # interleaved
        exif.SOFTWARE: Field.of_text(exif.PROGRAM),
        317: Field.of(SHORT, 3),  # the floating-point predictor
        339: Field.of(SHORT, 3, 3, 3),  # floats
        exif.DNG_VERSION: Field.of(BYTE, 1, 4, 0, 0),
        50707: Field.of(BYTE, 1, 4, 0, 0),  # DNGBackwardVersion
        # Not the camera's name, or a developer would apply that camera's profile.
        50708: Field.of_text("Tonewright linear Rec. 2020"),  # UniqueCameraModel
        50721: _fractions(SIGNED_RATIONAL, *_FROM_XYZ.ravel()),  # ColorMatrix1
        50728: _fractions(RATIONAL, 1, 1, 1),  # AsShotNeutral
        50778: Field.of(SHORT, 21),  # CalibrationIlluminant1 is D65
    }
    if packet := xmp.serialise(metadata.xmp):
        tags[700] = Field(BYTE, packet)
    return tags
