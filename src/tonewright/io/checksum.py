"""The SHA-256 of files: to name a source by its contents, and inside a model to show damage.

A file's own checksum is that of the whole file, with zeros in the checksum's place.
"""

import hashlib
import mmap
import stat
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

from tonewright.errors import FileError
from tonewright.io.atomic import atomic_path

_LABEL, _DIGITS = b"tonewright-sha256:", 64
BLANK_CHECKSUM = _LABEL.decode() + "0" * _DIGITS
"""A writer puts this in the file's metadata, and `write_with_checksum` fills it in."""
# After each block, a thread waits its turn for Python's lock.
_BLOCK_BYTES = 1 << 22


def digest(paths: Sequence[Path]) -> str:
    """The SHA-256 of the files' contents, one after another."""
    running = hashlib.sha256()
    for path in paths:
        try:
            # Opening a pipe would wait for a writer, and a device may never end.
            if stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
                raise FileError(path, "not a regular file")
            with path.open("rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    running.update(block)
        except OSError as error:
            raise FileError(path, error.strerror) from error
    return running.hexdigest()


def digest_ahead(path: Path) -> Future[str]:
    """Start a file's digest on a thread, which a command that ends early does not wait for."""
    result: Future[str] = Future()

    def work() -> None:
        try:
            result.set_result(digest([path]))
        except Exception as error:
            result.set_exception(error)

    Thread(target=work, daemon=True).start()
    return result


def write_with_checksum(path: Path, content: bytes) -> None:
    start = content.index(BLANK_CHECKSUM.encode()) + len(_LABEL)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.seek(start)
        file.write(hashlib.sha256(content).hexdigest().encode())


def verify_checksum(path: Path) -> bool:
    """Whether the file has a checksum. One that does not match is refused."""
    if not path.is_file():
        raise FileError(path, "is a folder, not a file" if path.is_dir() else "no such file")
    try:
        if path.stat().st_size == 0:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if (label := data.find(_LABEL)) < 0:
                return False
            start = label + len(_LABEL)
            found = hashlib.sha256(data[:start] + b"0" * _DIGITS)
            with memoryview(data) as view:
                found.update(view[start + _DIGITS :])
            stated = data[start : start + _DIGITS]
    except OSError as error:
        raise FileError(path, error.strerror) from error
    if stated != found.hexdigest().encode():
        raise FileError(path, "is damaged: its contents do not match its checksum")
    return True


def check_version(path: Path, version: int, newest: int, *, has_checksum: bool) -> None:
    """Refuse a model or checkpoint that is too new, or lacks the checksum of version 2 on."""
    if version > newest:
        raise FileError(path, "made by a newer Tonewright; upgrade to open it")
    if version != 1 and not has_checksum:
        raise FileError(path, "is damaged: its checksum is missing")
