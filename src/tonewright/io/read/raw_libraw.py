"""Open a raw file with LibRaw."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import rawpy

from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import read_first
from tonewright.io.refusals import Damaged, Unreadable, check_size

_STRIP_OFFSET, _STRIP_BYTES = 273, 279


@contextmanager
def unpacked(data: bytes) -> Iterator[rawpy.RawPy]:
    """The file, with its sensor data decoded."""
    if _is_cut_short(data):
        raise Damaged("the pixels end early")
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.raw_width, raw.sizes.raw_height)
            raw.unpack()
        except rawpy.LibRawFileUnsupportedError as error:
            raise Unreadable("not a raw file that LibRaw can decode, or a damaged one") from error
        except rawpy.LibRawError as error:
            raise Damaged("the sensor data cannot be decoded") from error
        yield raw


def _is_cut_short(data: bytes) -> bool:
    """Of a CR2, whose header leads to the sensor's directory. LibRaw misses a small loss."""
    if not data.startswith(b"II*\0") or data[8:10] != b"CR":
        return False
    tags = read_first(io.BytesIO(data[:4] + data[12:16] + data[8:]))
    return sum(exif.number(tags, tag) or 0 for tag in (_STRIP_OFFSET, _STRIP_BYTES)) > len(data)
