"""Floating-point DNG, which raw developers open as they would a camera's file."""

import math
import re
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.image.kernels.loop import as_float32
from tonewright.image.rows import per_strip
from tonewright.image.strips import split
from tonewright.io.colorspace import primaries
from tonewright.io.metadata import exif, exposure, ifd, xmp
from tonewright.io.metadata.ifd import BYTE, EXIF_POINTER, LONG, SHORT, Directory, Field
from tonewright.io.metadata.output import Metadata
from tonewright.io.write import tiff
from tonewright.io.write.record import Contents, outside

# A developer copies XMP into its exports, and under the usual name they would pass for ours.
_RECORD = "LightRecord"
_LONGEST_DIRECTORY = 1 << 20
_LARGEST_TILE, _TILE_STEP = 256, 16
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


def write(file: BinaryIO, light: Array, metadata: Metadata) -> None:
    """Deflated tiles of half floats, from finite HxWx1 or HxWx3 Rec. 709 light.

    Most developers clip at the white level, so that lies above the brightest value, or at most
    five stops above the picture's white. Two tags say how far to brighten the picture again.
    """
    height, width = light.shape[:2]
    stated = metadata.exposure
    peak = max(per_strip(light, lambda rows: float(np.abs(_channels(rows)).max())))
    top = min(peak / _PEAK, FLOAT_MAX) or 1.0
    white = (_metered_white(light) if stated is None else stated.white) or top
    white_level = max(1, int(_TOP_SAMPLE * min(_MOST_HEADROOM * white / top, 1)))
    unit = top * white_level / _TOP_SAMPLE
    stops = math.log2(unit / white)
    # LibRaw cannot read a tile that is larger than the image.
    side = min(max(min(height, width) // (2 * _TILE_STEP), 1) * _TILE_STEP, _LARGEST_TILE)
    bias = _fractions(ifd.SIGNED_RATIONAL, -round(stops, 2))
    packet = metadata.with_record(metadata.record, _RECORD).xmp
    tags: Directory = {
        exif.MAKE: Field.of_text("Tonewright"),
        exif.MODEL: Field.of_text("HDR"),
        **metadata.exif,
        **tiff.image_tags((height, width, 3), 16, packet),
        EXIF_POINTER: {**exif.fields(metadata.exif, EXIF_POINTER), _EXPOSURE_BIAS: bias},
        254: Field.of(LONG, 0),  # the main image
        262: Field.of(SHORT, 34892),  # LinearRaw
        exif.ORIENTATION: Field.of(SHORT, 1),
        317: Field.of(SHORT, 3),  # the floating-point predictor
        322: Field.of(LONG, side),
        323: Field.of(LONG, side),
        339: Field.of(SHORT, 3, 3, 3),  # floats
        exif.DNG_VERSION: Field.of(BYTE, 1, 4, 0, 0),
        50707: Field.of(BYTE, 1, 4, 0, 0),  # DNGBackwardVersion
        # Not the camera's name, or a developer would apply that camera's profile.
        50708: Field.of_text("Tonewright linear Rec. 2020"),  # UniqueCameraModel
        50717: Field.of(LONG, *[white_level] * 3),
        50721: _fractions(ifd.SIGNED_RATIONAL, *_FROM_XYZ.ravel()),  # ColorMatrix1
        50728: _fractions(ifd.RATIONAL, 1, 1, 1),  # AsShotNeutral
        50730: _fractions(ifd.SIGNED_RATIONAL, stops),  # BaselineExposure
        50778: Field.of(SHORT, 21),  # CalibrationIlluminant1 is D65
        exposure.DNG_TAG: Field(BYTE, exposure.to_note(unit, stated)),
    }

    def predicted(strip: slice) -> list[Array]:
        band = np.zeros((side, -(-width // side) * side, 3), np.float16)
        band[: strip.stop - strip.start, :width] = _channels(light[strip]) / top * _TOP_SAMPLE
        tiles = (np.ascontiguousarray(band[:, part]) for part in split(band.shape[1], side))
        return [imagecodecs.floatpred_encode(tile, axis=-2) for tile in tiles]

    tiff.write_blocks(file, tags, split(height, side), predicted)


def contents(file: BinaryIO) -> Contents:
    """All but the record counts as the picture: raw developers save their work in a DNG."""
    tags, directory, _ = ifd.read_page(file)
    software = exif.text(tags, exif.SOFTWARE)
    own = xmp.parse(exif.xmp_packet(tags)).values(xmp.TONEWRIGHT)
    written = f'(?<={_RECORD}=")[^"]*' if _RECORD in own else re.escape(software)
    file.seek(directory)
    found = re.search(written.encode(), file.read(_LONGEST_DIRECTORY))
    spans = [(directory + found.start(), directory + found.end())] if found else []
    return Contents(own.get(_RECORD, software), outside(spans, file.seek(0, 2)))


def _channels(rows: Array) -> Array:
    light = np.ascontiguousarray(as_float32(rows))
    return light if light.shape[2] == 1 else cv2.transform(light, _FROM_REC709)


def _metered_white(light: Array) -> float:
    """The white that makes the median mid grey, for light in no stated unit. 0 if it is black."""
    step = max(1, max(light.shape[:2]) // 256)
    sample = light[::step, ::step].astype(np.float64).mean(axis=2)
    return float(np.median(sample[sample > 0])) / _MID_GREY if (sample > 0).any() else 0.0


def _fractions(kind: int, *values: float) -> Field:
    pairs = ((round(value * _DENOMINATOR), _DENOMINATOR) for value in values)
    return Field.of(kind, *(number for pair in pairs for number in pair))
