"""EXIF: look tags up, and build blocks for sources that hold none and for outputs."""

import struct
from io import BytesIO

from tonewright import __version__
from tonewright.io.metadata.ifd import (
    BYTE,
    EXIF_POINTER,
    GPS_POINTER,
    LONG,
    RATIONAL,
    SHORT,
    UNDEFINED,
    Directory,
    Field,
    read_first,
    to_block,
)

PROGRAM = f"Tonewright {__version__}"
"""What an output's Software tag says."""
PREFIX = b"Exif\0\0"
DESCRIPTION, MAKE, MODEL, SOFTWARE = 0x010E, 0x010F, 0x0110, 0x0131
DATE, ARTIST, COPYRIGHT = 0x0132, 0x013B, 0x8298
EXPOSURE_TIME, F_NUMBER, ISO, DATE_TAKEN, FOCAL_LENGTH = 0x829A, 0x829D, 0x8827, 0x9003, 0x920A
LENS_MAKE, LENS_MODEL, DNG_VERSION = 0xA433, 0xA434, 0xC612
ORIENTATION, CHROMA_POSITION = 0x0112, 0x0213
_VERSION, _WIDTH, _HEIGHT = 0x9000, 0xA002, 0xA003
_XMP, _MAKER_NOTE, _COLOUR_SPACE, _INTEROPERABILITY = 0x02BC, 0x927C, 0xA001, 0xA005
_WINDOWS_TAGS = (0x4746, 0x4749, *range(0x9C9B, 0x9CA0))
_DESCRIPTIVE = {DESCRIPTION, MAKE, MODEL, SOFTWARE, DATE, ARTIST, COPYRIGHT, *_WINDOWS_TAGS}
# TIFF/EP, and so some raw files, keep these in the first directory.
_OF_THE_SHOT = {EXPOSURE_TIME, F_NUMBER, ISO, DATE_TAKEN, *range(0x9201, FOCAL_LENGTH + 1)}
DEFAULT_RESOLUTION: Directory = {
    0x011A: Field.of(RATIONAL, 72, 1),
    0x011B: Field.of(RATIONAL, 72, 1),
    0x0128: Field.of(SHORT, 2),
}
# What one JPEG segment holds.
_LARGEST_BLOCK = 65527


def parse(block: bytes) -> Directory:
    return read_first(BytesIO(block.removeprefix(b"Exif\0\0")))


def fields(tags: Directory, pointer: int | None = None) -> dict[int, Field]:
    """The plain fields of the first directory, or of the one that `pointer` leads to."""
    directory = tags if pointer is None else tags.get(pointer)
    entries = directory.items() if isinstance(directory, dict) else ()
    return {tag: field for tag, field in entries if isinstance(field, Field)}


def number(tags: Directory, tag: int) -> float | None:
    field = tags.get(tag)
    return field.numbers[0] if isinstance(field, Field) else None


def content(tags: Directory, tag: int) -> bytes:
    field = tags.get(tag)
    return field.data if isinstance(field, Field) else b""


def orientation(block: bytes | None) -> int:
    return orientation_in(parse(block or b""))


def orientation_in(tags: Directory) -> int:
    value = number(tags, ORIENTATION)
    return value if isinstance(value, int) else 1


def xmp_packet(tags: Directory) -> bytes:
    return content(tags, _XMP)


def declares_adobe_rgb(block: bytes) -> bool:
    """Cameras embed no profile for Adobe RGB, and mark it as DCF's option file instead."""
    shot = _shot(parse(block))
    offset = number(shot, _INTEROPERABILITY)
    if number(shot, _COLOUR_SPACE) == 1 or not isinstance(offset, int):
        return False
    return content(_directory_at(block, block[:2], offset), 1).startswith(b"R03")


def apple_maker_note(block: bytes | None) -> Directory:
    note = content(_shot(parse(block or b"")), _MAKER_NOTE)
    return _directory_at(note, note[12:14], 14) if note.startswith(b"Apple iOS") else {}


def build(tags: Directory) -> bytes | None:
    """A block of the tags that describe the photograph and not the file; None if there are none."""
    shot: Directory = {tag: tags[tag] for tag in _OF_THE_SHOT & tags.keys()} | _shot(tags)
    # These point into the source file, and would point at nothing in a copy.
    shot = {tag: shot[tag] for tag in shot.keys() - {_MAKER_NOTE, _INTEROPERABILITY}}
    kept: Directory = {tag: tags[tag] for tag in _DESCRIPTIVE & tags.keys()}
    for pointer, nested in ((EXIF_POINTER, shot), (GPS_POINTER, tags.get(GPS_POINTER))):
        if nested:
            kept[pointer] = nested
    return to_block(kept) if kept else None


def complete(tags: Directory, shape: tuple[int, ...] | None = None) -> Directory:
    """With the tags that EXIF requires of an upright sRGB picture. TIFF files give no `shape`."""
    shot: Directory = {_VERSION: Field(UNDEFINED, b"0232"), 0xA000: Field(UNDEFINED, b"0100")}
    shot |= fields(tags, EXIF_POINTER)
    shot.setdefault(_COLOUR_SPACE, Field.of(SHORT, 1))
    if shape is not None:
        shot[_HEIGHT], shot[_WIDTH] = Field.of(LONG, shape[0]), Field.of(LONG, shape[1])
        shot[0x9101] = Field(UNDEFINED, bytes([1, 2, 3, 0]))
    if place := fields(tags, GPS_POINTER):
        tags = tags | {GPS_POINTER: {0: Field.of(BYTE, 2, 3, 0, 0), **place}}
    return DEFAULT_RESOLUTION | tags | {ORIENTATION: Field.of(SHORT, 1), EXIF_POINTER: shot}


def block(tags: Directory, shape: tuple[int, ...], *, orientation: bool = True) -> bytes:
    """The EXIF block of a picture. The longest tags give way until it fits a JPEG segment."""
    first = complete(tags, shape) | {CHROMA_POSITION: Field.of(SHORT, 1)}
    first = {tag: dict(each) if isinstance(each, dict) else each for tag, each in first.items()}
    if not orientation:
        del first[ORIENTATION]
    directories = [first, *(each for each in first.values() if isinstance(each, dict))]
    by_length = sorted(
        (
            (len(field.data), tag, each)
            for each in directories
            for tag, field in fields(each).items()
        ),
        key=lambda entry: entry[:2],
    )
    first[SOFTWARE] = Field.of_text(PROGRAM)
    excess = len(to_block(first)) - _LARGEST_BLOCK
    while excess > 0:
        length, tag, directory = by_length.pop()
        del directory[tag]
        excess -= 12 + (length if length > 4 else 0)
    return to_block(first)


def software_in(tags: Directory) -> str:
    found = tags.get(SOFTWARE)
    return found.text if isinstance(found, Field) else ""


def _shot(tags: Directory) -> Directory:
    return {**fields(tags, EXIF_POINTER)}


def _directory_at(block: bytes, byte_order: bytes, offset: int) -> Directory:
    """Any directory whose offsets count from the block's start, read as if it were the first."""
    layout = "<2sHI" if byte_order == b"II" else ">2sHI"
    return read_first(BytesIO(struct.pack(layout, byte_order, 42, offset % 2**32) + block[8:]))
