"""The chunks of PNG and WebP files."""

from collections.abc import Iterator
from typing import NamedTuple

from tonewright.io.containers import Bytes

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RIFF_HEADER_BYTES = 12


class Chunk(NamedTuple):
    kind: bytes
    start: int
    end: int
    """After any checksum or padding. It lies past the end of a file that was cut short."""
    payload: slice


def png_chunks(data: Bytes) -> Iterator[Chunk]:
    """Each chunk in turn, up to the first bytes that cannot be one."""
    start = len(PNG_SIGNATURE)
    if data[:start] != PNG_SIGNATURE:
        return
    while len(head := data[start : start + 8]) == 8 and head[4:].isalpha():
        stop = start + 8 + int.from_bytes(head[:4])
        yield Chunk(head[4:], start, stop + 4, slice(start + 8, stop))
        start = stop + 4


def webp_chunks(data: Bytes) -> Iterator[Chunk]:
    """Each chunk within the length that the file's header states."""
    start = _RIFF_HEADER_BYTES
    while start + 8 <= min(webp_length(data), len(data)):
        head = data[start : start + 8]
        stop = start + 8 + int.from_bytes(head[4:], "little")
        yield Chunk(head[:4], start, stop + stop % 2, slice(start + 8, stop))
        start = stop + stop % 2


def webp_length(data: Bytes) -> int:
    """How many bytes the header says that the file has."""
    return 8 + int.from_bytes(data[4:8], "little")


def webp_size(data: Bytes) -> tuple[int, int]:
    """The width and height, which the first chunk states in one of three ways."""
    kind, fields = data[12:16], int.from_bytes(data[20:30], "little")
    if kind == b"VP8X":
        return (fields >> 32 & 0xFFFFFF) + 1, (fields >> 56) + 1
    if kind == b"VP8L":
        return (fields >> 8 & 0x3FFF) + 1, (fields >> 22 & 0x3FFF) + 1
    return fields >> 48 & 0x3FFF, fields >> 64 & 0x3FFF
