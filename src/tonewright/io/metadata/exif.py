"""EXIF: look tags up, and build blocks for sources that hold none and for outputs."""

import math
import struct
from collections.abc import Collection, Mapping
from io import BytesIO

from tonewright import __version__
from tonewright.arrays import Array
from tonewright.io.metadata import ifd
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, Directory, Field

PROGRAM_NAME = "Tonewright"
"""How the Software tag of every release's files begins."""
PROGRAM = f"{PROGRAM_NAME} {__version__}"
"""What an output's Software tag says."""
PREFIX = b"Exif\0\0"
DESCRIPTION, MAKE, MODEL, SOFTWARE = 0x010E, 0x010F, 0x0110, 0x0131
DATE, ARTIST, COPYRIGHT = 0x0132, 0x013B, 0x8298
EXPOSURE_TIME, F_NUMBER, ISO, DATE_TAKEN, FOCAL_LENGTH = 0x829A, 0x829D, 0x8827, 0x9003, 0x920A
LENS_MAKE, LENS_MODEL, DNG_VERSION = 0xA433, 0xA434, 0xC612
ORIENTATION, CHROMA_POSITION, XMP, COLOUR_SPACE = 0x0112, 0x0213, 0x02BC, 0xA001
_VERSION, _WIDTH, _HEIGHT, _MAKER_NOTE, _INTEROPERABILITY = 0x9000, 0xA002, 0xA003, 0x927C, 0xA005
_HOST_COMPUTER, _EXPOSURE_PROGRAM = 0x013C, 0x8822
_WINDOWS_TAGS = (0x4746, 0x4749, *range(0x9C9B, 0x9CA0))  # rating, title, comment and keywords
DESCRIPTIVE = {DESCRIPTION, MAKE, MODEL, _HOST_COMPUTER, DATE, ARTIST, COPYRIGHT, *_WINDOWS_TAGS}
"""The rest of a first directory describes the file's pixels, or how to develop them."""
# TIFF/EP, and so some raw files, keep these in the first directory.
_OF_THE_SHOT = {EXPOSURE_TIME, F_NUMBER, _EXPOSURE_PROGRAM, ISO, DATE_TAKEN, *range(0x9201, 0x920B)}
DEFAULT_RESOLUTION: Directory = {
    0x011A: Field.of(ifd.RATIONAL, 72, 1),
    0x011B: Field.of(ifd.RATIONAL, 72, 1),
    0x0128: Field.of(ifd.SHORT, 2),
}
# For each orientation: whether to swap the axes, and then the step along the rows and the columns.
_MOVES = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def parse(block: bytes) -> Directory:
    return ifd.read_first(BytesIO(block.removeprefix(PREFIX)))


def fields(tags: Directory, pointer: int | None = None) -> dict[int, Field]:
    """The plain fields of the first directory, or of the one that `pointer` leads to."""
    directory = tags if pointer is None else tags.get(pointer)
    entries = directory.items() if isinstance(directory, dict) else ()
    return {tag: field for tag, field in entries if isinstance(field, Field)}


def all_fields(tags: Directory) -> dict[int, Field]:
    """The first and the EXIF directory as one, since raw files may keep the exposure in either."""
    return fields(tags) | fields(tags, EXIF_POINTER)


def number(tags: Mapping[int, object], tag: int) -> float | None:
    field = tags.get(tag)
    return field.numbers[0] if isinstance(field, Field) else None


def content(tags: Mapping[int, object], tag: int) -> bytes:
    field = tags.get(tag)
    return field.data if isinstance(field, Field) else b""


def text(tags: Directory, tag: int) -> str:
    return Field(ifd.ASCII, content(tags, tag)).text


def orientation(block: bytes | None) -> int:
    return orientation_in(parse(block or b""))


def orientation_in(tags: Directory) -> int:
    value = number(tags, ORIENTATION)
    return value if isinstance(value, int) else 1


def is_upright(orientation: int) -> bool:
    return orientation not in _MOVES


def upright(pixels: Array, orientation: int) -> Array:
    """A view of the pixels the right way up. An undefined orientation changes nothing."""
    swap, rows, columns = _MOVES.get(orientation, (False, 1, 1))
    return (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]


