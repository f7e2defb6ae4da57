"""From a file to a scene."""

from os import PathLike
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from tonewright.colour import srgb_to_linear
from tonewright.errors import FileError
from tonewright.io.colorspace.encoding import from_name
from tonewright.repair import finite
from tonewright.scene import Scene

HDR_SUFFIXES = frozenset({".exr", ".hdr", ".pic", ".rgbe", ".pfm", ".tif", ".tiff"})
INPUT_SUFFIXES = HDR_SUFFIXES | {".jpg", ".jpeg", ".png"}

# The newer EXR reader cannot decode luminance/chroma files.
oiio.attribute("openexr:core", 0)


def find_images(folder: Path, *, recursive: bool = False) -> list[Path]:
    """The folder's readable images in name order, without hidden files."""
    return sorted(
        path
        for path in (folder.rglob("*") if recursive else folder.iterdir())
        if path.suffix.lower() in INPUT_SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def check_colorspace(name: str) -> None:
    """Raise InputError, listing the valid names, unless `read` accepts this one."""
    from_name(name)


def read(
    path: str | PathLike[str], *, layer: str | None = None, colorspace: str | None = None
) -> Scene:
    """Read an image as finite, scene-linear Rec. 709 RGB."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            if not file.read(1):
                raise FileError(path, "the file is empty")
    except OSError as error:
        raise FileError(path, error.strerror) from error
    source = oiio.ImageInput.open(str(path))
    if source is None:
        oiio.geterror()
        raise FileError(path, "not an image, or its header is damaged")
    try:
        spec = source.spec()
        pixels = source.read_image(oiio.FLOAT)
        if pixels is None:
            raise FileError(path, f"truncated or damaged: {source.geterror()}")
    finally:
        source.close()
    rgb = pixels[..., :3] if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)
    if spec.format.basetype in (oiio.UINT8, oiio.UINT16):
        rgb = srgb_to_linear(rgb)
    return Scene(finite(np.ascontiguousarray(rgb)))
