"""TIFF directories, the structure of EXIF, of TIFF files and of a JPEG's picture index.

Values stay bytes. Image libraries decode them and encode them again, which spoils text that is
not ASCII and changes types.
"""

import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, LONG8 = 1, 2, 3, 4, 5, 7, 10, 16
EXIF_POINTER, GPS_POINTER = 0x8769, 0x8825
IPTC = 33723
"""Its bytes are in no byte order, though Photoshop and ExifTool declare them as longs."""
_UTF8 = 129
# The NumPy type of each field type's numbers.
_NUMBERS = {
    BYTE: "u1", ASCII: "u1", SHORT: "u2", LONG: "u4", RATIONAL: "u4", 6: "i1", UNDEFINED: "u1",
    8: "i2", 9: "i4", SIGNED_RATIONAL: "i4", 11: "f4", 12: "f8", 13: "u4", LONG8: "u8", _UTF8: "u1",
}  # fmt: skip
_UTF16_MARK = b"UNICODE\0"
# Damaged entries can all claim the same large span.
_MOST_BYTES_READ = 1 << 22


class Field(NamedTuple):
    kind: int
    data: bytes
    """Little-endian."""

    @classmethod
    def of(cls, kind: int, *numbers: int) -> "Field":
        return cls(kind, np.array(numbers, f"<{_NUMBERS[kind]}").tobytes())

    @classmethod
    def of_text(cls, text: str) -> "Field":
        return cls(ASCII, text.encode() + b"\0")

    @property
    def numbers(self) -> list[float]:
        values = np.frombuffer(self.data, f"<{_NUMBERS[self.kind]}").tolist()
        if self.kind in (RATIONAL, SIGNED_RATIONAL):
            return [a / b if b else 0.0 for a, b in zip(values[::2], values[1::2], strict=True)]
        return values

    @property
    def text(self) -> str:
        return self.data.partition(b"\0")[0].decode(errors="replace")


Directory: TypeAlias = dict[int, "Field | Directory"]


@dataclass(frozen=True)
class Layout:
    """Classic TIFF or BigTIFF. The codes are those of `struct`."""

    magic: bytes
    count_code: str
    offset_code: str
    offset_kind: int

    @property
    def offset_size(self) -> int:
        return struct.calcsize(f"<{self.offset_code}")

    def header(self, first_directory: int) -> bytes:
        return self.magic + struct.pack(f"<{self.offset_code}", first_directory)


CLASSIC = Layout(b"II*\0", "H", "I", LONG)
BIG = Layout(b"II+\0\x08\0\0\0", "Q", "Q", LONG8)
_HEADERS = {
    CLASSIC.magic: ("<", CLASSIC),
    b"MM\0*": (">", CLASSIC),
    BIG.magic[:4]: ("<", BIG),
    b"MM\0+": (">", BIG),
}


def to_block(directory: Directory) -> bytes:
    """A whole TIFF structure that holds only this directory."""
    return CLASSIC.header(8) + serialise(directory, 8)


def serialise(directory: Directory, position: int, layout: Layout = CLASSIC) -> bytes:
    """The directory and all that it points to, for storing at an even `position`."""
    room, code = layout.offset_size, layout.offset_code
    table = struct.pack(f"<{layout.count_code}", len(directory))
    values_start = position + len(table) + len(directory) * (4 + 2 * room) + room
    values = bytearray()
    for tag, field in sorted(directory.items()):
        offset = values_start + len(values)
        if isinstance(field, dict):
            values += serialise(field, offset, layout)
            field = Field.of(layout.offset_kind, offset)
        inline = field.data
        if len(inline) > room:
            values += inline + bytes(len(inline) % 2)
            inline = struct.pack(f"<{code}", offset)
        count = len(field.data) // _value_size(field.kind)
        table += struct.pack(f"<HH{code}{room}s", tag, field.kind, count, inline)
    return table + bytes(room) + values


def read_first(file: BinaryIO) -> Directory:
    """The first directory with its EXIF and GPS directories. Whatever is damaged is left out."""
    return read_page(file)[0]


def read_page(file: BinaryIO) -> tuple[Directory, int, int]:
    """What `read_first` gives, where it lies, and where the next page's directory does, or 0."""
    size = file.seek(0, 2)
    allowance = _MOST_BYTES_READ

    def span(offset: int, length: int) -> bytes:
        nonlocal allowance
        if offset + length > size or length > allowance:
            return b""
        allowance -= length
        file.seek(offset)
        return file.read(length)

    if (known := _HEADERS.get(span(0, 4))) is None:
        return {}, 0, 0
    order, layout = known
    room = layout.offset_size
    entry = struct.Struct(f"{order}HH{layout.offset_code}{room}s")

    def integer(data: bytes) -> int:
        return int.from_bytes(data, "little" if order == "<" else "big")

    def directory_at(offset: int, *, nested: bool) -> tuple[Directory, int, int]:
        start = offset + struct.calcsize(f"<{layout.count_code}")
        entries = min(integer(span(offset, start - offset)), max(size - start, 0) // entry.size)
        following = integer(span(start + entries * entry.size, room))
        found: Directory = {}
        for tag, kind, count, inline in entry.iter_unpack(span(start, entries * entry.size)):
            if kind not in _NUMBERS:
                continue
            length = count * _value_size(kind)
            data = inline[:length] if length <= room else span(integer(inline), length)
            if tag not in (EXIF_POINTER, GPS_POINTER):
                if data:
                    found[tag] = _little_endian(kind, data, "<" if tag == IPTC else order)
            elif not nested and integer(data):
                found[tag] = directory_at(integer(data), nested=True)[0]
        return found, offset, following

    first = integer(span(len(layout.magic), room))
    return directory_at(first, nested=False) if first else ({}, 0, 0)


def _value_size(kind: int) -> int:
    return int(_NUMBERS[kind][1]) * (2 if kind in (RATIONAL, SIGNED_RATIONAL) else 1)


def _little_endian(kind: int, data: bytes, order: str) -> Field:
    def swapped(part: bytes, code: str) -> bytes:
        return np.frombuffer(part, order + code).astype(f"<{code}").tobytes()

    if kind in (UNDEFINED, BYTE) and data.startswith(_UTF16_MARK) and len(data) % 2 == 0:
        return Field(UNDEFINED, _UTF16_MARK + swapped(data.removeprefix(_UTF16_MARK), "u2"))
    # Readers older than EXIF 3 skip its UTF-8 type, but take the same bytes as ASCII.
    return Field(ASCII if kind == _UTF8 else kind, swapped(data, _NUMBERS[kind]))
