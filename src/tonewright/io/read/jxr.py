"""JPEG XR (ITU-T T.832), in which Windows and NVIDIA save HDR screenshots."""

import re
import struct
from io import BytesIO
from pathlib import Path

import numpy as np

from tonewright.io.colorspace import SRGB
from tonewright.io.colorspace.names import from_name
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import Directory, read_first
from tonewright.io.read import Request, Stored, split_alpha
from tonewright.io.refusals import Damaged, Unsupported, check_size, run_isolated

_PIXEL_FORMAT, _ORIENTATION, _ICC_PROFILE = 0xBC01, 0xBC02, 0x8773
_OFFSET, _BYTES, _ALPHA_OFFSET, _ALPHA_BYTES = range(0xBCC0, 0xBCC4)
# A pixel format is this, and then one byte.
_FORMAT_PREFIX = bytes.fromhex("24c3dd6f034efe4bb1853d77768dc9")
_PREMULTIPLIED, _INKS = (0x10, 0x17, 0x1A), (0x1C, *range(0x1F, 0x3A))
# EXIF's number for each of the format's own.
_ORIENTATIONS = (1, 4, 2, 3, 6, 7, 5, 8)
_ORIENTATION_ENTRY = re.compile(rb"(\x02\xbc[\x01\x03\x04]\0\x01\0\0\0)....", re.S)
# jxrlib prints its complaints, and damaged data can crash it.
_DECODE = """
import imagecodecs, numpy
numpy.save(sys.argv[1], imagecodecs.jpegxr_decode(sys.stdin.buffer.read()))
"""


def read(path: Path, request: Request) -> Stored:
    data = path.read_bytes()
    # The header differs from TIFF's only in its magic number.
    tags = read_first(BytesIO(b"II*\0" + data[4:]))
    _check_extent(data, tags)
    kind = exif.content(tags, _PIXEL_FORMAT).removeprefix(_FORMAT_PREFIX)
    if len(kind) == 1 and kind[0] in _INKS:
        raise Unsupported("JPEG XR of inks or of unnamed channels", "convert it to RGB")
    if turn := int(exif.number(tags, _ORIENTATION) or 0) % 8:
        # jxrlib fails at a quarter turn, so it is told of none.
        data = _ORIENTATION_ENTRY.sub(lambda entry: entry[1] + bytes(4), data, count=1)
    decoded = request.temporary("pixels.npy")
    if run_isolated(_DECODE, decoded, stdin=data):
        raise Damaged("the pixels cannot be decoded")
    pixels = np.load(decoded)
    colour, alpha = split_alpha(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    is_float = colour.dtype.kind == "f"
    encoding = request.encoding_of(b"" if is_float else exif.content(tags, _ICC_PROFILE), colour)
    return Stored(
        colour,
        alpha,
        encoding or (from_name("scrgb") if is_float else SRGB),
        premultiplied=len(kind) == 1 and kind[0] in _PREMULTIPLIED,
        orientation=_ORIENTATIONS[turn],
        exif=exif.build(tags),
        xmp=exif.xmp_packet(tags),
    )


def _check_extent(data: bytes, tags: Directory) -> None:
    """Refuse a picture that is too large or cut short, which jxrlib would not."""
    start, length, alpha_start, alpha_length = (
        int(exif.number(tags, tag) or 0) for tag in (_OFFSET, _BYTES, _ALPHA_OFFSET, _ALPHA_BYTES)
    )
    # Where the alpha plane's length belongs, jxrlib writes where it ends.
    alpha_end = alpha_length if alpha_length > alpha_start else alpha_start + alpha_length
    if max(start + length, alpha_end) > len(data):
        raise Damaged("the pixels end early")
    if not data.startswith(b"WMPHOTO\0", start):
        raise Damaged("the header leads to no pixels")
    has_short_sides = data[start + 10] & 0x80
    width, height = struct.unpack_from(">HH" if has_short_sides else ">II", data, start + 12)
    check_size(width + 1, height + 1)
