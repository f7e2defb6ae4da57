"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tonewright.errors import FileError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden file beside `path`, which takes its place only if the block finishes.

    Write to it with Python's own files where possible: many libraries ignore a failed close.
    """
    partial = path.parent / f".tonewright-{secrets.token_hex(6)}{path.suffix}"
    try:
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        # A private file stays private. There may be no file yet, or no permissions on this disk.
        with suppress(OSError):
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot make the folder: {error.strerror}") from error
