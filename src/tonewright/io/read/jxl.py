"""JPEG XL."""

from contextlib import suppress
from pathlib import Path

import imagecodecs

from tonewright.arrays import Array
from tonewright.image.rows import whole
from tonewright.io import gainmap
from tonewright.io.colorspace import SRGB
from tonewright.io.colorspace.names import from_cicp
from tonewright.io.containers.boxes import Box
from tonewright.io.containers.codestreams import JXL_CODESTREAM, jxl_header
from tonewright.io.gainmap import GainMap
from tonewright.io.metadata import exif
from tonewright.io.read import Request, Stored, split_alpha
from tonewright.io.read.openimageio import icc_profile, opened, pixel_rows
from tonewright.io.refusals import Unsupported, UnusableGainMap, check_size, decoding

_REC709_CURVE = 1
_LARGEST_BLOCK = 16 << 20
# OpenImageIO takes a shorter file for a damaged one.
_SHORTEST_FILE = 128


def read(path: Path, request: Request) -> Stored:
    data = path.read_bytes()
    boxes = {} if data.startswith(JXL_CODESTREAM) else _boxes(data)
    header = jxl_header(data)
    # OpenImageIO decodes the whole picture as it opens the file.
    check_size(header.width, header.height)
    if header.is_cmyk:
        raise Unsupported("CMYK JPEG XL", "convert it to RGB")
    if len(data) < _SHORTEST_FILE:
        # Padding would also stand in for an end that is missing, so the file is checked first.
        _first_frame(data)
        path = request.temporary("padded.jxl")
        path.write_bytes(data.ljust(_SHORTEST_FILE, b"\0"))
    with opened(path, "jpegxl") as source:
        spec = source.spec()
        # Of an animation, OpenImageIO gives the last frame.
        pixels = _first_frame(data) if header.is_animated else whole(pixel_rows(source))
        cicp, profile = spec.getattribute("CICP"), icc_profile(spec)
    colour, alpha = split_alpha(pixels)
    encoding = request.encoding
    # Unlike other formats, JPEG XL is shown through Rec. 709's own curve, which its profile has.
    if encoding is None and isinstance(cicp, tuple) and cicp[1] != _REC709_CURVE:
        encoding = from_cicp(cicp[0], cicp[1])
    block = boxes.get(b"Exif", b"")
    # The decoder has applied the codestream's orientation, which overrules EXIF's.
    return Stored(
        colour,
        alpha,
        encoding or request.encoding_of(profile, colour) or SRGB,
        premultiplied=header.is_premultiplied,
        bits=header.bits if header.is_animated and colour.dtype.kind == "u" else None,
        gain_map=request.gain_map(lambda: _gain_map(boxes.get(b"jhgm")), colour),
        exif=block[4 + int.from_bytes(block[:4]) :].removeprefix(exif.PREFIX),
        xmp=boxes.get(b"xml "),
    )


def _first_frame(data: bytes) -> Array:
    with decoding():
        return imagecodecs.jpegxl_decode(data, index=0)


def _gain_map(bundle: bytes | None) -> GainMap | None:
    """Decode a `jhgm` box: a version, ISO 21496-1's metadata, a colour space and a codestream."""
    if bundle is None:
        return None
    box = Box.whole(bundle)
    if version := box.number(1):
        raise UnusableGainMap(f"it is of version {version}")
    formula = gainmap.from_iso(box.take(box.number(2)))
    box.take(box.number(1))
    box.take(box.number(4))
    if not formula.in_base_gamut:
        raise UnusableGainMap("it is for another gamut")
    header = jxl_header(box.rest())
    check_size(header.width, header.height)
    codes = split_alpha(_first_frame(box.rest()))[0]
    if codes.dtype.kind == "f":
        return GainMap.of((codes.astype("f4").clip(0, 1) * 65535).round().astype("u2"), 16, formula)
    return GainMap.of(codes, header.bits, formula)


def _boxes(data: bytes) -> dict[bytes, bytes]:
    """The first box of each kind, unpacked if Brotli compressed it."""
    boxes: dict[bytes, bytes] = {}
    for box in Box.whole(data).children():
        kind, content = box.kind, box.rest()
        if kind == b"brob" and content[:4] not in boxes:
            with suppress(imagecodecs.BrotliError):
                unpacked = imagecodecs.brotli_decode(content[4:], out=_LARGEST_BLOCK)
                kind, content = content[:4], bytes(unpacked)
        boxes.setdefault(kind, content)
    return boxes
