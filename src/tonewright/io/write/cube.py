"""A 1D shaper and a 3D table in one .cube file, in the dialect of DaVinci Resolve."""

import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Array
from tonewright.errors import TonewrightError
from tonewright.io.metadata.exif import PROGRAM
from tonewright.io.write.record import Contents, record_lines, text_contents

LONGEST_SHAPER = 65536
_SOFTWARE, _RECORD = b"# Software: ", b"# Record: "


def encode(brightest: float, shaper: Array, table: Array, remark: str, record: str) -> bytes:
    """The file's text.

    `shaper` goes from 0 to 1, at even steps of light up to `brightest`, and serves each channel.
    `table` is NxNxNx3, indexed by shaped blue, green and red.
    """
    lines = [
        _SOFTWARE + PROGRAM.encode(),
        *record_lines(_RECORD, record),
        f"# {remark}".encode(),
        f"LUT_1D_SIZE {len(shaper)}".encode(),
        f"LUT_1D_INPUT_RANGE 0.0 {brightest:.9g}".encode(),
        f"LUT_3D_SIZE {len(table)}".encode(),
        b"LUT_3D_INPUT_RANGE 0.0 1.0\n",
    ]
    values = np.concatenate([shaper.repeat(3), table.ravel()]).tolist()
    return b"\n".join(lines) + b"%.6f %.6f %.6f\n" * (len(values) // 3) % tuple(values)


def applied_by_opencolorio(text: bytes, light: Array) -> Array:
    """What a viewport that loads the file shows of HxWx3 light."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "table.cube")).write_bytes(text)
        image = oiio.ImageBuf(np.ascontiguousarray(light, np.float32))
        shown = oiio.ImageBufAlgo.ociofiletransform(image, str(path), colorconfig="ocio://default")
    if shown.has_error:
        raise TonewrightError(f"OpenColorIO refuses the LUT: {' '.join(shown.geterror().split())}")
    return np.asarray(shown.get_pixels(oiio.FLOAT))


def contents(file: BinaryIO) -> Contents:
    return text_contents(file, file.read(1 << 14), _RECORD, _SOFTWARE)
