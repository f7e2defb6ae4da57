"""Files that appear whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tonewright.errors import FileError

_PARTIAL_PREFIX = ".tonewright-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden file beside `path`, which takes its place only if the block finishes.

    Write to it with Python's own files where possible: many libraries ignore a failed close.
    """
    partial = path.parent / f"{_partial_stem(path)}-{secrets.token_hex(6)}{path.suffix}"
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


def remove_leftovers(finished: Iterable[Path]) -> None:
    """Delete what a killed process had written of files that are now whole."""
    stems: dict[Path, set[str]] = {}
    for path in finished:
        stems.setdefault(path.parent, set()).add(_partial_stem(path))
    for folder, done in stems.items():
        for leftover in folder.glob(f"{_PARTIAL_PREFIX}*"):
            if leftover.stem.rpartition("-")[0] in done:
                with suppress(OSError):
                    leftover.unlink()


def _partial_stem(path: Path) -> str:
    """A digest, since the name itself may already be as long as names can be."""
    return _PARTIAL_PREFIX + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot make the folder: {error.strerror}") from error
