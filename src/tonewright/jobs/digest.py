"""The digest that names a source by its contents."""

import hashlib
import stat
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

from tonewright.errors import FileError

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
