"""Write files whole or not at all, and never over one that changed in the meantime."""

import hashlib
import os
import secrets
import shutil
import stat
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from tonewright.errors import FileError

FileVersion = tuple[int, ...] | None
"""It differs after any change to a file. None stands for no file."""

_PARTIAL_PREFIX = ".tonewright-"
# What Windows says while a viewer, an indexer or a virus scanner has the file open.
_IN_USE_ERRORS = (5, 32, 33)
_RETRY_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5)


class Overtaken(FileError):
    """Someone else wrote the file first."""


def file_version(path: Path, *, follow_links: bool = False) -> FileVersion:
    try:
        status = path.stat(follow_symlinks=follow_links)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_identity(path: Path) -> object:
    """A key that all links to a file and all spellings of its name share. None for no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network drives, such as WebDAV on Windows, give every file the ID 0.
    return (status.st_dev, status.st_ino) if status.st_ino else canonical_name(path)


def canonical_name(path: Path) -> str:
    """A key that names share if macOS or Windows would take them for one file."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def is_read_only(path: Path) -> bool:
    """Whether the file is marked read-only, which a rename over it, or root, would ignore."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not (mode & stat.S_IWUSR and os.access(path, os.W_OK))


@contextmanager
def atomic_path(
    path: Path, expected: FileVersion | Literal["any"] = "any", *, keep_tags: bool = True
) -> Iterator[Path]:
    """Yield a hidden file beside `path`, which takes its place only if the block finishes.

    If `path` is by then not the `expected` version, it stays, and `Overtaken` is raised.
    The new file gets the old one's permissions and, with `keep_tags`, a Linux file manager's tags.
    Write with Python's own files where possible: many libraries ignore a failed close.
    """
    partial = path.parent / f"{_partial_stem(path)}-{secrets.token_hex(6)}{path.suffix}"
    if is_read_only(path):
        raise FileError(path, "is read-only")
    with _locked(path.parent, "shared"):
        try:
            partial.touch(exist_ok=False)
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if expected is None:
                _add(partial, path)
            else:
                # Some disks have neither permissions nor tags.
                with suppress(OSError):
                    (shutil.copystat if keep_tags else shutil.copymode)(path, partial)
                with suppress(OSError):
                    os.utime(partial)
                _replace(partial, path, expected)
        except OSError as error:
            raise FileError(path, f"cannot write: {error.strerror or error}") from error
        finally:
            with suppress(OSError):
                partial.unlink()


def _add(partial: Path, path: Path) -> None:
    """Give the finished file its name, unless that is taken."""
    try:
        try:
            os.link(partial, path)
        except OSError:
            # FAT and some network disks have no links, so the name is taken by an empty file.
            path.touch(exist_ok=False)
            _rename(partial, path)
    except FileExistsError:
        raise Overtaken(path, "appeared while this was being made, and is left alone") from None


def _replace(partial: Path, path: Path, expected: FileVersion | Literal["any"]) -> None:
    if expected == "any":
        _rename(partial, path)
        return
    with _locked(path, "exclusive"):
        if (found := file_version(path)) is None:
            _add(partial, path)
        elif found == expected:
            _rename(partial, path)
        else:
            raise Overtaken(path, "changed while its replacement was being made, and is left alone")


def _rename(partial: Path, path: Path) -> None:
    """Rename over `path`, waiting a few seconds for another program to let go of it."""
    before = file_version(path)
    for pause in _RETRY_SECONDS:
        try:
            partial.replace(path)
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE_ERRORS:
                raise
        time.sleep(pause)
        if file_version(path) != before:
            raise Overtaken(path, "was saved by another program meanwhile, and is left alone")
    partial.replace(path)


def remove_leftovers(finished: Iterable[Path]) -> None:
    """Delete what a killed process had written of files that are now whole.

    Every live writer shares a lock on its folder, and such a folder is left for a later run.
    """
    stems: dict[Path, set[str]] = {}
    for path in finished:
        stems.setdefault(path.parent, set()).add(_partial_stem(path))
    for folder, done in stems.items():
        with suppress(BlockingIOError), _locked(folder, "if free"):
            for leftover in folder.glob(f"{_PARTIAL_PREFIX}*"):
                if leftover.stem.rpartition("-")[0] in done:
                    with suppress(OSError):
                        leftover.unlink()


@contextmanager
def _locked(path: Path, how: Literal["shared", "exclusive", "if free"]) -> Iterator[None]:
    """Hold an advisory lock, where the disk has them. Windows itself guards an open file."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            kinds = {
                "shared": fcntl.LOCK_SH,
                "exclusive": fcntl.LOCK_EX,
                "if free": fcntl.LOCK_EX | fcntl.LOCK_NB,
            }
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, kinds[how])
            except BlockingIOError:
                raise
            except OSError:
                pass
        yield


def _partial_stem(path: Path) -> str:
    """How a part file's name starts: with a digest, since the name may be as long as names go."""
    return _PARTIAL_PREFIX + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot make the folder: {error.strerror}") from error
