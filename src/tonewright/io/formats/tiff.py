"""TIFF: integer, float and LogLuv."""

from pathlib import Path

from PIL.ExifTags import Base

from tonewright.arrays import Pixels
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.encoding import LINEAR, SRGB, Encoding
from tonewright.io.colorspace.icc import from_icc
from tonewright.io.formats.openimageio import opened, read_pixels
from tonewright.io.refusals import Unreadable, check_size, decoding
from tonewright.io.stored import Request, Stored, split_alpha
from tonewright.io.tags import exif

_LOG_LUMINANCE = (32844, 32845)
_RAW = (32803, 34892)
_UNSUPPORTED = {5: "CMYK", 8: "Lab", 9: "Lab", 10: "Lab"}
_SIGNAL_PEAK = 1.01


def read(path: Path, request: Request) -> Stored:
    with path.open("rb") as file:
        main, camera, gps = exif.directories(file)
    model = main.get(Base.PhotometricInterpretation)
    if Base.DNGVersion in main or model in _RAW:
        from tonewright.io.formats import raw

        return raw.read(path, request)
    if model in _UNSUPPORTED:
        raise Unreadable(f"{_UNSUPPORTED[model]} TIFF is not supported; convert it to RGB")
    width, height = main.get(Base.ImageWidth), main.get(Base.ImageLength)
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
            profile = main.get(Base.InterColorProfile)
            encoding = request.encoding or _encoding(profile, colour, spec.format.basetype.name)
        return Stored(
            colour,
            alpha,
            encoding,
            premultiplied=not spec.get_int_attribute("tiff:UnassociatedAlpha"),
            orientation=spec.get_int_attribute("Orientation", 1),
            exif=exif.build(main, camera, gps),
            xmp=exif.xmp_packet(main),
        )


def _encoding(profile: object, colour: Pixels, sample_type: str) -> Encoding:
    is_float = sample_type in ("HALF", "FLOAT", "DOUBLE")
    if not isinstance(profile, bytes):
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
