"""Open a video file, tell whether it is whole, and find what PyAV has no attribute for."""

import re
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video import VideoFrame, VideoStream

from tonewright.io.refusals import Damaged, Unreadable, Unsupported, naming

TRANSPORT_STREAM = "mpegts"
# By content, since FFmpeg would also follow a playlist to other files and to the network.
_DEMUXERS = {
    "matroska": rb"\x1aE\xdf\xa3",
    "mov": rb"....(ftyp|moov|mdat|wide|free|skip|pnot)",
    # Packets of 188 bytes; of 192 in M2TS; of 204 with error correction. The first may be cut.
    TRANSPORT_STREAM: rb".{0,203}?((G.{187}){4}|(G.{191}){4}|(G.{203}){4})",
}
_SEGMENT, _CLUSTER, _BEYOND_ANY_FILE = b"\x18S\x80g", b"\x1fC\xb6u", 1 << 40
_CUT_SHORT = "the file ends before the video does"
BLANK_PART = "part of the file is blank, as after an interrupted copy"
# Fewer zeros may be a recorder's padding to the end of a disk block.
_BLANK_BLOCK = bytes(4096)
_LAYOUTS = {"360°": "equirectangular|cubemap|fisheye", "3D": "side by side|top and bottom"}
_LOGGING = threading.Lock()
# PyAV 18 refuses tags that are not UTF-8 unless told otherwise. Later releases lack the option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


class SideData(NamedTuple):
    """What the container says of a video track, beside its codec."""

    dolby_base_layer: int | None
    """From a Dolby Vision record: 0 for none; 1 and 6 for HDR10, 2 for SDR and 4 for HLG."""
    margins: tuple[int, ...]
    """The pixels that players hide at the left, right, top and bottom."""
    layouts: list[str]
    """Those of "360°" and "3D" that it is tagged as."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong in the block, in FFmpeg too, into a FileError that names this file."""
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
        with _regular_file(path) as file:
            demuxer = _demuxer(file)
        container = av.open(f"file:{path}", "r", demuxer, **_LENIENT_TAGS)
    with container:
        yield container


def _demuxer(file: BinaryIO) -> str:
    start = file.read(1024)
    for name, mark in _DEMUXERS.items():
        if re.match(mark, start, re.S):
            return name
    cause = "not an MP4, MOV, MKV, WebM or MPEG-TS video" if start else "the file is empty"
    raise Unreadable(cause)


def check_whole(path: Path) -> None:
    """Refuse a file that ends early or turns to zeros, which FFmpeg takes for the video's end."""
    with reading(path), _regular_file(path) as file:
        find_end = {"matroska": _matroska_end, "mov": _mp4_end}.get(_demuxer(file))
        if find_end is None:
            # A transport stream states no length, but has a sync byte in every packet.
            file.seek(0)
            if any(_BLANK_BLOCK in part for part in iter(lambda: file.read(1 << 20), b"")):
                raise Damaged(BLANK_PART)
        elif find_end(file) > file.seek(0, 2):
            raise Damaged(_CUT_SHORT)


def _regular_file(path: Path) -> BinaryIO:
    # Opening a pipe would wait for ever.
    if not stat.S_ISREG(path.stat().st_mode):
        raise Unreadable("not a regular file")
    return path.open("rb")


def _matroska_end(file: BinaryIO) -> int:
    """Step through the segment's frames to its end, which a live recording does not state."""
    position, stated_end = file.seek(0), None
    while position < (stated_end or _BEYOND_ANY_FILE) and (head := file.read(12)):
        if head[0] < 0x10:
            raise Damaged(BLANK_PART if head[0] == 0 else "its frames cannot all be found")
        start = _number_length(head)
        length = _number_length(head[start:])
        unknown = (1 << 7 * length) - 1
        size = int.from_bytes(head[start : start + length]) & unknown
        position += start + length
        if head.startswith(_SEGMENT):
            stated_end = None if size == unknown else position + size
        elif not head.startswith(_CLUSTER):
            position += size
        file.seek(min(position, _BEYOND_ANY_FILE))
    return stated_end or position


def _number_length(data: bytes) -> int:
    """In bytes. Matroska's numbers give it by their leading zero bits."""
    return 9 - max(data[:1], b"\1")[0].bit_length()


def _mp4_end(file: BinaryIO) -> int:
    """Where the last box with media or its index ends. Phones append data of their own."""
    position = end = file.seek(0)
    may_have_more_fragments = False
    while len(head := file.read(16)) >= 8:
        if may_have_more_fragments and not any(head[4:8]):
            raise Damaged(BLANK_PART)
        if head[4:8] in (b"moof", b"mfra"):
            may_have_more_fragments = head[4:8] == b"moof"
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
    videos = (each for each in container.streams.video if not each.disposition & pictures)
    if (stream := next(videos, None)) is None:
        raise Unreadable("it holds no video")
    if stream.codec_context is None:
        raise Unsupported("a video codec that PyAV cannot decode")
    entries, size = stream.index_entries, container.size
    if len(entries) and size and (last := entries[len(entries) - 1]).pos + last.size > size:
        raise Damaged(_CUT_SHORT)
    return stream


def side_data(container: InputContainer, stream: VideoStream) -> SideData:
    """Read what the container says of the track. PyAV gives it only in FFmpeg's summary."""
    with _logging():
        summary = container.dumps_format()  # type: ignore[attr-defined]
    track = re.split(r"(?m)^ {2,4}Stream #0:(?=\d)", summary)
    own = next((each for each in track[1:] if re.match(rf"{stream.index}\D", each)), "")
    text = own.partition("\n    Side data:\n")[2]
    dolby = re.search(r"DOVI configuration .* compatibility id: (\d+)", text)
    margins = re.search(r"Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)", text)
    return SideData(
        int(dolby[1]) if dolby else None,
        tuple(map(int, margins.groups())) if margins else (0, 0, 0, 0),
        [name for name, words in _LAYOUTS.items() if re.search(words, text)],
    )


def chroma_location(frame: VideoFrame) -> str:
    """FFmpeg's name for where the chroma samples lie. PyAV 18 has it only in a filter's log."""
    graph = av.filter.Graph()
    source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("showinfo", "checksum=0"), graph.add("buffersink"))
    with _logging(), av.logging.Capture() as lines:
        graph.vpush(frame)
        graph.vpull()
    found = re.search(r" cl:(\w+)", "".join(text for _, _, text in lines))
    return found[1] if found else "unspecified"


@contextmanager
def _logging() -> Iterator[None]:
    with _LOGGING:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            yield
        finally:
            av.logging.set_level(level)
