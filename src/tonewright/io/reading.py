"""From a file to a scene."""

import re
import stat
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np

from tonewright.errors import FileError
from tonewright.io.colorspace.encoding import from_name
from tonewright.io.linearise import linearise
from tonewright.io.refusals import BASE_LAYER, Unreadable
from tonewright.io.stored import Request, Stored
from tonewright.io.tags.xmp import is_full_panorama
from tonewright.scene import Scene

RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos",
    ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw",
})  # fmt: skip
INPUT_SUFFIXES = RAW_SUFFIXES | {
    ".exr", ".sxr", ".hdr", ".pic", ".rgbe", ".xyze", ".pfm", ".tif", ".tiff",
    ".png", ".jpg", ".jpeg", ".webp", ".avif", ".heic", ".heif", ".hif", ".jxl",
}  # fmt: skip

# How each reader's files begin. A reader is imported when a file needs it.
_SIGNATURES = {
    "exr": rb"v/1\x01",
    "radiance": rb"#\?[A-Z]",
    "pfm": rb"P[Ff]\s",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"RIFF....WEBP",
    "jxl": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "raw": rb"....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0",
    "heif": rb"....ftyp.*(avi[fs]|hei[cx]|mif1)",
}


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
    """Read an image as upright, finite, scene-linear Rec. 709 RGB.

    `layer` names an EXR layer; for any other file, "base" leaves its gain map out.
    `colorspace` overrules what the file says about its colours.
    """
    path = Path(path)
    request = Request(layer, None if colorspace is None else from_name(colorspace))
    try:
        stored = _read_stored(path, request)
        # Arithmetic on a signalling NaN warns, even while it is being repaired.
        with np.errstate(invalid="ignore"):
            rgb, alpha = linearise(stored)
    except Unreadable as error:
        raise FileError(path, error) from error
    except OSError as error:
        raise FileError(path, error.strerror or error) from error
    except MemoryError as error:
        raise FileError(path, "too large for this machine's memory") from error
    blocks = {"exif": stored.exif, "xmp": stored.xmp}
    metadata = {name: block for name, block in blocks.items() if block}
    return Scene(rgb, alpha, metadata, stored.panorama or is_full_panorama(stored.xmp) or None)


def _read_stored(path: Path, request: Request) -> Stored:
    name = _format_of(path)
    if name != "exr" and request.layer not in (None, BASE_LAYER):
        raise Unreadable(f"there is no layer {request.layer!r}; its only layer is {BASE_LAYER}")
    stored: Stored = import_module(f"tonewright.io.formats.{name}").read(path, request)
    return stored


def _format_of(path: Path) -> str:
    """By the content, except that most raw files differ from TIFF only in their names."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        raise Unreadable("a folder, not an image" if stat.S_ISDIR(mode) else "not a regular file")
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise Unreadable("the file is empty")
    name = next((name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.S)), None)
    if name in ("tiff", None) and path.suffix.lower() in RAW_SUFFIXES:
        return "raw"
    if name is None:
        raise Unreadable("not an image in a supported format")
    return name
