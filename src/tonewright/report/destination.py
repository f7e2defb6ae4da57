"""The file that a page goes to, and when it may take the place of another."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tonewright import __version__
from tonewright.errors import FileError
from tonewright.io.atomic import atomic_path
from tonewright.jobs.digest import digest

# The page's own digest is part of the mark, so a page that someone edited stops being Tonewright's.
_MARK = "<!doctype html><!-- Tonewright inputs={} page={} -->\n"
_MARK_PATTERN = re.compile(_MARK.format(r"(\w+)", r"(\w+)").encode())


def fingerprint(files: Iterable[Path], settings: object) -> str:
    """A digest of everything that decides a page. An unreadable file counts by its name."""
    parts = [__version__, settings]
    for path in files:
        parts.append(path.name)
        with suppress(FileError):
            parts.append(digest([path]))
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Destination:
    """Checks the path when it is made, so that a long comparison does not end in a refusal."""

    def __init__(self, path: Path, inputs: str, *, overwrite: bool) -> None:
        self._path, self._inputs, self._overwrite = path, inputs, overwrite
        self._check()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(path.parent, f"cannot make the folder: {error.strerror}") from error
        if not os.access(path.parent, os.W_OK):
            raise FileError(path, "cannot write: the folder is read-only")

    def write(self, page: str) -> None:
        content = page.encode()
        mark = _MARK.format(self._inputs, hashlib.sha256(content).hexdigest())
        self._check()
        with atomic_path(self._path) as partial:
            partial.write_bytes(mark.encode() + content)

    def _check(self) -> None:
        if not os.path.lexists(self._path):
            return
        inputs = self._recorded_inputs()
        if inputs is None:
            raise FileError(self._path, "exists and Tonewright did not write it; use another name")
        if inputs != self._inputs and not self._overwrite:
            raise FileError(self._path, "was made from other images or settings; add --overwrite")

    def _recorded_inputs(self) -> str | None:
        with suppress(OSError):
            if self._path.is_file():
                with self._path.open("rb") as file:
                    mark = _MARK_PATTERN.fullmatch(file.readline(256))
                    if mark and hashlib.sha256(file.read()).hexdigest() == mark[2].decode():
                        return mark[1].decode()
        return None
