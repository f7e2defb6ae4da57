"""Look up EXIF tags, and build a block for sources that hold none."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

Tags = dict[int, Any]

PREFIX = b"Exif\0\0"
_DESCRIPTIVE = (
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.Copyright,
    Base.Rating,
    Base.XPTitle,
    Base.XPComment,
    Base.XPAuthor,
    Base.XPKeywords,
    Base.XPSubject,
)
# TIFF/EP, and so some raw files, keep these among the main tags.
_EXPOSURE = (
    Base.ExposureTime,
    Base.FNumber,
    Base.ISOSpeedRatings,
    Base.DateTimeOriginal,
    Base.FocalLength,
)
# These point into the source file, and would point at nothing in a copy.
_POINTERS = (Base.MakerNote, IFD.Interop)


@contextmanager
def _forgiving() -> Iterator[None]:
    """Pillow warns or raises in many ways about damaged tags; what was read until then stands."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        yield


def directory(file: IO[bytes], offset: int | None = None) -> Tags:
    """The directory at `offset` in a TIFF structure, or its first."""
    tags: Tags = {}
    with _forgiving():
        file.seek(0)
        header = file.read(16)
        if header[:4] != b"II+\0":
            # Olympus and Panasonic raw files differ from TIFF only in the magic number.
            header = header[:2] + (b"*\0" if header[:2] == b"II" else b"\0*") + header[4:8]
        entries = ImageFileDirectory_v2(header)
        file.seek(entries.next if offset is None else offset)
        entries.load(file)
        for tag in entries:
            with suppress(Exception):
                tags[tag] = entries[tag]
    return tags


def orientation(block: bytes | None) -> int:
    value = directory(io.BytesIO(block or b"")).get(Base.Orientation)
    return value if isinstance(value, int) else 1


def declares_adobe_rgb(block: bytes | None) -> bool:
    """Cameras embed no profile for Adobe RGB, and mark it as DCF's option file instead."""
    file = io.BytesIO(block or b"")
    camera = _child(file, directory(file), IFD.Exif)
    return camera.get(Base.ColorSpace) != 1 and _child(file, camera, IFD.Interop).get(1) == "R03"


def apple_maker_note(block: bytes | None) -> Tags:
    file = io.BytesIO(block or b"")
    note = _child(file, directory(file), IFD.Exif).get(Base.MakerNote)
    if not isinstance(note, bytes) or not note.startswith(b"Apple iOS"):
        return {}
    # Its offsets count from the start of the note, whose directory follows 14 bytes of header.
    return directory(io.BytesIO(note[12:14] + note[2:]), 14)


def directories(file: IO[bytes]) -> tuple[Tags, Tags, Tags]:
    """The main, camera and GPS tags of a TIFF structure."""
    main = directory(file)
    camera = {tag: main[tag] for tag in map(int, _EXPOSURE) if tag in main}
    return main, camera | _child(file, main, IFD.Exif), _child(file, main, IFD.GPSInfo)


def xmp_packet(main: Tags) -> bytes | None:
    """The XMP among a TIFF's main tags, whichever type it was given."""
    packet = main.get(Base.XMLPacket)
    if isinstance(packet, tuple) and len(packet) == 1:
        (packet,) = packet
    if isinstance(packet, str):
        packet = packet.encode("latin-1")
    return packet if isinstance(packet, bytes) else None


def build(main: Tags, camera: Tags, gps: Tags) -> bytes | None:
    """A block of the tags that describe the photograph and not the file; None if there are none."""
    block = Image.Exif()
    block.update(_writable({tag: main[tag] for tag in map(int, _DESCRIPTIVE) if tag in main}))
    camera = {tag: value for tag, value in camera.items() if tag not in _POINTERS}
    for group, tags in ((IFD.Exif, camera), (IFD.GPSInfo, gps)):
        if kept := _writable(tags, group):
            block[group] = kept
    with _forgiving():
        return block.tobytes().removeprefix(PREFIX) if block else None
    return None


def _child(file: IO[bytes], parent: Tags, pointer: int) -> Tags:
    offset = parent.get(pointer)
    return directory(file, offset) if isinstance(offset, int) else {}


def _writable(tags: Mapping[int, Any], group: int | None = None) -> Tags:
    """Without the tags whose values do not fit their type, so that one cannot spoil the rest."""
    kept = {}
    for tag, value in tags.items():
        with _forgiving():
            # Pillow decodes text as Latin-1 and encodes it as ASCII; bytes pass through unharmed.
            intact = value.encode("latin-1") if isinstance(value, str) else value
            trial = ImageFileDirectory_v2(group=group)
            trial[tag] = intact
            trial.tobytes()
            kept[tag] = intact
    return kept
