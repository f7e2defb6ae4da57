"""A raw file's EXIF and XMP."""

import io
from contextlib import suppress

import rawpy
from PIL.ExifTags import Base

from tonewright.io.formats.boxes import Box
from tonewright.io.formats.jpeg_segments import parse
from tonewright.io.refusals import Unreadable
from tonewright.io.tags import exif

_CANON_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")


def tags_of(data: bytes, raw: rawpy.RawPy) -> tuple[bytes | None, bytes | None]:
    main, camera, gps = _directories(data)
    if Base.ISOSpeedRatings not in camera and 1 <= raw.other.iso_speed < 65536:
        camera[Base.ISOSpeedRatings] = round(raw.other.iso_speed)
    return exif.build(main, camera, gps), exif.xmp_packet(main)


def _directories(data: bytes) -> tuple[exif.Tags, exif.Tags, exif.Tags]:
    if data[4:12] == b"ftypcrx ":
        return _canon(data)
    if data.startswith(b"FUJIFILM"):
        # The tags are in the preview, whose place the header gives.
        with suppress(Unreadable):
            data = parse(data, int.from_bytes(data[84:88])).exif or b""
    return exif.directories(io.BytesIO(data))


def _canon(data: bytes) -> tuple[exif.Tags, exif.Tags, exif.Tags]:
    """CR3 keeps each directory as a TIFF structure of its own."""
    found = {}
    movie = Box.whole(data).find(b"moov")
    for box in movie.children() if movie else ():
        if box.kind == b"uuid" and box.rest().startswith(_CANON_UUID):
            box.take(len(_CANON_UUID))
            found = {child.kind: child.rest() for child in box.children()}
    main, camera, gps = (
        exif.directory(io.BytesIO(found.get(kind, b""))) for kind in (b"CMT1", b"CMT2", b"CMT4")
    )
    return main, camera, gps
