"""Images whose rows are made on demand, and operations that take those or arrays alike."""

import math
import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.image.strips import Result, in_order, split, strips_of

# A streamed image that must be held stays in memory up to this size.
HELD_BYTES = 110e6
# A window lies in a few runs of such tiles. Touching a page for each row doubles a turn's time.
_TILE_ROWS, _TILE_COLUMNS = 32, 64


@dataclass(frozen=True, eq=False)
class Rows:
    """Stands in for an array that is too large to hold. `rows[top:bottom]` must not be changed."""

    shape: tuple[int, ...]
    dtype: np.dtype
    make: Callable[[slice], Array]
    """Takes a slice with both ends, inside the image. Any thread may call it."""
    known_columns: Mapping[int, Array] = field(default_factory=dict)
    """Any other column costs a pass over the image."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        top, bottom, step = rows.indices(len(self))
        if step != 1 or top >= bottom:
            raise IndexError(f"{rows} is not a run of rows")
        return self.make(slice(top, bottom))


Image = Array | Rows


def whole(image: Image, strips: list[slice] | None = None) -> Array:
    """The image as an array. Rows are made in these strips, or else in the usual ones."""
    if not isinstance(image, Rows):
        return image
    array = np.empty(image.shape, image.dtype)
    strips = strips or strips_of(*image.shape[:2])
    in_order(strips, lambda rows: np.copyto(array[rows], image[rows]))
    return array


def as_rows(array: Array) -> Rows:
    return Rows(array.shape, array.dtype, array.__getitem__)


def same_kind(original: Image, made: Rows) -> Image:
    """`made` as it is if the original is streamed, and otherwise as an array."""
    return made if isinstance(original, Rows) else whole(made)


def whole_pair(colour: Image, alpha: Image | None) -> tuple[Array, Array | None]:
    """Colour and alpha as arrays, in one pass over their file."""
    if alpha is None or not isinstance(colour, Rows):
        return whole(colour), None if alpha is None else whole(alpha)
    arrays = np.empty(colour.shape, colour.dtype), np.empty(alpha.shape, alpha.dtype)

    def load(strip: slice) -> None:
        arrays[0][strip], arrays[1][strip] = colour[strip], alpha[strip]

    in_order(strips_of(*alpha.shape), load)
    return arrays


def cropped(image: Image, window: tuple[slice, slice]) -> Image:
    """The image's pixels in these rows and columns, with no copy."""
    if not isinstance(image, Rows):
        return image[window]
    rows, columns = range(len(image))[window[0]], range(image.shape[1])[window[1]]
    return Rows(
        (len(rows), len(columns), *image.shape[2:]),
        image.dtype,
        lambda part: image[rows.start + part.start : rows.start + part.stop][:, window[1]],
    )


def columns_of(image: Image, wanted: Sequence[int]) -> list[Array]:
    """These columns of the image."""
    if not isinstance(image, Rows):
        return [image[:, column] for column in wanted]
    if all(column in image.known_columns for column in wanted):
        return [image.known_columns[column] for column in wanted]
    return list(np.concatenate(per_strip(image, lambda part: part[:, wanted])).swapaxes(0, 1))


def sampled(images: Sequence[Image], step: int) -> list[Array]:
    """Every `step`th pixel of every `step`th row, of images of one size, in one pass."""
    tops = range(0, len(images[0]), step)
    rows = [[image[top : top + 1][:, ::step].copy() for image in images] for top in tops]
    return [np.concatenate(each) for each in zip(*rows, strict=True)]


def per_strip(image: Image, summarise: Callable[[Array], Result]) -> list[Result]:
    """What `summarise` gives for each strip, from the top down."""
    summaries: list[Result] = []
    in_order(strips_of(*image.shape[:2]), lambda strip: summarise(image[strip]), summaries.append)
    return summaries


def anywhere(image: Image, holds: Callable[[Array], object]) -> bool:
    """Whether the test holds for some strip. No more is read after one is found."""
    return any(holds(image[strip]) for strip in strips_of(*image.shape[:2]))


def held(image: Rows, strips: list[slice] | None = None) -> Rows:
    """Make the rows once and now, and keep them in memory or, if large, in a temporary file."""
    if image.nbytes <= HELD_BYTES:
        return as_rows(whole(image, strips))
    file = ArrayFile(image.shape, image.dtype)
    in_order(strips or strips_of(*image.shape[:2]), image.__getitem__, file.append)
    return Rows(image.shape, image.dtype, lambda rows: np.asarray(file)[rows])


def windows_of(image: Image) -> Callable[[tuple[slice, slice]], Array]:
    """Hold the image, and return a function that quickly gives any of its rows and columns."""
    if not isinstance(image, Rows) or image.nbytes <= HELD_BYTES:
        return whole(image).__getitem__
    (height, width, *channels), rows, columns = image.shape, _TILE_ROWS, _TILE_COLUMNS
    down, across = -(-height // rows), -(-width // columns)
    file = ArrayFile((down, across, rows, columns, *channels), image.dtype)

    def tiles(strip: slice) -> Array:
        band = np.zeros((rows, across * columns, *channels), image.dtype)
        band[: strip.stop - strip.start, :width] = image[strip]
        return band.reshape(rows, across, -1).swapaxes(0, 1).copy()

    def read(window: tuple[slice, slice]) -> Array:
        (top, bottom, _), (left, right, _) = map(slice.indices, window, image.shape)
        touched = np.s_[top // rows : -(-bottom // rows), left // columns : -(-right // columns)]
        block = np.asarray(file)[touched].swapaxes(1, 2)
        block = block.reshape(len(block) * rows, -1, *channels)
        return block[top % rows :, left % columns :][: bottom - top, : right - left]

    in_order(split(height, rows), tiles, file.append)
    return read


class ArrayFile:
    """An array in a nameless temporary file, which `numpy.asarray` maps into memory.

    Only the parts that are read take memory, and only while that array lives.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        with _needing_room():
            self._file = tempfile.TemporaryFile(prefix="tonewright-")  # noqa: SIM115 - closed below
        weakref.finalize(self, _discard, self._file)

    @classmethod
    def of(cls, array: Array) -> "ArrayFile":
        file = cls(array.shape, array.dtype)
        file.append(array)
        return file

    def append(self, values: Array) -> None:
        with _needing_room():
            self._file.write(np.ascontiguousarray(values).data)
            self._file.flush()

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped, self.dtype).reshape(self.shape)


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"no room in this temporary folder ({error.strerror}); set TMPDIR to another"
        raise FileError(tempfile.gettempdir(), cause) from error


def _discard(file: IO[bytes]) -> None:
    # On a full disk, closing fails again on what could not be written.
    with suppress(OSError):
        file.close()
