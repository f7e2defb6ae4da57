"""From a file to a scene: find its format, let that format's module decode it, and linearise."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import BinaryIO

from tonewright.arrays import Array
from tonewright.errors import FileError, InputError
from tonewright.image.rows import Image, Rows
from tonewright.image.scene import AnyScene, Scene
from tonewright.io.colorspace import LINEAR, Encoding
from tonewright.io.colorspace.names import from_name
from tonewright.io.read import Request, Stored
from tonewright.io.read.linearise import to_scene
from tonewright.io.refusals import (
    BASE_LAYER,
    Unreadable,
    Unsupported,
    decoding,
    limiting_pixels,
    naming,
)

RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos",
    ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw",
})  # fmt: skip
INPUT_SUFFIXES = RAW_SUFFIXES | {
    ".exr", ".sxr", ".hdr", ".pic", ".rgbe", ".xyze", ".pfm", ".tif", ".tiff",
    ".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".heic", ".heif", ".hif", ".jxl",
    ".jxr", ".wdp",
}  # fmt: skip
UNSUPPORTED_SUFFIXES = frozenset({
    ".bmp", ".cin", ".dds", ".dpx", ".fit", ".fits", ".gif", ".gpr", ".jp2", ".ktx", ".ktx2",
    ".pgm", ".ppm", ".psb", ".psd", ".tga", ".x3f",
})  # fmt: skip

# How each reader's files begin. A reader is imported when a file needs it.
_SIGNATURES = {
    "exr": rb"v/1\x01",
    "radiance": rb"#\?[A-Z]",
    "pfm": rb"P[Ff]\s",
    "raw": rb"....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0|II\*\0....CR\x02|II....HEAPCCDR|\0MRM",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"RIFF....WEBP",
    "jxl": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "jxr": rb"II\xbc",
    "heif": rb"....ftyp.*(avi[fs]|hei[cx]|hev[cx]|mif[123]|msf1)",
}
# Formats without a reader, which are named so that no one takes the file for a broken one.
_OTHER_SIGNATURES = {
    "BMP": rb"BM....\0\0\0\0",
    "Cineon": rb"\x80\x2a\x5f\xd7|\xd7\x5f\x2a\x80",
    "DDS": rb"DDS ",
    "DPX": rb"SDPX|XPDS",
    "FITS": rb"SIMPLE  =",
    "GIF": rb"GIF8[79]a",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "KTX": rb"\xabKTX",
    "Netpbm": rb"P[1-7]\s",
    "Photoshop": rb"8BPS",
}


def find_images(
    folder: Path,
    *,
    recursive: bool = False,
    on_error: Callable[[FileError], None] | None = None,
    suffixes: Collection[str] = INPUT_SUFFIXES,
) -> list[Path]:
    """The folder's images in name order, without hidden files and folders, pipes or devices.

    A folder that cannot be listed raises FileError, or is handed to `on_error`.
    """

    def unreadable(error: OSError) -> None:
        problem = FileError(error.filename, error.strerror)
        if on_error is None:
            raise problem from error
        on_error(problem)

    found: list[Path] = []
    for parent, subfolders, names in os.walk(folder, onerror=unreadable):
        subfolders[:] = sorted(name for name in subfolders if recursive and name[0] != ".")
        files = (Path(parent, name) for name in names if name[0] != ".")
        found += (file for file in files if file.suffix.lower() in suffixes)
    # A broken link is kept, so that reading it names the cause.
    return sorted(file for file in found if not os.access(file, os.F_OK) or file.is_file())


def check_colorspace(name: str | None, ocio: str | PathLike[str] | None = None) -> Encoding | None:
    """The colour space of this name. Raises InputError, listing the valid names, if it is none."""
    if name is None and ocio is not None:
        raise InputError(
            "an OpenColorIO config needs --colorspace, to name the input's space in it"
        )
    return None if name is None else from_name(name, ocio)


def colorspace_digest(name: str | None, ocio: str | PathLike[str] | None = None) -> str:
    """A hash of what an OpenColorIO config makes the name mean. Empty for other names."""
    return (check_colorspace(name, ocio) or LINEAR).digest


def read(
    path: str | PathLike[str] | BinaryIO,
    *,
    layer: str | None = None,
    colorspace: str | None = None,
    ocio: str | PathLike[str] | None = None,
    max_pixels: int | None = None,
) -> Scene:
    """Read an image as upright, finite, scene-linear Rec. 709 RGB.

    `path` may also be a binary file object, which is read from where it stands to its end.
    `layer` names an EXR layer; for any other file, "base" leaves its gain map out.
    `colorspace` overrules what the file says about its colours, and `ocio` is an OpenColorIO config
    that defines that name. A picture of more than `max_pixels` is refused by its header.
    `metadata["notices"]` has a line for each part that was left out.
    """
    if layer is not None and not isinstance(layer, str):
        raise InputError(f"a layer is named by text, not {type(layer).__name__}")
    with (
        limiting_pixels(max_pixels),
        _on_disk(path) as file,
        opened_scene(file, layer, colorspace, ocio) as scene,
    ):
        assert isinstance(scene, Scene)
        return scene


@contextmanager
def _on_disk(source: str | PathLike[str] | BinaryIO) -> Iterator[Path]:
    """The path, or a copy of the file object: OpenImageIO opens only named files."""
    if isinstance(source, str | PathLike):
        yield Path(os.fsdecode(source))
        return
    try:
        is_binary = isinstance(source.read(0), bytes)
    except (AttributeError, TypeError, ValueError, OSError):
        is_binary = False
    if not is_binary:
        kind = type(source).__name__
        raise InputError(f"expected a path or a file open for binary reading, not this {kind}")
    name = getattr(source, "name", None)
    name = name if isinstance(name, str) else "<file object>"
    suffix = Path(name).suffix.lower()
    with TemporaryDirectory(prefix="tonewright-") as folder:
        copy = Path(folder, "input" + (suffix if suffix in RAW_SUFFIXES else ""))
        with naming(name), copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        try:
            yield copy
        except FileError as error:
            raise FileError(name, error.args[1]) from error


@contextmanager
def opened_scene(
    path: Path,
    layer: str | None,
    colorspace: str | None,
    ocio: str | PathLike[str] | None = None,
    *,
    stream_above: int | None = None,
) -> Iterator[AnyScene]:
    """Open the scene as `read` does, but streamed if it would take over `stream_above` bytes.

    A stream holds the pixels as the file stores them if those fit, or if the format can be decoded
    only whole. It can be used only inside the block.
    """
    request = Request(layer, check_colorspace(colorspace, ocio), stream_above)
    with request.files:
        # With no name for the scene here, the caller can free its pixels inside the block.
        yield _scene(path, request)


def layer_names(path: Path) -> list[str]:
    """The EXR layers that `read` can pick; none for another or an unreadable file."""
    with suppress(Unreadable, OSError), decoding():
        if _format_of(path) == "exr":
            return list(_reader("exr").layer_names(path))
    return []


def read_exif(path: Path) -> bytes:
    """The EXIF block that `read` gives, from the header alone where the format allows."""
    with suppress(Unreadable, OSError), decoding():
        from_header = getattr(_reader(_format_of(path)), "read_exif", None)
        if from_header and (block := from_header(path)) is not None:
            return bytes(block)
    # This also names the cause if the file is unreadable.
    return bytes(read(path).metadata.get("exif", b""))


def _scene(path: Path, request: Request) -> AnyScene:
    with naming(path):
        state, name = _file_state(path), _format_of(path)
        if name != "exr" and (layer := request.layer) is not None:
            if layer.strip().lower() != BASE_LAYER:
                raise Unreadable(f"there is no layer {layer!r}; its only layer is {BASE_LAYER}")
            request = replace(request, layer=BASE_LAYER)
        with decoding():
            stored: Stored = _reader(name).read(path, request)
        scene = to_scene(stored.with_pixels(lambda image: _watched(image, path, state)), request)
    if isinstance(scene, Scene):
        request.files.close()
    return scene


def _watched(image: Image, path: Path, state: object) -> Image:
    """Make rows name their file in an error, and never mix two versions of it."""

    def make(rows: slice) -> Array:
        with naming(path):
            pixels = image[rows]
            if _file_state(path) != state:
                raise Unreadable("the file changed while it was being read")
            return pixels

    return replace(image, make=make) if isinstance(image, Rows) else image


def _file_state(path: Path) -> object:
    """Something that changes whenever the file is written."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _reader(name: str) -> ModuleType:
    return import_module(f"tonewright.io.read.{name}")


def _format_of(path: Path) -> str:
    """The name of the file's reader, by its content. Only TIFF-like raw files need a suffix."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        raise Unreadable("a folder, not an image" if stat.S_ISDIR(mode) else "not a regular file")
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise Unreadable("the file is empty")
    name = _recognised(start, _SIGNATURES)
    if name in ("tiff", None) and path.suffix.lower() in RAW_SUFFIXES:
        return "raw"
    if other := _recognised(start, _OTHER_SIGNATURES):
        raise Unsupported(f"the {other} format", "save it as EXR, TIFF or PNG")
    if name is None:
        raise Unreadable("not an image in a supported format")
    return name


def _recognised(start: bytes, signatures: dict[str, bytes]) -> str | None:
    return next((name for name, mark in signatures.items() if re.match(mark, start, re.S)), None)
