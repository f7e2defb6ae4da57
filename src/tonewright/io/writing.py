"""From a picture to a file."""

from os import PathLike
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Pixels
from tonewright.errors import FileError, InputError
from tonewright.io.atomic import atomic_path
from tonewright.scene import Scene

# Output suffixes, and the bit depths that each can hold.
DEPTHS = {".jpg": (8,), ".jpeg": (8,), ".png": (8, 16), ".tif": (8, 16), ".tiff": (8, 16)}
ALPHA_SUFFIXES = frozenset({".png", ".tif", ".tiff"})


def write(
    path: str | PathLike[str],
    picture: Pixels,
    *,
    quality: int = 95,
    source: Scene | None = None,
    strip_metadata: bool = False,
    software: str = "Tonewright",
) -> None:
    """Save an sRGB picture, whole or not at all. The suffix picks the format."""
    path = Path(path)
    if path.suffix.lower() not in DEPTHS:
        raise InputError(f"cannot write {path.suffix!r}; choose from {', '.join(DEPTHS)}")
    pixels = np.ascontiguousarray(np.atleast_3d(picture))
    height, width, channels = pixels.shape
    deep = pixels.dtype != np.uint8 and 16 in DEPTHS[path.suffix.lower()]
    spec = oiio.ImageSpec(width, height, channels, oiio.UINT16 if deep else oiio.UINT8)
    spec["Software"] = software
    spec["DateTime"] = ""
    spec["oiio:UnassociatedAlpha"] = 1
    if path.suffix.lower() in (".jpg", ".jpeg"):
        spec["compression"] = f"jpeg:{quality}"
        spec["jpeg:subsampling"] = "4:4:4"
    with atomic_path(path) as partial:
        output = oiio.ImageOutput.create(str(partial))
        assert output is not None
        if not (output.open(str(partial), spec) and output.write_image(pixels) and output.close()):
            raise FileError(path, f"cannot write: {output.geterror()}")


def read_software(path: Path) -> str:
    """The `software` text that a file was written with; empty if it has none or is no image."""
    source = oiio.ImageInput.open(str(path))
    if source is None:
        oiio.geterror()
        return ""
    return str(source.spec().get_string_attribute("Software"))
