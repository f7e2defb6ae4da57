"""Why a file is not read, and the guards that turn a decoder's failure into such a cause."""

import errno
import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from pathlib import Path

from tonewright.errors import FileError, InputError

PIXEL_LIMIT = 2_500_000_000
_pixel_limit = ContextVar("pixel_limit", default=PIXEL_LIMIT)
BASE_LAYER = "base"
_DECODER_LOGS = ("imagecodecs", "tifffile")


class Unreadable(Exception):
    """A file cannot be read. The message gives the cause, and `naming` adds the file's name."""


class Damaged(Unreadable):
    def __init__(self, detail: object) -> None:
        super().__init__(f"truncated or damaged: {detail}")


class UnknownColorspace(Unreadable):
    def __init__(self, detail: str) -> None:
        super().__init__(f"{detail}; name the colour space with --colorspace")


class Unsupported(Unreadable):
    """A file that may well be valid, with a feature that no decoder here has."""

    def __init__(self, feature: str, remedy: str = "") -> None:
        super().__init__(f"unsupported: {feature}" + (f"; {remedy}" if remedy else ""))


class UnusableGainMap(Unreadable):
    """A gain map cannot be applied, though the base picture can still be shown."""


class UnusableProfile(Unreadable):
    """An ICC profile cannot be applied, though the picture can still be shown without it."""


def check_size(width: int, height: int) -> None:
    """Refuse a header's claim before anything is allocated for it."""
    if width < 1 or height < 1:
        raise Damaged(f"the header claims {width} x {height} pixels")
    if width * height > (limit := _pixel_limit.get()):
        stated = f"{limit / 1e9:g} gigapixels" if limit == PIXEL_LIMIT else f"{limit:,} pixels"
        raise Unreadable(f"the header claims {width} x {height} pixels, over the limit of {stated}")


@contextmanager
def limiting_pixels(limit: int | None) -> Iterator[None]:
    """Lower the limit of `check_size` inside the block, for this thread alone."""
    if limit is not None and (not isinstance(limit, Real) or not limit >= 1):
        raise InputError(f"max_pixels is a number of 1 or more, not {limit!r}")
    token = _pixel_limit.set(int(min(limit or PIXEL_LIMIT, _pixel_limit.get())))
    try:
        yield
    finally:
        _pixel_limit.reset(token)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Turn what goes wrong inside the block into a FileError that names this file."""
    try:
        yield
    except Unreadable as error:
        raise FileError(path, error) from error
    except OSError as error:
        raise FileError(path, error.strerror or error) from error
    except MemoryError as error:
        raise FileError(path, "too large for this machine's memory") from error


@contextmanager
def decoding() -> Iterator[None]:
    """Whatever a decoder raises inside the block means that its input is damaged.

    What it logs on this thread is dropped: that is about tags, or repeats the refusal.
    """
    thread = threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    for name in _DECODER_LOGS:
        logging.getLogger(name).addFilter(is_from_elsewhere)
    try:
        yield
    except (Unreadable, MemoryError, ImportError):
        raise
    except Exception as error:
        # A full or failing disk is no fault of the file's. A seek to a nonsensical place is.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Damaged(error) from error
    finally:
        for name in _DECODER_LOGS:
            logging.getLogger(name).removeFilter(is_from_elsewhere)


def run_isolated(script: str, *arguments: object, stdin: bytes = b"") -> int:
    """Run Python in a process of its own, for a library that may crash or print. 0 is success.

    The script finds this process's packages, and its arguments in `sys.argv`.
    """
    paths = [each for each in sys.path if each]
    command = [sys.executable, "-P", "-c", f"import sys\nsys.path += {paths!r}\n{script}"]
    done = subprocess.run([*command, *map(str, arguments)], input=stdin, capture_output=True)
    return done.returncode
