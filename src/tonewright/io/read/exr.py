"""OpenEXR: one layer's pixels, placed in the display window or unfolded from a cube map."""

import re
import shutil
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Array
from tonewright.image.repair import repaired
from tonewright.image.rows import Image, Rows, whole
from tonewright.io.colorspace import LINEAR, Encoding, primaries, transfer
from tonewright.io.colorspace.names import from_interop_id
from tonewright.io.read import Request, Stored
from tonewright.io.read.exr_header import Layer, choose_layer, exif_of, exposure_of, layers_of
from tonewright.io.read.openimageio import SubsampledChannels, opened, part_spec, read_rows
from tonewright.io.refusals import Damaged, UnknownColorspace, Unsupported, check_size, run_isolated

_HEADER_BYTES = 1 << 18
_WINDOW = re.compile(rb"(?:data|display)Window\0box2i\0\x10\0\0\0(.{16})", re.S)
_CHROMA_CHANNEL = re.compile(rb"BY\0.{8}\x02\0\0\0\x02\0\0\0", re.S)
_NO_COLOUR_SPACE = ("", "unknown", "data")
# For each face of a cube map, from the top: the directions of its centre, right and bottom.
_FACES = np.array([
    [(1, 0, 0), (0, 0, 1), (0, -1, 0)],
    [(-1, 0, 0), (0, 0, -1), (0, -1, 0)],
    [(0, 1, 0), (1, 0, 0), (0, 0, -1)],
    [(0, -1, 0), (1, 0, 0), (0, 0, 1)],
    [(0, 0, 1), (-1, 0, 0), (0, -1, 0)],
    [(0, 0, -1), (1, 0, 0), (0, -1, 0)],
])  # fmt: skip
# Only OpenImageIO's older reader decodes luminance/chroma files. It is chosen for a whole process
# and prints its errors, so a process of its own makes an RGB copy.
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
    source, parts = _open(path, request.files)
    layers = layers_of(parts)
    flat = [layer for layer in layers if not parts[layer.part].deep]
    layer = choose_layer(flat if flat and request.layer is None else layers, request.layer)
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
    exposure, hint = exposure_of([parts[0], spec], layers) if is_light else (None, None)
    stored = Stored(
        *_display_window(source, spec, layer),
        request.encoding or _encoding(spec) or _encoding(parts[0]) or LINEAR,
        premultiplied=True,
        orientation=spec.get_int_attribute("Orientation", 1),
        pixel_aspect=1 if is_cube else spec.get_float_attribute("PixelAspectRatio", 1),
        exif=exif_of(spec) or exif_of(parts[0]),
        xmp=spec.get_string_attribute("xmp").encode(errors="surrogateescape"),
        panorama=is_cube or layout == "LatLong Environment",
        exposure=exposure,
        render_hint=hint,
    )
    return stored.with_pixels(_unfolded) if is_cube else stored


def read_exif(path: Path) -> bytes:
    """The EXIF block, without decoding the pixels."""
    with ExitStack() as files:
        _, parts = _open(path, files)
    return exif_of(parts[choose_layer(layers_of(parts), None).part]) or exif_of(parts[0]) or b""


def layer_names(path: Path) -> list[str]:
    with ExitStack() as files:
        return [layer.name for layer in layers_of(_open(path, files)[1])]


def _open(path: Path, files: ExitStack) -> tuple[oiio.ImageInput, list[oiio.ImageSpec]]:
    """The file, open until `files` closes, and the header of each part."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    # OpenEXR sizes its tables by the windows as it opens the file.
    for window in _WINDOW.findall(header):
        left, top, right, bottom = struct.unpack("<4i", window)
        check_size(right - left + 1, bottom - top + 1)
    try:
        source = files.enter_context(opened(path, "openexr"))
    except SubsampledChannels:
        if not _CHROMA_CHANNEL.search(header):
            raise
        folder = Path(files.enter_context(TemporaryDirectory(prefix="tonewright-")))
        shutil.copyfile(path, folder / "chroma.exr")
        if run_isolated(_CONVERT_CHROMA, folder):
            raise Damaged("some of the pixels cannot be decoded") from None
        source = files.enter_context(opened(folder / "rgb.exr", "openexr"))
    count = source.spec().get_int_attribute("oiio:subimages", 1)
    return source, [part_spec(source, part) for part in range(count)]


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

    def placed(indices: Sequence[int | None], strip: slice) -> Array:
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


def _unfolded(faces: Image) -> Rows:
    """Unfold OpenEXR's cube map, whose faces would show seams if they were mapped as stored.

    The panorama is four faces wide, and laid out as OpenEXR's own, with +Z in the middle.
    """
    side = min(faces.shape[1], len(faces) // 6)
    if side < 1:
        raise Damaged("the cube map has fewer than six faces")
    height, width = 2 * side, 4 * side
    check_size(width, height)
    pixels = whole(repaired(faces))
    longitude = np.pi - (np.arange(width) + 0.5) * (np.pi / height)

    def make(rows: slice) -> Array:
        latitude = np.pi / 2 - (np.arange(rows.start, rows.stop)[:, None] + 0.5) * (np.pi / height)
        x, z = np.cos(latitude) * np.sin(longitude), np.cos(latitude) * np.cos(longitude)
        directions = np.dstack([x, np.broadcast_to(np.sin(latitude), x.shape), z])
        face = (directions @ _FACES[:, 0].T).argmax(axis=2)
        depth, *across = np.einsum("yxac,yxc->ayx", _FACES[face], directions)
        # The centres of a face's outer pixels lie on the cube's edges.
        column, row = ((np.array(across) / depth).clip(-1, 1) + 1) * ((side - 1) / 2)
        return _bilinear(pixels, face * side + row, column).astype(pixels.dtype)

    return Rows((height, width, *pixels.shape[2:]), pixels.dtype, make)


def _bilinear(pixels: Array, row: Array, column: Array) -> Array:
    """The pixels at these places. Any sharper filter would ring beside a lamp."""
    down, right = (
        (each % 1).reshape(row.shape + (1,) * (pixels.ndim - 2)) for each in (row, column)
    )
    top, bottom = (
        pixels[line, np.floor(column).astype(int)] * (1 - right)
        + pixels[line, np.ceil(column).astype(int)] * right
        for line in (np.floor(row).astype(int), np.ceil(row).astype(int))
    )
    return top * (1 - down) + bottom * down
