"""Catch what a C library prints, when it offers no other way to hear of an error."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def intercepted(prefix: bytes) -> Iterator[list[bytes]]:
    """Collect the block's lines that contain `prefix`. Other threads' output is passed on."""
    lines: list[bytes] = []
    with _ONE_AT_A_TIME, tempfile.TemporaryFile() as capture:
        original = os.dup(_STDERR)
        os.dup2(capture.fileno(), _STDERR)
        try:
            yield lines
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
            capture.seek(0)
            for line in capture:
                others, found, ours = line.partition(prefix)
                os.write(_STDERR, others)
                if found:
                    lines.append(ours)
