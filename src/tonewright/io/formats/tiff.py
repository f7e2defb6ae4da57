"""TIFF: integer, float and LogLuv."""

from pathlib import Path

import OpenImageIO as oiio

from tonewright.arrays import Pixels
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.encoding import LINEAR, SRGB, Encoding
from tonewright.io.colorspace.icc import from_icc
from tonewright.io.formats.openimageio import icc_profile, opened, read_pixels
from tonewright.io.output.directory import read_first
from tonewright.io.refusals import Unreadable, check_size, decoding
from tonewright.io.stored import Request, Stored, split_alpha
from tonewright.io.tags import exif

_WIDTH, _HEIGHT, _PHOTOMETRIC = 0x0100, 0x0101, 0x0106
_LOG_LUMINANCE = (32844, 32845)
_RAW = (32803, 34892)
_UNSUPPORTED: dict[float | None, str] = {5: "CMYK", 8: "Lab", 9: "Lab", 10: "Lab"}
_SIGNAL_PEAK = 1.01


def read(path: Path, request: Request) -> Stored:
    with path.open("rb") as file:
        tags = read_first(file)
    model = exif.number(tags, _PHOTOMETRIC)
    if exif.DNG_VERSION in tags or model in _RAW:
        from tonewright.io.formats import raw

        return raw.read(path, request)
    if model in _UNSUPPORTED:
        raise Unreadable(f"{_UNSUPPORTED[model]} TIFF is not supported; convert it to RGB")
    width, height = exif.number(tags, _WIDTH), exif.number(tags, _HEIGHT)
    if isinstance(width, int) and isinstance(height, int):
        check_size(width, height)

    with opened(path, "tiff") as source:
        spec = source.spec()
        if model in _LOG_LUMINANCE:
            colour, alpha = split_alpha(_log_luv(path))
            encoding = request.encoding or Encoding(
                transfer.linear, primaries.to_rec709(primaries.XYZ)
            )
        else:
            colour, alpha = split_alpha(read_pixels(source))
            encoding = request.encoding or _encoding(spec, colour)
        return Stored(
            colour,
            alpha,
            encoding,
            premultiplied=not spec.get_int_attribute("tiff:UnassociatedAlpha"),
            orientation=spec.get_int_attribute("Orientation", 1),
            exif=exif.build(tags),
            xmp=exif.xmp_packet(tags),
        )


def _encoding(spec: oiio.ImageSpec, colour: Pixels) -> Encoding:
    is_float = spec.format in (oiio.HALF, oiio.FLOAT, oiio.DOUBLE)
    if not (profile := icc_profile(spec)):
        return LINEAR if is_float else SRGB
    encoding = from_icc(profile)
    # A profile's curve ends at 1. HDR tools copy the photographs' profile onto linear light.
    if is_float and (colour > _SIGNAL_PEAK).any():
        return Encoding(transfer.linear, encoding.matrix)
    return encoding


def _log_luv(path: Path) -> Pixels:
    """OpenImageIO would give only an 8-bit rendition."""
    import imagecodecs

    with decoding():
        return imagecodecs.tiff_decode(path.read_bytes())
