"""Decode through OpenImageIO, turning its errors into refusals."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Pixels
from tonewright.io.refusals import Damaged, Unreadable, check_size, decoding
from tonewright.strips import thread_count

_KEPT_TYPES = (oiio.UINT8, oiio.UINT16, oiio.HALF)
_CHOOSING_READER = threading.Lock()

# This limit counts every layer, read or not. The pixel limit takes its place.
oiio.attribute("limits:imagesize_MB", 0)


@contextmanager
def opened(path: Path, format_name: str, *, older_exr: bool = False) -> Iterator[oiio.ImageInput]:
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    with path.open("rb") as file, decoding():
        # OpenImageIO takes only names that are valid UTF-8.
        name = str(path)
        if not name.isprintable() and Path("/dev/fd").exists():
            name = f"/dev/fd/{file.fileno()}"
        with _CHOOSING_READER:
            oiio.attribute("threads", thread_count())
            oiio.attribute("exr_threads", thread_count())
            oiio.attribute("openexr:core", int(not older_exr))
            source = oiio.ImageInput.open(name, config)
        if source is None or source.format_name() != format_name:
            with suppress(UnicodeDecodeError):
                oiio.geterror()
            raise Damaged("the header cannot be read")
        try:
            yield source
        finally:
            source.close()
            # An error that nobody collects is printed when the reader is destroyed.
            _collect_error(source)


def read_pixels(source: oiio.ImageInput) -> Pixels:
    """Grey or RGB, and any alpha, as 8- or 16-bit codes where the file has those, else floats."""
    spec = source.spec()
    check_size(spec.width, spec.height)
    if spec.depth > 1:
        raise Unreadable("a volume, not a picture")
    _collect_error(source)
    kind = spec.format if spec.format in _KEPT_TYPES else oiio.FLOAT
    return checked(source, source.read_image(0, 0, 0, shown_channels(spec), kind))


def shown_channels(spec: oiio.ImageSpec) -> int:
    """How many channels, from the first, are colour and alpha."""
    colours = 3 if spec.nchannels >= 3 else 1
    return colours + (spec.alpha_channel == colours)


def checked(source: oiio.ImageInput, pixels: Pixels | None) -> Pixels:
    """What a read gave, unless it failed in any part."""
    if _collect_error(source) or pixels is None:
        raise Damaged("some of the pixels cannot be decoded")
    return pixels


def icc_profile(spec: oiio.ImageSpec) -> bytes:
    profile = spec.getattribute("ICCProfile")
    return b"" if profile is None else np.asarray(profile, np.uint8).tobytes()


def _collect_error(source: oiio.ImageInput) -> bool:
    """Whether there was one. Its text may quote damaged bytes."""
    failed = source.has_error
    with suppress(UnicodeDecodeError):
        source.geterror()
    return failed
