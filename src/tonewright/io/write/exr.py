"""OpenEXR files."""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Array
from tonewright.image.strips import split
from tonewright.io.metadata import exif, exposure, xmp
from tonewright.io.metadata.ifd import GPS_POINTER, Directory
from tonewright.io.metadata.output import Metadata
from tonewright.io.write.radiance import as_float32
from tonewright.io.write.record import Contents, outside

_RECORD = "tonewright:record"
_ROWS = 256
_LONGEST_HEADER = 1 << 23
_REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
# OpenEXR's standard attributes, by the EXIF tag that holds the same.
_TEXTS = {
    0x010E: "comments", 0x010F: "cameraMake", 0x0110: "cameraModel", 0x013B: "Artist",
    0x8298: "owner", 0x9003: "DateTime", 0xA433: "lensMake", 0xA434: "lensModel",
}  # fmt: skip
_NUMBERS = {0x829A: "expTime", 0x829D: "aperture", 0x8827: "isoSpeed", 0x920A: "nominalFocalLength"}
# Each coordinate follows the tag that gives its sign.
_COORDINATES = {2: ("latitude", b"S"), 4: ("longitude", b"W"), 6: ("altitude", b"\x01")}


def write(path: Path, light: Array, alpha: Array | None, metadata: Metadata) -> None:
    """Lossless: half floats stay half, and all others are written as 32-bit."""
    if str(path).encode(errors="ignore").decode() != str(path):
        raise OSError("OpenEXR needs a folder whose name is valid UTF-8")
    height, width = light.shape[:2]
    planes = [light] if alpha is None else [light, alpha[..., None]]
    half = all(plane.dtype == np.float16 for plane in planes)
    channels = sum(plane.shape[2] for plane in planes)
    spec = oiio.ImageSpec(width, height, channels, oiio.HALF if half else oiio.FLOAT)
    spec.attribute("chromaticities", oiio.TypeDesc("float[8]"), _REC709)
    attributes = {
        "colorInteropID": "lin_rec709_scene",
        "compression": "zip",
        "Software": exif.PROGRAM,
        # Left unset, this would be filled from the clock.
        "DateTime": "",
        **_camera_attributes(metadata.exif),
    }
    if metadata.record:
        attributes[_RECORD] = metadata.record
    if metadata.exposure:
        attributes[exposure.EXR_ATTRIBUTE] = exposure.to_text(metadata.exposure)
    if packet := xmp.serialise(metadata.xmp):
        attributes["xmp"] = packet.decode()
    if metadata.panorama and width == 2 * height:
        attributes["textureformat"] = "LatLong Environment"
    for name, value in attributes.items():
        spec[name] = value

    output = oiio.ImageOutput.create("openexr")
    assert output is not None
    try:
        written = output.open(str(path), spec)
        for strip in split(height, _ROWS):
            rows = np.concatenate([plane[strip] for plane in planes], axis=2)
            rows = np.ascontiguousarray(rows if half else as_float32(rows))
            written = written and output.write_scanlines(strip.start, strip.stop, 0, rows)
    finally:
        output.close()
        output.geterror()
        # An environment map stays open for smaller levels until its writer is gone.
        del output
    # OpenEXR says nothing when its last writes fail, and gives no cause when earlier ones do.
    # Writing more brings out the cause, such as a full disk.
    if not (written and _can_read_row(path, height - 1)):
        with path.open("ab") as file:
            file.write(bytes(1 << 20))
        raise OSError("the file came out incomplete")


def _can_read_row(path: Path, row: int) -> bool:
    if (file := oiio.ImageInput.open(str(path))) is None:
        oiio.geterror()
        return False
    found = file.read_scanline(row, 0)
    file.geterror()
    file.close()
    return found is not None


def contents(file: BinaryIO) -> Contents:
    """All but the record counts as the picture: tagging programs cannot write OpenEXR."""
    header = file.read(_LONGEST_HEADER)
    for name in (_RECORD, "Software"):
        # An attribute is its name, its type, its length and its value.
        if found := re.search(name.encode() + rb"\0string\0(.{4})", header, re.DOTALL):
            start, stop = found.end(), found.end() + int.from_bytes(found[1], "little")
            record = header[start:stop].decode(errors="replace")
            return Contents(record, outside([(start, stop)], file.seek(0, 2)))
    return Contents()


def _camera_attributes(tags: Directory) -> dict[str, str | float]:
    shot = exif.all_fields(tags)
    found: dict[str, str | float] = {_TEXTS[tag]: shot[tag].text for tag in _TEXTS if tag in shot}
    found |= {_NUMBERS[tag]: float(shot[tag].numbers[0]) for tag in _NUMBERS if tag in shot}
    place = exif.fields(tags, GPS_POINTER)
    for tag, (name, negative) in _COORDINATES.items():
        if tag in place:
            sign = -1.0 if tag - 1 in place and place[tag - 1].data[:1] == negative else 1.0
            found[name] = sign * sum(part / 60**n for n, part in enumerate(place[tag].numbers[:3]))
    return found
