"""The errors that a user can cause and fix. Each message is one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class TonewrightError(Exception):
    """Base of every error that Tonewright raises on purpose."""


class InputError(TonewrightError, ValueError):
    """An array or a setting that cannot be used."""


class FileError(TonewrightError):
    """A file that cannot be read or written."""

    def __init__(self, path: str | PathLike[str], cause: object) -> None:
        super().__init__(path, " ".join(str(cause).split()))

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


@contextmanager
def within_memory(path: str | PathLike[str]) -> Iterator[None]:
    """Running out of memory inside the block is this file's error."""
    try:
        yield
    except MemoryError as error:
        raise FileError(path, "too large for this machine's memory") from error
