"""Linear light in the two plain formats: Radiance RGBE and PFM."""

from typing import BinaryIO

import imagecodecs
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.io.metadata import exif, exposure
from tonewright.io.metadata.output import Metadata
from tonewright.io.write.record import Contents, record_lines, text_contents

_ROWS = 64
# RGBE's largest value is just under 2^127.
_BRIGHTEST = 1.69e38
_SOFTWARE, _RECORD = b"SOFTWARE=", b"TONEWRIGHT_RECORD="


def write(file: BinaryIO, light: Array, metadata: Metadata) -> None:
    """Write a Radiance file. It has no sign, so a negative channel becomes 0."""
    height, width = light.shape[:2]
    stated = exposure.to_text(metadata.exposure).encode()
    lines = [
        b"#?RADIANCE",
        _SOFTWARE + exif.PROGRAM.encode(),
        *record_lines(_RECORD, metadata.record),
        *([exposure.RADIANCE_VARIABLE + stated] if stated else []),
        b"PRIMARIES=0.640 0.330 0.300 0.600 0.150 0.060 0.3127 0.3290",
        b"FORMAT=32-bit_rle_rgbe",
        b"",
        f"-Y {height} +X {width}\n".encode(),
    ]
    file.write(b"\n".join(lines))
    for top in range(0, height, _ROWS):
        rows = as_float32(light[top : top + _ROWS]).clip(0, _BRIGHTEST)
        rgb = np.ascontiguousarray(np.broadcast_to(rows, (len(rows), width, 3)))
        # The library's own guess at the room is too small for rows without runs.
        file.write(imagecodecs.rgbe_encode(rgb, header=False, rle=True, out=rgb.nbytes + 64))


def write_pfm(file: BinaryIO, light: Array, metadata: Metadata) -> None:
    """Write a PFM file, which has no place for the metadata."""
    height, width, channels = light.shape
    file.write(f"{'Pf' if channels == 1 else 'PF'}\n{width} {height}\n-1.0\n".encode())
    bottom_up = light[::-1]
    for top in range(0, height, _ROWS):
        file.write(as_float32(bottom_up[top : top + _ROWS]).astype("<f4").tobytes())


def contents(file: BinaryIO) -> Contents:
    header, end, _ = file.read(1 << 14).partition(b"\n\n")
    is_radiance = header.startswith(b"#?") and end
    return text_contents(file, header, _RECORD, _SOFTWARE) if is_radiance else Contents()


def as_float32(light: Array) -> Array:
    """Convert to float32. Doubles past its range stop at its end, not at infinity."""
    return (light.clip(-FLOAT_MAX, FLOAT_MAX) if light.itemsize > 4 else light).astype(np.float32)
