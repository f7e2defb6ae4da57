"""A JPEG's tables and compressed pixels."""

import struct
import tempfile
from collections.abc import Callable
from functools import cache
from io import BytesIO

from PIL import Image as Pillow
from PIL import JpegImagePlugin

from tonewright.image.rows import Image
from tonewright.image.strips import in_order, split
from tonewright.io.write.pixels import KEEPS_DITHER_FROM, as_pillow

_TABLES, _FRAME, SCAN = 0xDB, 0xC0, 0xDA
_RESTART, _RESTART_INTERVAL, _END = 0xD0, 0xDD, 0xD9
# At JPEG's greatest width, these rows just fit the longest restart interval.
_BAND_ROWS = 64
# Below this quality, a small file matters more than sharp colour edges.
_FULL_CHROMA_FROM = 90
# The standard tables erase the dither, and skies band again. These steps keep each block's mean
# and the four frequencies, by row and column, where the pattern of `quantise` lies.
_DITHER_STEPS = {(0, 0): 1, (6, 3): 2, (6, 4): 2, (7, 3): 2, (7, 4): 2}


def compress(pixels: Image, quality: int, put: Callable[[bytes], object]) -> None:
    """Give `put` a file from its tables to its end.

    Bands are encoded alone, on all cores, and joined by restart markers.
    """
    height, width, channels = pixels.shape
    subsampled = channels > 1 and quality < _FULL_CHROMA_FROM
    tables = _tables(quality)

    def encode(rows: slice) -> bytes:
        # Pillow lets other threads run only while it writes to a real file.
        with tempfile.TemporaryFile() as encoded:
            as_pillow(pixels[rows]).save(
                encoded, "JPEG", qtables=tables, subsampling="4:2:0" if subsampled else "4:4:4"
            )
            encoded.seek(0)
            band = encoded.read()
        starts, scan = _segments(band)
        if rows.start:
            return bytes([0xFF, _RESTART + (rows.start // _BAND_ROWS - 1) % 8]) + band[scan:-2]
        head = bytearray(band[: starts[SCAN]])
        struct.pack_into(">H", head, starts[_FRAME] + 5, height)
        unit = 16 if subsampled else 8
        interval = -(-width // unit) * _BAND_ROWS // unit
        restarts = struct.pack(">BBHH", 0xFF, _RESTART_INTERVAL, 4, interval)
        return bytes(head[starts[_TABLES] :]) + restarts + band[starts[SCAN] : -2]

    in_order(split(height, _BAND_ROWS), encode, put)
    put(bytes([0xFF, _END]))


@cache
def _tables(quality: int) -> list[list[int]]:
    """libjpeg's quantisation tables for luma and chroma, finer where they must keep the dither."""
    sample = BytesIO()
    Pillow.new("RGB", (1, 1)).save(sample, "JPEG", quality=quality)
    sample.seek(0)
    tables = [list(each) for each in JpegImagePlugin.JpegImageFile(sample).quantization.values()]
    if quality >= KEEPS_DITHER_FROM:
        for table in tables:
            for (row, column), step in _DITHER_STEPS.items():
                table[8 * row + column] = min(table[8 * row + column], step)
    return tables


def _segments(file: bytes) -> tuple[dict[int, int], int]:
    """Where each kind of segment first starts, and where the compressed pixels do."""
    starts: dict[int, int] = {}
    position = 2
    while SCAN not in starts:
        starts.setdefault(file[position + 1], position)
        position += 2 + int.from_bytes(file[position + 2 : position + 4])
    return starts, position
