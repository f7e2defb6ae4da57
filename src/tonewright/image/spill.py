"""Hold a streamed image to read it in any order: if it is large, in a temporary file."""

import mmap
import tempfile
import weakref

import numpy as np

from tonewright.arrays import Pixels
from tonewright.errors import FileError
from tonewright.image.rows import Image, Rows, whole
from tonewright.image.strips import in_order, split, strips_of

# A smaller image stays in memory.
HELD_BYTES = 110e6
# A window lies in a few runs of such tiles, where it would touch a page for each of its rows.
_TILE = (32, 64)


def held(image: Rows, strips: list[slice] | None = None) -> Rows:
    """The same rows, made once and now, in these strips or the usual ones."""
    strips = strips or strips_of(*image.shape[:2])
    is_small = image.nbytes <= HELD_BYTES
    stored = filled(image, strips) if is_small else TileFile(image, (1, image.shape[1]), strips)
    return Rows(image.shape, image.dtype, lambda rows: stored[rows, :])


def windowed(image: Image) -> "Pixels | TileFile":
    """The image in a form that gives any `[rows, columns]` quickly."""
    if isinstance(image, Rows) and image.nbytes > HELD_BYTES:
        return TileFile(image, _TILE, split(len(image), _TILE[0]))
    return whole(image)


def filled(image: Rows, strips: list[slice]) -> Pixels:
    """The image as an array, made in these strips."""
    pixels = np.empty(image.shape, image.dtype)
    in_order(strips, lambda rows: np.copyto(pixels[rows], image[rows]))
    return pixels


class TileFile:
    """An image in tiles of this height and width. Any thread may read a window of it."""

    def __init__(self, image: Rows, tile: tuple[int, int], strips: list[slice]) -> None:
        """The image is read in `strips`, each of which starts at a row of tiles."""
        self.shape, self._dtype, self._tile = image.shape, image.dtype, tile
        (height, width, *channels), (rows, columns) = image.shape, tile
        self._layout = (-(-height // rows), -(-width // columns), rows, columns, *channels)

        def tiled(strip: slice) -> Pixels:
            band = image[strip]
            if any(missing := (-len(band) % rows, -width % columns)):
                band = np.pad(band, [(0, each) for each in (*missing, 0)[: band.ndim]])
            tiles = band.reshape(len(band) // rows, rows, self._layout[1], -1).swapaxes(1, 2)
            return np.ascontiguousarray(tiles)

        try:
            self._file = tempfile.TemporaryFile(prefix="tonewright-")  # noqa: SIM115 - closed below
            weakref.finalize(self, self._file.close)
            in_order(strips, tiled, lambda tiles: self._file.write(tiles.data))
            self._file.flush()
        except OSError as error:
            cause = f"no room to work on so large an image: {error.strerror}"
            raise FileError(tempfile.gettempdir(), cause) from error

    def __getitem__(self, window: tuple[slice, slice]) -> Pixels:
        (top, bottom, _), (left, right, _) = map(slice.indices, window, self.shape)
        rows, columns = self._tile
        touched = np.s_[top // rows : -(-bottom // rows), left // columns : -(-right // columns)]
        # Mapped anew each time, so that the pages do not add up in this process.
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            block = np.ndarray(self._layout, self._dtype, mapped)[touched].swapaxes(1, 2).copy()
        block = block.reshape(len(block) * rows, -1, *self.shape[2:])
        return block[top % rows :, left % columns :][: bottom - top, : right - left]
