"""The record inside each output: what it was made from, and a digest of its picture.

The digest is of the coded picture, so checking it needs no decoding, and editing tags keeps it.
"""

import hashlib
import json
import os
import re
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal

from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.additions import Additions, picture_additions
from tonewright.io.metadata.ifd import Directory
from tonewright.io.refusals import Unreadable
from tonewright.io.write import FORMATS

RENDERER = 7
"""Raise this in any release that gives other pixels for the same source and settings."""

_LENGTH_DIGITS, _HASH_DIGITS = 12, 32
_PLACEHOLDER = "pending".ljust(_LENGTH_DIGITS + _HASH_DIGITS, ".")
_BLOCK_BYTES = 1 << 20
Span = tuple[int, int]
"""Where a run of bytes starts and stops."""
# Some readers take a header 128 bytes at a time, so a long record is split.
_LINE_BYTES = 100


@dataclass(frozen=True)
class Record:
    """What an output was made from. Two records are equal when they describe the same picture."""

    source_sha256: str
    settings: dict[str, object]
    source_name: str = field(default="", compare=False)
    renderer: int = RENDERER

    def __str__(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Record | None":
        # Release 0.1.0 named no renderer.
        entries = {"renderer": 1, **_entries(text)}
        values: list[Any] = [entries.get(name) for name in cls.__dataclass_fields__]
        return cls(*values) if list(map(type, values)) == [str, dict, str, int] else None

    @classmethod
    def carried_by(cls, path: Path) -> "Record | None":
        """The file's record, if it has one, without checking whether it has been edited since."""
        return cls.parse(_read_text(path))

    @classmethod
    def of_output(cls, path: Path) -> "Record | None":
        """The file's record, or None if it is not, or no longer, Tonewright's picture."""
        output = inspect_image(path)
        return None if output is None or output.condition == "changed" else output.record


@dataclass(frozen=True)
class Output:
    """A file that carries a record, as it is now."""

    record: Record
    condition: Literal["intact", "changed"]
    additions: Additions | None = None


@dataclass
class Contents:
    """An output taken apart into its picture and its tags, without decoding a pixel."""

    record: str = ""
    """The record's text, in the formats that keep it outside XMP and EXIF."""
    picture: list[Span] = field(default_factory=list)
    """The coded pixels, and whatever else a program that edits tags leaves as it is."""
    layout: bytes = b""
    """More of the picture, which such a program may move or spell differently."""
    exif: Directory = field(default_factory=dict)
    xmp: list[bytes] = field(default_factory=list)
    remarks: list[bytes] = field(default_factory=list)
    """Comments and IPTC, as whole segments or chunks of the file's format."""


def outside(spans: Iterable[Span], size: int) -> list[Span]:
    """The parts of a file of this size that the spans do not cover."""
    rest, position = [], 0
    for start, stop in [*sorted(spans), (size, size)]:
        if position < min(start, size):
            rest.append((position, min(start, size)))
        position = max(position, stop)
    return rest


def record_lines(prefix: bytes, record: str) -> list[bytes]:
    """A record as lines for a text header."""
    starts = range(0, len(record), _LINE_BYTES)
    return [prefix + record[start : start + _LINE_BYTES].encode() for start in starts]


def text_contents(file: BinaryIO, header: bytes, *prefixes: bytes) -> Contents:
    """Take apart a file with a text header, whose record has the first prefix that occurs."""
    for prefix in prefixes:
        if lines := list(re.finditer(b"^" + prefix + b"(.*)", header, re.MULTILINE)):
            record = b"".join(line[1] for line in lines).decode(errors="replace")
            return Contents(record, outside((line.span(1) for line in lines), file.seek(0, 2)))
    return Contents()


def record_text(record: Mapping[str, object] | None, fingerprints: str = "") -> str:
    """The record as ASCII JSON, with its tags' fingerprints and room for `write_digest`."""
    if record is None:
        return ""
    entries = {"picture": _PLACEHOLDER, **record, "tags": fingerprints}
    return json.dumps(entries, separators=(",", ":"))


def write_digest(path: Path, suffix: str) -> None:
    """Put the digest of a finished file's picture in the room that `record_text` left."""
    with path.open("rb+") as file:
        contents = _contents(file, suffix)
        digest = _digest(file, contents).encode()
        for start, stop in outside(contents.picture, file.seek(0, 2)):
            file.seek(start)
            if (offset := file.read(stop - start).find(_PLACEHOLDER.encode())) >= 0:
                file.seek(start + offset)
                file.write(digest)
                if suffix == ".png":
                    FORMATS[suffix].module.mend_checksum(file)
                return
    raise OSError("the file came out without its record")


def read_record(path: Path) -> dict[str, Any]:
    """The entries of the record that a file was written with. Any other file has none."""
    return _entries(_read_text(path))


def inspect_image(path: Path) -> Output | None:
    """Read an output's record, and check its picture and tags. None if it has no record."""
    with suppress(OSError), _opened(path) as file:
        contents = _contents(file, path.suffix)
        if (record := Record.parse(contents.record)) is not None:
            entries = _entries(contents.record)
            is_upright = exif.orientation_in(contents.exif) == 1
            is_intact = is_upright and entries.get("picture") == _digest(file, contents)
            tags = contents.exif, contents.xmp, contents.remarks
            additions = picture_additions(*tags, str(entries.get("tags", "")))
            return Output(record, "intact" if is_intact else "changed", additions)
    return None


def _opened(path: Path) -> BinaryIO:
    # Opening a pipe would wait for a writer.
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a long name
        raise FileNotFoundError(path)
    return path.open("rb")


def _read_text(path: Path) -> str:
    with suppress(OSError), _opened(path) as file:
        return _contents(file, path.suffix).record
    return ""


def _contents(file: BinaryIO, suffix: str) -> Contents:
    """Take an output apart by its suffix. Empty for a file that is no such image."""
    try:
        contents: Contents = FORMATS[suffix.lower()].module.contents(file)
    except (KeyError, ValueError, OverflowError, struct.error, Unreadable):
        return Contents()
    # Earlier releases kept the record in the Software tag.
    contents.record = contents.record or exif.text(contents.exif, exif.SOFTWARE)
    for packet in (each for each in contents.xmp if xmp.TONEWRIGHT.encode() in each):
        contents.record = xmp.parse(packet).values(xmp.TONEWRIGHT).get("Record", contents.record)
    return contents


def _entries(text: str) -> dict[str, Any]:
    """Parse a record's text. One from a Software tag begins with the program's name."""
    try:
        entries = json.loads(text.removeprefix("Tonewright "))
    except (ValueError, RecursionError):
        return {}
    return entries if isinstance(entries, dict) else {}


def _digest(file: BinaryIO, contents: Contents) -> str:
    running, length, size = hashlib.sha256(contents.layout), 0, file.seek(0, 2)
    for start, stop in contents.picture:
        for position in range(start, min(stop, size), _BLOCK_BYTES):
            file.seek(position)
            running.update(block := file.read(min(_BLOCK_BYTES, stop - position)))
            length += len(block)
    return f"{length:0{_LENGTH_DIGITS}x}{running.hexdigest()[:_HASH_DIGITS]}"
