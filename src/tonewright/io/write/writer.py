"""From a picture, or from linear light, to a file."""

import shutil
import tempfile
from collections.abc import Mapping
from io import TextIOBase
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Literal

from tonewright.errors import FileError, InputError
from tonewright.image.rows import Image
from tonewright.image.scene import AnyScene, Scene
from tonewright.io.atomic import atomic_path
from tonewright.io.write.encoder import (
    ALPHA_SUFFIXES,
    DEPTHS,
    HEADROOM_RANGE,
    RADIANCE_SUFFIXES,
    Encoder,
    check_gain_map,
)

__all__ = [
    "ALPHA_SUFFIXES",
    "DEPTHS",
    "HEADROOM_RANGE",
    "RADIANCE_SUFFIXES",
    "check_gain_map",
    "write",
]


def write(
    path: str | PathLike[str] | BinaryIO,
    picture: Image | Scene,
    *,
    format: str | None = None,
    quality: int = 95,
    source: AnyScene | None = None,
    max_bytes: int | str | None = None,
    strip_metadata: bool = False,
    strip_location: bool = False,
    copyright: str | None = None,
    gain_map: float | Literal["auto"] | None = None,
    gamut: str | None = None,
    background: str | None = None,
    record: Mapping[str, object] | None = None,
) -> None:
    """Save an image, whole or not at all, under a path or into a binary file object.

    `format`, such as "png", is by default the suffix of the file's name.

    `picture` is what `tonemap` returns: HxW, HxWx3 or HxWx4 with straight alpha, as uint8, uint16
    or floats from 0 to 1. `gamut`, "srgb" or "p3", says what its values are in, which an array
    from `tonemap` knows itself. For .exr, .hdr, .pfm and .dng it may be linear light instead: a
    scene, or other floats, with premultiplied alpha.

    `source` is the scene that the picture shows. It gives the panorama tags and, unless
    `strip_metadata` is set, the EXIF and XMP. `gain_map` makes a JPEG an Ultra HDR file, whose
    highlights reach that many stops above white; "auto" keeps a gain-map photograph's own, and
    gives any other 2. `background` is a CSS colour to put behind alpha.

    `max_bytes`, such as "2MB", lowers the quality until the file fits. `strip_location` leaves out
    only the position and place names. `copyright` is a notice to write in place of the source's.
    `record` is what a command notes in its outputs, to know them again.
    """
    name, suffix = _name_and_suffix(path, format)
    encoder = Encoder(
        name,
        suffix,
        quality,
        source,
        strip_metadata,
        record,
        "auto" if gain_map is True else gain_map,
        gamut and str(gamut).lower(),
        background,
        strip_location,
        copyright,
        max_bytes,
    )
    if isinstance(path, str | PathLike):
        with atomic_path(Path(path)) as partial:
            encoder.encode(picture, partial)
        return
    # The encoders seek, and a socket or a pipe cannot.
    try:
        with tempfile.TemporaryDirectory() as folder:
            encoder.encode(picture, encoded := Path(folder, f"encoded{suffix}"))
            with encoded.open("rb") as file:
                shutil.copyfileobj(file, path)
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise FileError(name, f"cannot write: {getattr(error, 'strerror', 0) or error}") from error


def _name_and_suffix(target: object, format: str | None) -> tuple[str, str]:
    if isinstance(target, str | PathLike):
        name = str(Path(target))
    elif hasattr(target, "write") and not isinstance(target, TextIOBase):
        own = getattr(target, "name", None)
        name = own if isinstance(own, str) else "file object"
    else:
        raise InputError(f"expected a path or a binary file object, not {type(target).__name__}")
    if format is None and not Path(name).suffix:
        raise InputError(f"{name} has no suffix to tell its format by; give format='png', say")
    suffix = Path(name).suffix if format is None else "." + str(format).lstrip(".")
    return name, suffix.lower()
