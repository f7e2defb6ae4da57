"""What FFmpeg misses or misreads in the boxes of an MP4 or MOV file. Matroska has none of it."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import cast

from tonewright.io.containers.boxes import Box

_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
# A track's header ends with its matrix, whose first five numbers these are, and then its size.
_UPRIGHT, _MATRIX_FROM_END = struct.pack(">5i", 1 << 16, 0, 0, 0, 1 << 16), 44
_WINDOWS_TAGS = b"Xtra"
_SECONDS_FROM_1904_TO_1970 = 2_082_844_800
_VIDEO_DESCRIPTION_BYTES = 78
_TEXT = (1).to_bytes(4)


def read_keys(path: Path) -> dict[str, str]:
    """The named text tags: FFmpeg's own list, and over it Apple's and ExifTool's."""
    with _boxes(path) as file:
        lists = *_within(file, b"moov", b"udta", b"meta"), *_within(file, b"moov", b"meta")
        return {name: text for meta in lists for name, text in _keys_in(meta)}


def read_xmp(path: Path) -> bytes:
    with _boxes(path) as file:
        extensions = (box.rest() for box in _within(file, b"uuid"))
        packet = next((each[16:] for each in extensions if each[:16] == _XMP_UUID), b"")
        return next((box.rest() for box in _within(file, b"moov", b"udta", b"XMP_")), packet)


def read_log_curve(path: Path) -> str:
    """Apple's name for a video track's log curve. Empty if it has none."""
    with _boxes(path) as file:
        for table in _within(file, b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"):
            table.position += 8
            for description in table.children():
                description.position += _VIDEO_DESCRIPTION_BYTES
                if (curve := description.find(b"logs")) is not None:
                    return curve.rest().rstrip(b"\0").decode(errors="replace")
    return ""


def append_xmp(path: Path, packet: bytes) -> None:
    with path.open("ab") as file:
        file.write(struct.pack(">I4s", 24 + len(packet), b"uuid") + _XMP_UUID + packet)


def write_date(path: Path, date: datetime) -> None:
    """Set the times of creation and of change in the headers of the movie and its tracks."""
    seconds = int(date.timestamp()) + _SECONDS_FROM_1904_TO_1970
    with _boxes(path) as file:
        places = [
            (header.position + 4, 8 if header.rest()[0] else 4)
            for kinds in ([b"mvhd"], [b"trak", b"tkhd"], [b"trak", b"mdia", b"mdhd"])
            for header in _within(file, b"moov", *kinds)
        ]
    with path.open("rb+") as target:
        for position, size in places:
            target.seek(position)
            target.write(seconds.to_bytes(size) * 2)


def has_edits_that_cannot_pass(path: Path) -> bool:
    """It was turned, or tagged in Windows Explorer, whose box FFmpeg cannot write."""
    with _boxes(path) as file:
        headers = _within(file, b"moov", b"trak", b"tkhd")
        is_turned = any(not box.rest()[-_MATRIX_FROM_END:].startswith(_UPRIGHT) for box in headers)
        return is_turned or any(_within(file, b"moov", b"udta", _WINDOWS_TAGS))


def _keys_in(meta: Box) -> Iterator[tuple[str, str]]:
    if meta.rest().startswith(bytes(4)):  # MP4 has a version here, and QuickTime none.
        meta.take(4)
    if (keys := meta.find(b"keys")) is None:
        return
    keys.position += 8
    names = dict(enumerate((each.rest() for each in keys.children()), 1))
    for item in (each for items in _within(meta, b"ilst") for each in items.children()):
        name, data = names.get(int.from_bytes(item.kind)), item.find(b"data")
        if name and data and data.rest().startswith(_TEXT):
            yield name.decode(errors="replace"), data.rest()[8:].decode(errors="replace")


@contextmanager
def _boxes(path: Path) -> Iterator[Box]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield Box.whole(cast(bytes, content) if content[4:8] == b"ftyp" else b"")


def _within(box: Box, kind: bytes, *deeper: bytes) -> Iterator[Box]:
    for child in box.children():
        if child.kind == kind:
            yield from _within(child, *deeper) if deeper else [child]
