"""Images whose rows are made on demand, and operations that take those or arrays alike."""

import math
import mmap
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tonewright.arrays import Pixels
from tonewright.errors import FileError
from tonewright.image.strips import Result, in_order, split, strips_of


@dataclass(frozen=True, eq=False)
class Rows:
    """Stands in for an array that is too large to hold. `rows[top:bottom]` must not be changed."""

    shape: tuple[int, ...]
    dtype: np.dtype
    make: Callable[[slice], Pixels]
    """Takes a slice with both ends, inside the image. Any thread may call it."""
    known_columns: Mapping[int, Pixels] = field(default_factory=dict)
    """Any other column costs a pass over the image."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Pixels:
        top, bottom, step = rows.indices(len(self))
        if step != 1 or top >= bottom:
            raise IndexError(f"{rows} is not a run of rows")
        return self.make(slice(top, bottom))


Image = Pixels | Rows


def whole(image: Image) -> Pixels:
    """The image as an array."""
    if not isinstance(image, Rows):
        return image
    array = np.empty(image.shape, image.dtype)
    in_order(strips_of(*image.shape[:2]), lambda strip: np.copyto(array[strip], image[strip]))
    return array


def whole_pair(colour: Image, alpha: Image | None) -> tuple[Pixels, Pixels | None]:
    """Both as arrays, in one pass."""
    if alpha is None or not isinstance(colour, Rows):
        return whole(colour), None if alpha is None else whole(alpha)
    arrays = np.empty(colour.shape, colour.dtype), np.empty(alpha.shape, alpha.dtype)

    def load(strip: slice) -> None:
        arrays[0][strip], arrays[1][strip] = colour[strip], alpha[strip]

    in_order(strips_of(*alpha.shape), load)
    return arrays


def cropped(image: Image, window: tuple[slice, slice]) -> Image:
    if not isinstance(image, Rows):
        return image[window]
    rows, columns = range(len(image))[window[0]], range(image.shape[1])[window[1]]
    return Rows(
        (len(rows), len(columns), *image.shape[2:]),
        image.dtype,
        lambda part: image[rows.start + part.start : rows.start + part.stop][:, window[1]],
    )


def columns_of(image: Image, wanted: Sequence[int]) -> list[Pixels]:
    if not isinstance(image, Rows):
        return [image[:, column] for column in wanted]
    if all(column in image.known_columns for column in wanted):
        return [image.known_columns[column] for column in wanted]
    return list(np.concatenate(per_strip(image, lambda part: part[:, wanted])).swapaxes(0, 1))


def sampled(images: Sequence[Image], step: int) -> list[Pixels]:
    """Every `step`th pixel of every `step`th row, of images of one size, in one pass."""
    tops = range(0, len(images[0]), step)
    rows = [[image[top : top + 1][:, ::step].copy() for image in images] for top in tops]
    return [np.concatenate(each) for each in zip(*rows, strict=True)]


def per_strip(image: Image, summarise: Callable[[Pixels], Result]) -> list[Result]:
    """Something small from each strip, from the top down."""
    summaries: list[Result] = []
    in_order(strips_of(*image.shape[:2]), lambda strip: summarise(image[strip]), summaries.append)
    return summaries


def anywhere(image: Image, holds: Callable[[Pixels], object]) -> bool:
    """Whether the test holds for some strip. No more is read after one is found."""
    return any(holds(image[strip]) for strip in strips_of(*image.shape[:2]))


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
