"""OpenEXR."""

import re
import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Floats
from tonewright.image.rows import Image, Rows
from tonewright.io.colorspace import LINEAR, Encoding, primaries, transfer
from tonewright.io.colorspace.names import from_interop_id
from tonewright.io.read.exr_header import Layer, choose, exif_of, exposure_of, layers_of
from tonewright.io.read.openimageio import Subsampled, opened, part_specs, read_rows
from tonewright.io.read.resample import as_panorama, with_square_pixels
from tonewright.io.read.stored import Request, Stored
from tonewright.io.refusals import Damaged, UnknownColorspace, Unsupported, check_size, run_isolated

_HEADER_BYTES = 1 << 18
_WINDOW = re.compile(rb"(?:data|display)Window\0box2i\0\x10\0\0\0(.{16})", re.S)
_CHROMA_CHANNEL = re.compile(rb"BY\0.{8}\x02\0\0\0\x02\0\0\0", re.S)
_NO_COLOUR_SPACE = ("", "unknown", "data")
_CONVERT_CHROMA = """
import os
import OpenImageIO as oiio
os.chdir(sys.argv[1])
oiio.attribute("openexr:core", 0)
image = oiio.ImageBuf("chroma.exr")
is_read = image.read(force=True)
image.specmod().attribute("compression", "none")
image.specmod().attribute("DateTime", image.spec().get_string_attribute("DateTime"))
sys.exit(not (is_read and image.write("rgb.exr")))
"""


def read(path: Path, request: Request) -> Stored:
    with ExitStack() as files:
        source = files.enter_context(_opened(path))
        parts = part_specs(source)
        layers = layers_of(parts)
        flat = [layer for layer in layers if not parts[layer.part].deep]
        layer = choose(flat if flat and request.layer is None else layers, request.layer)
        spec = parts[layer.part]
        if spec.deep:
            raise Unsupported("deep EXR", "flatten it first")
        layout = spec.get_string_attribute("textureformat")
        if is_cube := layout == "CubeFace Environment":
            # OpenImageIO takes the first of the six faces for the display window.
            spec.roi_full = spec.roi
        check_size(spec.width, spec.height)
        check_size(spec.full_width, spec.full_height)
        is_light = layer.is_light and spec.get_string_attribute("colorInteropID") != "data"
        exposure, evidence = exposure_of([parts[0], spec], layers) if is_light else (None, None)
        aspect = spec.get_float_attribute("PixelAspectRatio", 1)
        colour, alpha = _display_window(source, spec, layer)

        def shown(image: Rows) -> Image:
            return as_panorama(image) if is_cube else with_square_pixels(image, aspect)

        stored = Stored(
            shown(colour),
            None if alpha is None else shown(alpha),
            request.encoding or _encoding(spec) or _encoding(parts[0]) or LINEAR,
            premultiplied=True,
            orientation=spec.get_int_attribute("Orientation", 1),
            exif=exif_of(spec) or exif_of(parts[0]),
            xmp=spec.get_string_attribute("xmp").encode(errors="surrogateescape"),
            panorama=is_cube or layout == "LatLong Environment",
            exposure=exposure,
            render_evidence=evidence,
        )
        request.files.push(files.pop_all())
        return stored


def read_exif(path: Path) -> bytes:
    """The EXIF block, without decoding the pixels."""
    with _opened(path) as source:
        parts = part_specs(source)
        layer = choose(layers_of(parts), None)
        return exif_of(parts[layer.part]) or exif_of(parts[0]) or b""


def layer_names(path: Path) -> list[str]:
    with _opened(path) as source:
        return [layer.name for layer in layers_of(part_specs(source))]


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    # OpenEXR sizes its tables by the windows as it opens the file.
    for window in _WINDOW.findall(header):
        left, top, right, bottom = struct.unpack("<4i", window)
        check_size(right - left + 1, bottom - top + 1)
    with ExitStack() as files:
        try:
            source = files.enter_context(opened(path, "openexr"))
        except Subsampled:
            if not _CHROMA_CHANNEL.search(header):
                raise
            folder = Path(files.enter_context(TemporaryDirectory(prefix="tonewright-")))
            source = files.enter_context(opened(_as_rgb(path, folder), "openexr"))
        yield source


def _as_rgb(path: Path, folder: Path) -> Path:
    """An RGB copy of a luminance/chroma file.

    Only OpenImageIO's older reader decodes those. It is chosen for a whole process and prints its
    errors, so it gets a process of its own.
    """
    shutil.copyfile(path, folder / "chroma.exr")
    if run_isolated(_CONVERT_CHROMA, folder):
        raise Damaged("some of the pixels cannot be decoded")
    return folder / "rgb.exr"


def _encoding(spec: oiio.ImageSpec) -> Encoding | None:
    interop_id = spec.get_string_attribute("colorInteropID")
    if interop_id not in _NO_COLOUR_SPACE and (named := from_interop_id(interop_id)):
        return named
    chromaticities = spec.getattribute("chromaticities")
    if isinstance(chromaticities, tuple) and len(chromaticities) == 8:
        return Encoding(transfer.linear, primaries.to_rec709(chromaticities))
    if spec.get_int_attribute("acesImageContainerFlag"):
        return Encoding(transfer.linear, primaries.to_rec709(primaries.AP0))
    if interop_id not in _NO_COLOUR_SPACE:
        raise UnknownColorspace(f"unsupported: the colorInteropID {interop_id!r}")
    return None


def _display_window(
    source: oiio.ImageInput, spec: oiio.ImageSpec, layer: Layer
) -> tuple[Rows, Rows | None]:
    """The layer's colour and alpha. Data outside the window is cut; the rest of it stays zero."""
    colour, alpha = list(layer.colour), layer.channels.get("a")
    used = [index for index in (*colour, alpha) if index is not None]
    is_half = all(spec.channelformat(index) == oiio.HALF for index in used)
    channels = range(min(used), max(used) + 1)
    data = read_rows(source, layer.part, channels, np.dtype(np.float16 if is_half else np.float32))
    shape = (spec.full_height, spec.full_width)
    fills_window = (spec.x, spec.y, *data.shape[:2]) == (spec.full_x, spec.full_y, *shape)
    columns, data_columns = _overlap(spec.x - spec.full_x, spec.width, spec.full_width)

    def placed(indices: Sequence[int | None], strip: slice) -> Floats:
        if fills_window and indices == list(channels):
            return data[strip]
        pixels = np.zeros((strip.stop - strip.start, shape[1], len(indices)), data.dtype)
        rows, data_rows = _overlap(spec.y - spec.full_y - strip.start, spec.height, len(pixels))
        if data_rows.stop:
            band = data[data_rows][:, data_columns]
            for place, index in enumerate(indices):
                if index is not None:
                    pixels[rows, columns, place] = band[..., index - channels.start]
        return pixels

    return (
        Rows((*shape, len(colour)), data.dtype, lambda strip: placed(colour, strip)),
        None if alpha is None else Rows(shape, data.dtype, lambda at: placed([alpha], at)[..., 0]),
    )


def _overlap(start: int, length: int, window: int) -> tuple[slice, slice]:
    """Where a run that begins at `start` meets the window: in the window, and in the run."""
    first, last = max(start, 0), min(start + length, window)
    if last <= first:
        return slice(0), slice(0)
    return slice(first, last), slice(first - start, last - start)
