"""Decode through OpenImageIO, turning its errors into refusals."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Array
from tonewright.image.rows import Rows
from tonewright.image.strips import thread_count
from tonewright.io.read.bands import banded
from tonewright.io.refusals import Damaged, Unsupported, check_size

_TYPES: dict[np.dtype, oiio.BASETYPE] = {
    np.dtype(np.uint8): oiio.UINT8,
    np.dtype(np.uint16): oiio.UINT16,
    np.dtype(np.float16): oiio.HALF,
    np.dtype(np.float32): oiio.FLOAT,
}
_TALLEST_BLOCK = 256
# What `thread_count` stops at when no limit was set.
_MANY_THREADS = 16
_SIZE_LIMIT = "limits:imagesize_MB"
# OpenImageIO's settings are the whole process's, so one thread changes them at a time.
_CHANGING_SETTINGS = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_CHANGING_SETTINGS.acquire,
        after_in_parent=_CHANGING_SETTINGS.release,
        after_in_child=_CHANGING_SETTINGS.release,
    )

Result = TypeVar("Result")


@contextmanager
def opened(path: Path, format_name: str) -> Iterator[oiio.ImageInput]:
    """Open the file, which OpenImageIO must take for the format of that name."""
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    with path.open("rb") as file:
        # OpenImageIO takes only names that are valid UTF-8.
        name = str(path)
        if not name.isprintable() and Path("/dev/fd").exists():
            name = f"/dev/fd/{file.fileno()}"
        _follow_thread_limit()
        source, error = _attempt(lambda: oiio.ImageInput.open(name, config), oiio.geterror)
        if source is None and "Subsampled channels" in error:
            raise SubsampledChannels("subsampled EXR channels other than luminance and chroma")
        if source is None or source.format_name() != format_name:
            raise Damaged("the header cannot be read")
        try:
            yield source
        finally:
            source.close()
            # An error that nobody collects is printed when the reader is destroyed.
            _error_from(source.geterror)


class SubsampledChannels(Unsupported):
    """Only OpenImageIO's older EXR reader takes these, and only as luminance and chroma."""


def part_spec(source: oiio.ImageInput, part: int) -> oiio.ImageSpec:
    """The header of one part of the file."""
    return _attempt(lambda: source.spec(part), source.geterror)[0]


def _follow_thread_limit() -> None:
    """Pass a limit set by `limit_threads` on to OpenImageIO. Without one, leave it as it is."""
    if thread_count() < min(cv2.getNumberOfCPUs(), _MANY_THREADS):
        for name in ("threads", "exr_threads"):
            oiio.attribute(name, thread_count())


def _attempt(call: Callable[[], Result], geterror: Callable[[], str]) -> tuple[Result, str]:
    """Make a call, and give its result and its error message.

    OpenImageIO's size limit counts every layer, read or not, and assumes that all is held at once.
    A call that meets it is repeated without it, and the limit is put back.
    """
    result = call()
    if _SIZE_LIMIT not in (error := _error_from(geterror)):
        return result, error
    with _CHANGING_SETTINGS:
        limit = oiio.get_int_attribute(_SIZE_LIMIT)
        oiio.attribute(_SIZE_LIMIT, 0)
        try:
            return call(), _error_from(geterror)
        finally:
            oiio.attribute(_SIZE_LIMIT, limit)


def pixel_rows(source: oiio.ImageInput) -> Rows:
    """Grey or RGB, and any alpha: 8- or 16-bit codes where the file has those, or else floats."""
    spec = source.spec()
    check_size(spec.width, spec.height)
    if spec.depth > 1:
        raise Unsupported("a volume, not a picture")
    colours = 3 if spec.nchannels >= 3 else 1
    dtype = next((each for each, kind in _TYPES.items() if spec.format == kind), np.float32)
    return read_rows(source, 0, range(colours + (spec.alpha_channel == colours)), np.dtype(dtype))


def read_rows(source: oiio.ImageInput, part: int, channels: range, dtype: np.dtype) -> Rows:
    """HxWxC rows of the part's data window, decoded for as long as the source is open."""
    spec, kind = part_spec(source, part), _TYPES[dtype]
    first, stop, right = channels.start, channels.stop, spec.x + spec.width

    def read(rows: slice) -> Array | None:
        begin, end = spec.y + rows.start, spec.y + rows.stop
        if spec.tile_width:
            return source.read_tiles(part, 0, spec.x, right, begin, end, 0, 1, first, stop, kind)
        return source.read_scanlines(part, 0, begin, end, 0, first, stop, kind)

    def decode(rows: slice) -> Array:
        pixels, error = _attempt(lambda: read(rows), source.geterror)
        if error or pixels is None:
            raise Damaged("some of the pixels cannot be decoded")
        return pixels

    return banded((spec.height, spec.width, len(channels)), dtype, _block_rows(spec), decode)


def _block_rows(spec: oiio.ImageSpec) -> int:
    """A multiple of the rows that the file compresses together."""
    if spec.tile_width:
        return spec.tile_height
    if 0 < (strip := spec.get_int_attribute("tiff:RowsPerStrip")) <= _TALLEST_BLOCK:
        return strip
    is_tall = spec.get_string_attribute("compression").startswith(("dwab", "htj2k"))
    return _TALLEST_BLOCK if is_tall else 32


def icc_profile(spec: oiio.ImageSpec) -> bytes:
    profile = spec.getattribute("ICCProfile")
    return b"" if profile is None else np.asarray(profile, np.uint8).tobytes()


def _error_from(geterror: Callable[[], str]) -> str:
    try:
        return geterror()
    except UnicodeDecodeError:
        return "an error that quotes damaged bytes"
