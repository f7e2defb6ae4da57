"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tonewright.errors import FileError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden file beside `path`, which takes its place only if the block finishes."""
    partial = path.with_name(f".tonewright-{secrets.token_hex(6)}{path.suffix}")
    try:
        partial.touch(exist_ok=False)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror or error}") from error
