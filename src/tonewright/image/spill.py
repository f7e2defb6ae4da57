"""Keep an image that is too large for memory in a temporary file, to read it in any order."""

import mmap
import tempfile
import weakref

import numpy as np

from tonewright.arrays import Pixels
from tonewright.errors import FileError
from tonewright.image.rows import Rows
from tonewright.image.strips import in_order, split

# The file holds tiles, so that a window lies in a few runs of it, and not in a page for each row.
_TILE_ROWS, _TILE_COLUMNS = 32, 64


class Spilled:
    """The image's rows are made once, now. Any thread may then read windows of it."""

    def __init__(self, image: Rows) -> None:
        height, width, *channels = self.shape = image.shape
        self.dtype = image.dtype
        across = -(-width // _TILE_COLUMNS)
        self._layout = (-(-height // _TILE_ROWS), across, _TILE_ROWS, _TILE_COLUMNS, *channels)

        def tiled(strip: slice) -> Pixels:
            band = np.zeros((_TILE_ROWS, across * _TILE_COLUMNS, *channels), image.dtype)
            band[: strip.stop - strip.start, :width] = image[strip]
            return band.reshape(_TILE_ROWS, across, -1).swapaxes(0, 1).copy()

        try:
            self._file = tempfile.TemporaryFile(prefix="tonewright-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            in_order(split(height, _TILE_ROWS), tiled, lambda band: self._file.write(band.data))
            self._file.flush()
        except OSError as error:
            cause = f"no room to work on so large an image: {error.strerror}"
            raise FileError(tempfile.gettempdir(), cause) from error

    def __getitem__(self, window: tuple[slice, slice]) -> Pixels:
        (top, bottom, _), (left, right, _) = map(slice.indices, window, self.shape)
        down = slice(top // _TILE_ROWS, -(-bottom // _TILE_ROWS))
        across = slice(left // _TILE_COLUMNS, -(-right // _TILE_COLUMNS))
        # Mapped anew each time, so that the pages do not add up in this process.
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            block = np.ndarray(self._layout, self.dtype, mapped)[down, across].swapaxes(1, 2).copy()
        block = block.reshape(len(block) * _TILE_ROWS, -1, *self.shape[2:])
        return block[top % _TILE_ROWS :, left % _TILE_COLUMNS :][: bottom - top, : right - left]

    def rows(self) -> Rows:
        return Rows(self.shape, self.dtype, lambda rows: self[rows, :])
