"""Radiance pictures, RGBE and XYZE."""

import math
import re
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rows import Image, Rows
from tonewright.io.colorspace import LINEAR, Encoding, primaries, transfer
from tonewright.io.metadata import exposure
from tonewright.io.read import Request, Stored
from tonewright.io.refusals import Damaged, UnknownColorspace, check_size

_RESOLUTION = re.compile(rb"\n\r?\n([-+][XY]) +(\d{1,18}) +([-+][XY]) +(\d{1,18})[ \r]*\n")
# From one scanline to the next, then along one, for EXIF's orientations 1 to 8. Y points up.
_DIRECTIONS = (b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y")
_DEFAULT_PRIMARIES = (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, 1 / 3, 1 / 3)
_LONGEST_HEADER = 1 << 20
_LARGEST_FACTOR = 1e18
# A run of 127 pixels takes two bytes in each of four channels.
_MOST_PIXELS_PER_BYTE = 16


def read(path: Path, request: Request) -> Stored:
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    line = _RESOLUTION.search(start)
    if line is None or line[1] + line[3] not in _DIRECTIONS:
        raise Damaged("the header gives no size")
    shape = (int(line[2]), int(line[4]), 3)
    check_size(shape[1], shape[0])
    if shape[0] * shape[1] > _MOST_PIXELS_PER_BYTE * (path.stat().st_size - line.end()):
        raise Damaged("the pixels end early")
    header, orientation = start[: line.start()], _DIRECTIONS.index(line[1] + line[3]) + 1
    encoding = request.encoding or _encoding(header)
    is_huge = request.stream_above is not None and 4 * math.prod(shape) > request.stream_above
    rows = _rows(path, shape, request) if is_huge and orientation == 1 else None
    pixels: Image = rows or _decode(path, line.end(), shape)
    # Every program that scaled the pixels added a line to say by how much.
    pixels = _divided(pixels, _product(header, b"EXPOSURE") * _product(header, b"COLORCORR", 3))
    tallness = float(_product(header, b"PIXASPECT")[0])
    aspect = tallness if line[1].endswith(b"X") else 1 / tallness
    recorded = re.search(rb"^%b(.*)" % exposure.RADIANCE_VARIABLE, header, re.M)
    stated = exposure.from_text(recorded[1].decode("latin-1")) if recorded else None
    return Stored(
        pixels, None, encoding, orientation=orientation, pixel_aspect=aspect, exposure=stated
    )


def _decode(path: Path, offset: int, shape: tuple[int, ...]) -> Array:
    pixels = np.empty(shape, np.float32)
    with path.open("rb") as file:
        file.seek(offset)
        body = file.read()
    try:
        imagecodecs.rgbe_decode(body, header=False, rle=True, out=pixels)
    except (imagecodecs.RgbeError, ValueError) as error:
        # Bytes to spare are reported only after every pixel has been decoded.
        if "not all input" not in str(error):
            raise Damaged("some of the pixels cannot be decoded") from error
    return pixels


def _product(header: bytes, variable: bytes, count: int = 1) -> Array:
    """Multiply a header variable's positive values over all its lines."""
    product = np.ones(count)
    for line in re.findall(rb"^%b=(.*)" % variable, header, re.M):
        with suppress(ValueError), np.errstate(all="ignore"):
            scaled = product * np.array(line.split()[:count], np.float64).reshape(count)
            if ((scaled > 1 / _LARGEST_FACTOR) & (scaled < _LARGEST_FACTOR)).all():
                product = scaled
    return product


def _divided(pixels: Image, divisors: Array) -> Image:
    if (divisors == 1).all():
        return pixels

    def make(rows: slice) -> Array:
        with np.errstate(over="ignore"):
            return pixels[rows] / divisors.astype(np.float32)

    return Rows(pixels.shape, pixels.dtype, make)


def _rows(path: Path, shape: tuple[int, ...], request: Request) -> Rows | None:
    """Stream through OpenImageIO, or give None if it refuses the header, as it does XYZE's."""
    from tonewright.io.read.openimageio import opened, pixel_rows

    with suppress(Damaged):
        rows = pixel_rows(request.files.enter_context(opened(path, "hdr")))
        return rows if rows.shape == shape else None
    return None


def _encoding(header: bytes) -> Encoding:
    if re.search(rb"^FORMAT=\s*32-bit_rle_xyze", header, re.M):
        return Encoding(transfer.linear, primaries.to_rec709(primaries.XYZ))
    stated = re.findall(rb"^PRIMARIES=(.*)", header, re.M)
    if not stated:
        return LINEAR
    try:
        chromaticities = np.array(stated[-1].split(), np.float64).reshape(8)
    except ValueError as error:
        raise UnknownColorspace("its PRIMARIES line is damaged") from error
    # Tools write zeros, or the format's default, when they do not know.
    if not chromaticities.any() or np.allclose(chromaticities, _DEFAULT_PRIMARIES, atol=1e-3):
        return LINEAR
    return Encoding(transfer.linear, primaries.to_rec709(chromaticities.tolist()))
