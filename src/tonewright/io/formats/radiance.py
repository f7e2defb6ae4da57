"""Radiance pictures, RGBE and XYZE."""

import re
from pathlib import Path

import imagecodecs
import numpy as np

from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.encoding import LINEAR, Encoding
from tonewright.io.refusals import Damaged, UnknownColorspace, check_size
from tonewright.io.stored import Request, Stored

_RESOLUTION = re.compile(rb"\n\r?\n([-+][XY]) +(\d{1,18}) +([-+][XY]) +(\d{1,18})[ \r]*\n")
# The direction from one scanline to the next, then along one. Y points up.
_ORIENTATIONS = {
    b"-Y+X": 1,
    b"-Y-X": 2,
    b"+Y-X": 3,
    b"+Y+X": 4,
    b"+X-Y": 5,
    b"-X-Y": 6,
    b"-X+Y": 7,
    b"+X+Y": 8,
}
_DEFAULT_PRIMARIES = (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, 1 / 3, 1 / 3)
# A run of 127 pixels takes two bytes in each of four channels.
_MOST_PIXELS_PER_BYTE = 16


def read(path: Path, request: Request) -> Stored:
    data = path.read_bytes()
    line = _RESOLUTION.search(data)
    if line is None or line[1] + line[3] not in _ORIENTATIONS:
        raise Damaged("the header gives no size")
    scanlines, length = int(line[2]), int(line[4])
    check_size(length, scanlines)
    body = data[line.end() :]
    if scanlines * length > _MOST_PIXELS_PER_BYTE * len(body):
        raise Damaged("the pixels end early")
    pixels = np.empty((scanlines, length, 3), np.float32)
    try:
        imagecodecs.rgbe_decode(body, header=False, rle=True, out=pixels)
    except (imagecodecs.RgbeError, ValueError) as error:
        raise Damaged("some of the pixels cannot be decoded") from error
    encoding = request.encoding or _encoding(data[: line.start()])
    return Stored(pixels, None, encoding, orientation=_ORIENTATIONS[line[1] + line[3]])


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
