"""OpenEXR files."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tonewright.arrays import Floats
from tonewright.io.metadata import exif, exposure, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, Directory
from tonewright.io.metadata.output import Metadata
from tonewright.io.write.integrity import Contents, Span, outside
from tonewright.io.write.radiance import as_float32

_MAGIC = b"v/1\x01"
_RECORD = "tonewright:record"
_ROWS = 256
_LONGEST_TEXT = 1 << 14
_REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
# OpenEXR's standard attributes, by the EXIF tag that holds the same.
_TEXTS = {
    0x010E: "comments", 0x010F: "cameraMake", 0x0110: "cameraModel", 0x013B: "Artist",
    0x8298: "owner", 0x9003: "DateTime", 0xA433: "lensMake", 0xA434: "lensModel",
}  # fmt: skip
_NUMBERS = {0x829A: "expTime", 0x829D: "aperture", 0x8827: "isoSpeed", 0x920A: "nominalFocalLength"}
# Each coordinate follows the tag that gives its sign.
_COORDINATES = {2: ("latitude", b"S"), 4: ("longitude", b"W"), 6: ("altitude", b"\x01")}


def write(path: Path, light: Floats, alpha: Floats | None, metadata: Metadata) -> None:
    """Lossless: half floats stay half, and all others are written as 32-bit."""
    import OpenImageIO as oiio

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
        attributes[exposure.EXR_ATTRIBUTE] = metadata.exposure
    if packet := xmp.serialise(metadata.xmp):
        attributes["xmp"] = packet.decode()
    if metadata.panorama and width == 2 * height:
        attributes["textureformat"] = "LatLong Environment"
    for name, value in attributes.items():
        spec[name] = value

    def rows_from(top: int) -> Floats:
        rows = np.concatenate([plane[top : top + _ROWS] for plane in planes], axis=2)
        return np.ascontiguousarray(rows if half else as_float32(rows))

    output = oiio.ImageOutput.create("openexr")
    assert output is not None
    try:
        written = output.open(str(path), spec)
        for top in range(0, height, _ROWS):
            bottom = min(top + _ROWS, height)
            written = written and output.write_scanlines(top, bottom, 0, rows_from(top))
    finally:
        output.close()
        output.geterror()
        # An environment map stays open for smaller levels until its writer is gone.
        del output
    # OpenEXR says nothing when its last writes fail, and gives no cause when earlier ones do.
    with path.open("rb+") as file:
        if not (written and _is_whole(file)):
            file.seek(0, 2)
            file.write(bytes(1 << 20))
            raise OSError("the file came out incomplete")


def contents(file: BinaryIO) -> Contents:
    """All but the record counts as the picture: tagging programs cannot write OpenEXR."""
    spans = _attributes(file)
    if (text := spans.get(_RECORD.encode()) or spans.get(b"Software")) is None:
        return Contents()
    file.seek(text[0])
    record = file.read(min(text[1] - text[0], _LONGEST_TEXT)).decode(errors="replace")
    return Contents(record, outside([text], file.seek(0, 2)))


def _camera_attributes(tags: Directory) -> dict[str, str | float]:
    shot = exif.fields(tags) | exif.fields(tags, EXIF_POINTER)
    found: dict[str, str | float] = {_TEXTS[tag]: shot[tag].text for tag in _TEXTS if tag in shot}
    found |= {_NUMBERS[tag]: float(shot[tag].numbers[0]) for tag in _NUMBERS if tag in shot}
    place = exif.fields(tags, GPS_POINTER)
    for tag, (name, negative) in _COORDINATES.items():
        if tag in place:
            sign = -1.0 if tag - 1 in place and place[tag - 1].data[:1] == negative else 1.0
            found[name] = sign * sum(part / 60**n for n, part in enumerate(place[tag].numbers[:3]))
    return found


def _attributes(file: BinaryIO) -> dict[bytes, Span]:
    """Where each header value lies. The file is left at the table of chunks."""
    found: dict[bytes, Span] = {}
    position = 8
    if file.read(4) != _MAGIC:
        return {}
    while True:
        file.seek(position)
        name, _, rest = file.read(1024).partition(b"\0")
        if not name:
            file.seek(position + 1)
            return found
        kind, _, rest = rest.partition(b"\0")
        length = int.from_bytes(rest[:4], "little")
        position += len(name) + len(kind) + 6
        found[name] = (position, position + length)
        position += length


def _is_whole(file: BinaryIO) -> bool:
    """Whether the last of the 16-row chunks is listed in the table, and ends with the file."""
    try:
        window, table = _attributes(file)[b"dataWindow"], file.tell()
        file.seek(window[0])
        _, top, _, bottom = struct.unpack("<4i", file.read(16))
        file.seek(table + (bottom - top) // 16 * 8)
        (last,) = struct.unpack("<Q", file.read(8))
        file.seek(last)
        _, length = struct.unpack("<iI", file.read(8))
    except (KeyError, ValueError, struct.error):
        return False
    return last + 8 + length == file.seek(0, 2)
