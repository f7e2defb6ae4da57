"""An EXR header's standard attributes, as EXIF."""

import math

import OpenImageIO as oiio
from PIL.ExifTags import GPS, Base

from tonewright.io.tags import exif

# By the names that OpenImageIO gives them.
_MAIN_TEXT = {
    "ImageDescription": Base.ImageDescription,
    "Copyright": Base.Copyright,
    "Artist": Base.Artist,
    "DateTime": Base.DateTime,
    "Make": Base.Make,
    "Model": Base.Model,
    "cameraMake": Base.Make,
    "cameraModel": Base.Model,
}
_CAMERA_TEXT = {
    "DateTime": Base.DateTimeOriginal,
    "Exif:DateTimeOriginal": Base.DateTimeOriginal,
    "lensMake": Base.LensMake,
    "lensModel": Base.LensModel,
    "Exif:LensModel": Base.LensModel,
}
_CAMERA_NUMBERS = {
    "ExposureTime": Base.ExposureTime,
    "FNumber": Base.FNumber,
    "nominalFocalLength": Base.FocalLength,
    "Exif:FocalLength": Base.FocalLength,
}


def exif_of(spec: oiio.ImageSpec) -> bytes | None:
    def texts(tags: dict[str, Base]) -> exif.Tags:
        return {tag: text for name, tag in tags.items() if (text := _text(spec, name))}

    camera = texts(_CAMERA_TEXT)
    camera |= {
        tag: value for name, tag in _CAMERA_NUMBERS.items() if (value := _number(spec, name))
    }
    if iso := _number(spec, "isoSpeed"):
        camera[Base.ISOSpeedRatings] = round(iso)
    return exif.build(texts(_MAIN_TEXT), camera, _position(spec))


def _position(spec: oiio.ImageSpec) -> exif.Tags:
    latitude, longitude = _number(spec, "latitude"), _number(spec, "longitude")
    if latitude is None or longitude is None:
        return {}
    gps: exif.Tags = {
        GPS.GPSVersionID: bytes([2, 3, 0, 0]),
        GPS.GPSLatitudeRef: "S" if latitude < 0 else "N",
        GPS.GPSLatitude: _sexagesimal(latitude),
        GPS.GPSLongitudeRef: "W" if longitude < 0 else "E",
        GPS.GPSLongitude: _sexagesimal(longitude),
    }
    if (altitude := _number(spec, "altitude")) is not None:
        gps |= {GPS.GPSAltitudeRef: bytes([altitude < 0]), GPS.GPSAltitude: abs(altitude)}
    return gps


def _sexagesimal(angle: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(angle) * 3600, 60)
    return (*divmod(minutes, 60), round(seconds, 3))


def _text(spec: oiio.ImageSpec, name: str) -> bytes:
    try:
        return spec.get_string_attribute(name).encode()
    except UnicodeDecodeError:
        return b""


def _number(spec: oiio.ImageSpec, name: str) -> float | None:
    value = spec.get_float_attribute(name, math.nan)
    return value if math.isfinite(value) else None
