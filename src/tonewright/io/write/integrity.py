"""The digest in an output's record, which tells later whether its picture is as it was written.

The digest is of the coded picture, so checking it needs no decoding, and editing tags keeps it.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import Directory

_LENGTH_DIGITS, _HASH_DIGITS = 12, 32
_PLACEHOLDER = "pending".ljust(_LENGTH_DIGITS + _HASH_DIGITS, ".")
_BLOCK_BYTES = 1 << 20
Span = tuple[int, int]
"""Where a run of bytes starts and stops."""
# Some readers take a header 128 bytes at a time, so a long record is split.
_LINE_BYTES = 100


@dataclass
class Contents:
    """An output taken apart into its picture and its tags, without decoding a pixel."""

    record: str = ""
    """The record's text. Without one, the Software tag, where earlier releases kept it."""
    picture: list[Span] = field(default_factory=list)
    """The coded pixels, and whatever else a program that edits tags leaves as it is."""
    layout: bytes = b""
    """More of the picture, which such a program may move or spell differently."""
    exif: Directory = field(default_factory=dict)
    xmp: list[bytes] = field(default_factory=list)
    remarks: list[bytes] = field(default_factory=list)
    """Comments and IPTC, as whole segments or chunks of the file's format."""


def outside(spans: Iterable[Span], size: int) -> list[Span]:
    """The rest of a file of this size."""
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
    """The lines with the first prefix that occurs are the record, and all else is the picture."""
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


def parse_record(text: str) -> dict[str, Any]:
    """The entries of a record, or none. One from a Software tag begins with the program's name."""
    try:
        entries = json.loads(text.removeprefix("Tonewright "))
    except (ValueError, RecursionError):
        return {}
    return entries if isinstance(entries, dict) else {}


def write_digest(file: BinaryIO, contents: Contents) -> None:
    """Put the picture's digest in the room that `record_text` left."""
    digest = _digest(file, contents).encode()
    for start, stop in outside(contents.picture, file.seek(0, 2)):
        file.seek(start)
        if (offset := file.read(stop - start).find(_PLACEHOLDER.encode())) >= 0:
            file.seek(start + offset)
            file.write(digest)
            return
    raise OSError("the file came out without its record")


def is_intact(file: BinaryIO, contents: Contents) -> bool:
    """Whether the picture has its recorded digest, and has not been turned by a tag."""
    recorded = parse_record(contents.record).get("picture")
    return recorded == _digest(file, contents) and exif.orientation_in(contents.exif) == 1


def _digest(file: BinaryIO, contents: Contents) -> str:
    running, length, size = hashlib.sha256(contents.layout), 0, file.seek(0, 2)
    for start, stop in contents.picture:
        for position in range(start, min(stop, size), _BLOCK_BYTES):
            file.seek(position)
            running.update(block := file.read(min(_BLOCK_BYTES, stop - position)))
            length += len(block)
    return f"{length:0{_LENGTH_DIGITS}x}{running.hexdigest()[:_HASH_DIGITS]}"
