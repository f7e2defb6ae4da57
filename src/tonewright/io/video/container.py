"""Open a video file, and tell whether it is whole."""

import re
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video import VideoStream

from tonewright.io.refusals import Damaged, Unreadable, Unsupported, naming

# By content, since FFmpeg would also follow a playlist to other files and to the network.
_DEMUXERS = {"matroska": rb"\x1aE\xdf\xa3", "mov": rb"....(ftyp|moov|mdat|wide|free|skip|pnot)"}
_SEGMENT, _BEYOND_ANY_FILE = b"\x18S\x80g", 1 << 40
_CUT_SHORT = "the file ends before the video does"
_DOLBY_RECORD = re.compile(
    r"^ +DOVI configuration .* profile: (\d+),.* compatibility id: (\d+)", re.M
)
_LOGGING = threading.Lock()
# PyAV 18 refuses tags that are not UTF-8 unless told otherwise. Later releases lack the option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


class DolbyVision(NamedTuple):
    profile: int
    base_layer: int
    """0 if nothing but Dolby Vision can show it; 1 and 6 for HDR10, 2 for SDR and 4 for HLG."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """`naming`, with FFmpeg's errors too."""
    with naming(path):
        try:
            yield
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            raise Damaged(error.strerror) from error


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with reading(path):
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise Unreadable("not a regular file")
        with path.open("rb") as file:
            demuxer = _demuxer(file)
        container = av.open(f"file:{path}", "r", demuxer, **_LENIENT_TAGS)
    with container:
        yield container


def _demuxer(file: BinaryIO) -> str:
    start = file.read(8)
    name = next((name for name, mark in _DEMUXERS.items() if re.match(mark, start, re.S)), None)
    if name is None:
        raise Unreadable("not an MP4, MOV, MKV or WebM video" if start else "the file is empty")
    # FFmpeg takes the early end of a file for the end of the video.
    end = _matroska_end(file) if name == "matroska" else _mp4_end(file)
    if end > file.seek(0, 2):
        raise Damaged(_CUT_SHORT)
    return name


def _matroska_end(file: BinaryIO) -> int:
    """Where the segment ends. A live recording does not say, but each thing inside it does."""
    end = file.seek(0)
    while (head := file.read(12)) and head[0] >= 0x10:
        start = _number_length(head)
        length = _number_length(head[start:])
        unknown = (1 << 7 * length) - 1
        size = int.from_bytes(head[start : start + length]) & unknown
        end += start + length + (0 if size == unknown else size)
        if size != unknown and head.startswith(_SEGMENT):
            break
        file.seek(min(end, _BEYOND_ANY_FILE))
    return end


def _number_length(data: bytes) -> int:
    """In bytes. Matroska's numbers give it by their leading zero bits."""
    return 9 - max(data[:1], b"\1")[0].bit_length()


def _mp4_end(file: BinaryIO) -> int:
    """Where the last box with media or its index ends. Phones append data of their own."""
    position = end = file.seek(0)
    while len(head := file.read(16)) >= 8:
        size = int.from_bytes(head[:4])
        size = int.from_bytes(head[8:]) if size == 1 else size
        if size < 8 or not head[4:8].isalnum():
            break
        position += size
        end = position if head[4:8] in (b"mdat", b"moov", b"moof") else end
        file.seek(min(position, _BEYOND_ANY_FILE))
    return end


def main_video(container: InputContainer) -> VideoStream:
    """The first video track that is no cover picture or thumbnail."""
    pictures = Disposition.attached_pic | Disposition.timed_thumbnails
    stream = next(
        (each for each in container.streams.video if not each.disposition & pictures), None
    )
    if stream is None:
        raise Unreadable("it holds no video")
    if stream.codec_context is None:
        raise Unsupported("a video codec that PyAV cannot decode")
    entries, size = stream.index_entries, container.size
    if len(entries) and size and (last := entries[len(entries) - 1]).pos + last.size > size:
        raise Damaged(_CUT_SHORT)
    return stream


def dolby_vision(container: InputContainer) -> DolbyVision | None:
    """PyAV gives this record only in FFmpeg's summary, which it takes from the log."""
    with _LOGGING:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            found = _DOLBY_RECORD.search(container.dumps_format())  # type: ignore[attr-defined]
        finally:
            av.logging.set_level(level)
    return DolbyVision(int(found[1]), int(found[2])) if found else None
