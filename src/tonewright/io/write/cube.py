"""A 1D shaper and a 3D table in one .cube file, in the dialect of DaVinci Resolve."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tonewright.arrays import Floats
from tonewright.errors import TonewrightError
from tonewright.io.metadata.exif import PROGRAM
from tonewright.io.write.integrity import Contents, record_lines, text_contents

SUFFIX = ".cube"
LONGEST_SHAPER = 65536
_SOFTWARE, _RECORD = b"# Software: ", b"# Record: "


@dataclass(frozen=True)
class Cube:
    brightest: float
    shaper: Floats
    """From 0 to 1, at even steps of light from 0 to `brightest`. The same for each channel."""
    table: Floats
    """NxNxNx3, indexed by shaped blue, green and red."""
    remark: str = ""

    def write(self, file: BinaryIO, record: str = "") -> None:
        lines = [
            _SOFTWARE + PROGRAM.encode(),
            *record_lines(_RECORD, record),
            f"# {self.remark}".encode(),
            f"LUT_1D_SIZE {len(self.shaper)}".encode(),
            f"LUT_1D_INPUT_RANGE 0.0 {self.brightest:.9g}".encode(),
            f"LUT_3D_SIZE {len(self.table)}".encode(),
            b"LUT_3D_INPUT_RANGE 0.0 1.0\n",
        ]
        file.write(b"\n".join(lines))
        for values in (self.shaper.repeat(3), *self.table):
            file.write(b"%.6f %.6f %.6f\n" * (values.size // 3) % tuple(values.ravel().tolist()))

    def applied_by_opencolorio(self, light: Floats) -> Floats:
        """What a viewport that loads the file shows of HxWx3 light."""
        import OpenImageIO as oiio

        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder, f"table{SUFFIX}")).open("wb") as file:
                self.write(file)
            image = oiio.ImageBuf(np.ascontiguousarray(light, np.float32))
            shown = oiio.ImageBufAlgo.ociofiletransform(
                image, str(path), colorconfig="ocio://default"
            )
        if shown.has_error:
            raise TonewrightError(
                f"OpenColorIO refuses the LUT: {' '.join(shown.geterror().split())}"
            )
        return np.asarray(shown.get_pixels(oiio.FLOAT))


def contents(file: BinaryIO) -> Contents:
    return text_contents(file, file.read(1 << 14), _RECORD, _SOFTWARE)
