"""Decode through OpenImageIO a band at a time, so that damage is met before memory is spent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from numpy.typing import DTypeLike

from tonewright.arrays import Pixels
from tonewright.io.refusals import Damaged, check_size, decoding

# The tallest block that any EXR compression uses.
_BAND_ROWS = 256
_TYPES = {"uint8": oiio.UINT8, "uint16": oiio.UINT16, "float16": oiio.HALF, "float32": oiio.FLOAT}

# The newer EXR reader cannot decode luminance/chroma files.
oiio.attribute("openexr:core", 0)
# This limit counts every layer, read or not. The pixel limit takes its place.
oiio.attribute("limits:imagesize_MB", 0)


@contextmanager
def opened(path: Path, format_name: str) -> Iterator[oiio.ImageInput]:
    config = oiio.ImageSpec()
    config["oiio:UnassociatedAlpha"] = 1
    with path.open("rb") as file, decoding():
        # OpenImageIO takes only names that are valid UTF-8.
        name = str(path)
        if not name.isprintable() and Path("/dev/fd").exists():
            name = f"/dev/fd/{file.fileno()}"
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


def bands(
    source: oiio.ImageInput,
    channels: range,
    dtype: DTypeLike,
    part: int = 0,
) -> Iterator[tuple[int, Pixels]]:
    """Each band's first row, counted from the top of the data, and its pixels."""
    spec, kind = source.spec(part), _TYPES[np.dtype(dtype).name]
    step = spec.tile_height * -(-_BAND_ROWS // spec.tile_height) if spec.tile_width else _BAND_ROWS
    first, stop, right = channels.start, channels.stop, spec.x + spec.width
    _collect_error(source)
    for top in range(0, spec.height, step):
        begin, end = spec.y + top, spec.y + min(top + step, spec.height)
        if spec.tile_width:
            band = source.read_tiles(part, 0, spec.x, right, begin, end, 0, 1, first, stop, kind)
        else:
            band = source.read_scanlines(part, 0, begin, end, 0, first, stop, kind)
        if _collect_error(source) or band is None:
            raise Damaged("some of the pixels cannot be decoded")
        yield top, band.reshape(-1, spec.width, len(channels))


def read_pixels(source: oiio.ImageInput) -> Pixels:
    """Grey or RGB, and any alpha, as 8- or 16-bit codes where the file has those, else floats."""
    spec = source.spec()
    check_size(spec.width, spec.height)
    colours = 3 if spec.nchannels >= 3 else 1
    count = colours + (spec.alpha_channel == colours)
    dtype = next((name for name, kind in _TYPES.items() if spec.format == kind), "float32")
    pixels = np.empty((spec.height, spec.width, count), dtype)
    for top, band in bands(source, range(count), dtype):
        pixels[top : top + len(band)] = band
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
