"""An output file taken apart again, into its picture and what is said about it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from tonewright.io.metadata.ifd import Directory

Span = tuple[int, int]
"""Where a run of bytes starts and stops."""
# Some readers take a header 128 bytes at a time, so a long record is split.
_LINE_BYTES = 100


@dataclass
class Contents:
    """Each format finds these without decoding a pixel."""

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