def xmp_packet(tags: Directory) -> bytes:
    return content(tags, XMP)


def declares_adobe_rgb(block: bytes) -> bool:
    """Whether a camera marked its JPEG as Adobe RGB: as DCF's option file, with no profile."""
    shot = fields(parse(block), EXIF_POINTER)
    offset = number(shot, _INTEROPERABILITY)
    if number(shot, COLOUR_SPACE) == 1 or not isinstance(offset, int):
        return False
    return content(_directory_at(block, block[:2], offset), 1).startswith(b"R03")


def apple_maker_note(block: bytes | None) -> Directory:
    note = content(fields(parse(block or b""), EXIF_POINTER), _MAKER_NOTE)
    return _directory_at(note, note[12:14], 14) if note.startswith(b"Apple iOS") else {}


def _directory_at(block: bytes, byte_order: bytes, offset: int) -> Directory:
    """Any directory whose offsets count from the block's start, read as if it were the first."""
    layout = "<2sHI" if byte_order == b"II" else ">2sHI"
    return parse(struct.pack(layout, byte_order, 42, offset % 2**32) + block[8:])


def selected(tags: Directory, in_first: Collection[int], stale: Collection[int] = ()) -> Directory:
    """The tags `in_first` of the first directory, the position, and the shot's but the `stale`."""
    first = fields(tags)
    shot = {tag: first[tag] for tag in _OF_THE_SHOT & first.keys()} | fields(tags, EXIF_POINTER)
    # These point into the source file, and would point at nothing in a copy.
    left_out = {_MAKER_NOTE, _INTEROPERABILITY, *stale}
    kept: Directory = {tag: first[tag] for tag in first.keys() & in_first}
    kept[EXIF_POINTER] = {tag: shot[tag] for tag in shot.keys() - left_out}
    kept[GPS_POINTER] = {**fields(tags, GPS_POINTER)}
    return {tag: value for tag, value in kept.items() if value}


def build(tags: Directory) -> bytes | None:
    """A block of the tags that describe the photograph and not the file; None if there are none."""
    kept = selected(tags, {*DESCRIPTIVE, SOFTWARE})
    return ifd.to_block(kept) if kept else None


def complete(tags: Directory, shape: tuple[int, ...] | None = None) -> Directory:
    """Add the tags that EXIF requires of an upright sRGB picture. TIFF files give no `shape`."""
    shot: Directory = {
        _VERSION: Field(ifd.UNDEFINED, b"0232"),
        0xA000: Field(ifd.UNDEFINED, b"0100"),  # FlashpixVersion
        COLOUR_SPACE: Field.of(ifd.SHORT, 1),
        **fields(tags, EXIF_POINTER),
    }
    if shape is not None:
        shot[_HEIGHT], shot[_WIDTH] = Field.of(ifd.LONG, shape[0]), Field.of(ifd.LONG, shape[1])
        shot[0x9101] = Field(ifd.UNDEFINED, bytes([1, 2, 3, 0]))  # the components are Y, Cb, Cr
    if place := fields(tags, GPS_POINTER):
        tags = tags | {GPS_POINTER: {0: Field.of(ifd.BYTE, 2, 3, 0, 0), **place}}
    return DEFAULT_RESOLUTION | tags | {ORIENTATION: Field.of(ifd.SHORT, 1), EXIF_POINTER: shot}


def block(tags: Directory, shape: tuple[int, ...], most_bytes: float = math.inf) -> bytes:
    """The EXIF block of a picture. The longest tags give way until it fits `most_bytes`."""
    first = complete(tags, shape) | {CHROMA_POSITION: Field.of(ifd.SHORT, 1)}
    # `complete` has copied the nested directories, so deleting from them is safe.
    directories = [first, *(each for each in first.values() if isinstance(each, dict))]
    by_length = sorted(
        ((len(content(each, tag)), tag, each) for each in directories for tag in fields(each)),
        key=lambda entry: entry[:2],
    )
    first[SOFTWARE] = Field.of_text(PROGRAM)
    excess = len(ifd.to_block(first)) - most_bytes
    while excess > 0:
        length, tag, directory = by_length.pop()
        del directory[tag]
        excess -= 12 + (length if length > 4 else 0)
    return ifd.to_block(first)
