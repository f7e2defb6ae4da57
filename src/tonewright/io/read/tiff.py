"""TIFF. The usual kinds are read in bands through OpenImageIO."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tonewright.image.rows import Image, Rows, per_strip
from tonewright.io.colorspace import LINEAR, SRGB, Encoding, transfer
from tonewright.io.colorspace.names import linear_name
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import IPTC, Directory, read_first
from tonewright.io.read import Request, Stored
from tonewright.io.read.openimageio import icc_profile, opened, pixel_rows
from tonewright.io.refusals import check_size

_SUBFILE_TYPE, _OLD_SUBFILE_TYPE, _WIDTH, _HEIGHT, _BITS = 254, 255, 256, 257, 258
_COMPRESSION, _PHOTOMETRIC, _PREDICTOR, _SAMPLE_FORMAT = 259, 262, 317, 339
_UNSIGNED, _FLOAT = 1, 3
# None, fax, LZW, JPEG, Deflate and PackBits.
_USUAL_COMPRESSIONS = (None, 1, 2, 3, 4, 5, 6, 7, 8, 32773, 32946)
# Black is zero, RGB, palette and YCbCr.
_USUAL_MODELS = (None, 1, 2, 3, 6)
# An sRGB signal of 2 would be five times white, which no overshoot reaches.
_IMPOSSIBLE_SIGNAL = 2.0
# Fewer samples than these are hot pixels, and say nothing about the rest.
_STRAY_SHARE, _STRAY_COUNT = 1e-4, 12


def read(path: Path, request: Request) -> Stored:
    with path.open("rb") as file:
        tags = read_first(file)
    found = None
    if _is_usual(tags):
        found = _read_usual(path, tags, request)
    elif exif.DNG_VERSION not in tags:
        from tonewright.io.read import tiff_unusual

        found = tiff_unusual.read(path, request)
    if found is None:
        from tonewright.io.read import raw

        return raw.read(path, request)
    stored, profile = found
    return replace(
        stored,
        encoding=request.encoding or _encoding(profile, stored.colour, request) or stored.encoding,
        exif=exif.build(tags),
        xmp=exif.xmp_packet(tags),
        iptc=exif.content(tags, IPTC),
    )


def read_exif(path: Path) -> bytes:
    """The EXIF block, without decoding the pixels."""
    with path.open("rb") as file:
        return exif.build(read_first(file)) or b""


def _is_usual(tags: Directory) -> bool:
    """Whether OpenImageIO decodes the first page correctly, and that page is the picture."""
    kind = exif.number(tags, _SAMPLE_FORMAT) or _UNSIGNED
    is_preview = (
        exif.number(tags, _SUBFILE_TYPE) in (1, 3) or exif.number(tags, _OLD_SUBFILE_TYPE) == 2
    )
    return (
        exif.DNG_VERSION not in tags
        and not is_preview
        and exif.number(tags, _COMPRESSION) in _USUAL_COMPRESSIONS
        and exif.number(tags, _PHOTOMETRIC) in _USUAL_MODELS
        and exif.number(tags, _PREDICTOR) in (None, 1, 2, 3)
        # OpenImageIO scrambles 24-bit floats, and tiles of 64-bit ones.
        and (exif.number(tags, _BITS) in (16, 32) if kind == _FLOAT else kind == _UNSIGNED)
    )


def _read_usual(path: Path, tags: Directory, request: Request) -> tuple[Stored, bytes]:
    width, height = exif.number(tags, _WIDTH), exif.number(tags, _HEIGHT)
    if isinstance(width, int) and isinstance(height, int):
        check_size(width, height)
    source = request.files.enter_context(opened(path, "tiff"))
    spec, pixels = source.spec(), pixel_rows(source)
    colour, alpha, shape = pixels, None, pixels.shape[:2]
    if (count := pixels.shape[2]) in (2, 4):
        colour = Rows((*shape, count - 1), pixels.dtype, lambda rows: pixels[rows][..., :-1])
        alpha = Rows(shape, pixels.dtype, lambda rows: pixels[rows][..., -1])
    encoding = LINEAR if exif.number(tags, _SAMPLE_FORMAT) == _FLOAT else SRGB
    premultiplied = not spec.get_int_attribute("tiff:UnassociatedAlpha")
    turn = spec.get_int_attribute("Orientation", 1)
    return Stored(colour, alpha, encoding, premultiplied, orientation=turn), icc_profile(spec)


def _encoding(profile: bytes, colour: Image, request: Request) -> Encoding | None:
    """What the profile says, unless the pixels are floats that cannot follow its curve."""
    encoding = request.encoding_of(profile, colour)
    if encoding is None or colour.dtype.kind != "f" or encoding.transfer is transfer.linear:
        return encoding
    # HDR programs copy the photographs' profile onto linear light.
    beyond = sum(per_strip(colour, lambda part: np.count_nonzero(part > _IMPOSSIBLE_SIGNAL)))
    if beyond <= max(_STRAY_COUNT, _STRAY_SHARE * np.prod(colour.shape)):
        if not encoding.is_hdr_signal:
            request.notices.append(
                "its floating-point values are taken to follow its ICC profile's curve; "
                f"if they are linear light, use --colorspace {linear_name(encoding.matrix)}"
            )
        return encoding
    request.notices.append("its values go far beyond its ICC profile's curve; it is read as linear")
    return Encoding(transfer.linear, encoding.matrix)
