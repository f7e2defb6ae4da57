"""Decode a video file into frames, as a player would show them."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from os import PathLike
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard
from av.video import VideoFrame, VideoStream
from av.video.codeccontext import VideoCodecContext

from tonewright.arrays import Array
from tonewright.image.scene import Scene
from tonewright.image.strips import thread_count
from tonewright.io.colorspace.names import from_name
from tonewright.io.refusals import Damaged, Unreadable, Unsupported
from tonewright.io.video.colour import (
    Coding,
    Tags,
    apple_log,
    coding_of,
    is_always_full_range,
    with_dolby_vision,
)
from tonewright.io.video.container import (
    BLANK_PART,
    TRANSPORT_STREAM,
    check_whole,
    chroma_location,
    main_video,
    opened,
    reading,
    side_data,
)
from tonewright.io.video.formats import Timing
from tonewright.io.video.frame import SITINGS, Frame, Siting
from tonewright.io.video.tags import read_log_curve

_PLANAR = re.compile(r"(yuv[aj]?4[0-4]{2}p|gbra?p|gray)(\d+le)?")
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_USUAL_RATE = Fraction(25)
_LONGEST_GAP_SECONDS = 10
# A codec's threads hold frames of their own. This many pixels in all is four threads at 4K.
_THREAD_PIXELS = 4 * 4096 * 2160
# EXIF's orientation for the signs of a display matrix's a, b, c and d.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class Clip:
    """A video file, which is decoded anew for each pass over it."""

    def __init__(
        self, path: Path, colorspace: str | None = None, ocio: str | PathLike[str] | None = None
    ) -> None:
        """`colorspace` overrules the file's tags."""
        self.path = path
        self._encoding = None if colorspace is None else from_name(colorspace, ocio)
        check_whole(path)
        with opened(path) as container, reading(path):
            stream = main_video(container)
            # Decoding replaces the container's tags with the stream's, even if it has none.
            tags, stated = Tags.of(stream.codec_context), side_data(container, stream)
            stream.codec_context.thread_count = 1
            if (first := next(_decoded(container, stream), None)) is None:
                raise Unreadable("its video has no frames")
            self._tags = with_dolby_vision(tags, first, stated.dolby_base_layer)
            if colorspace is not None and is_always_full_range(colorspace):
                self._tags = self._tags._replace(full_range=True)
            if colorspace is None and (curve := read_log_curve(path)):
                self._encoding = apple_log(curve)

            rate = Fraction(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
            self._is_broadcast = container.format.name == TRANSPORT_STREAM
            start = (first.pts or 0) if self._is_broadcast else 0
            self.timing = Timing(Fraction(stream.time_base or 1 / rate), rate, start)
            self.expected_frames = stream.frames or round(rate * (container.duration or 0) / 1e6)

            self._margins, self._is_interlaced = stated.margins, first.interlaced_frame
            self._siting = SITINGS.get(chroma_location(first), SITINGS["left"])
            self._orientation = _orientation(first)
            planes, coding, _ = self._unpacked(first)
            height, width = planes[0].shape
            sides = height, _square_width(width, stream.sample_aspect_ratio)
            self.shape = sides[::-1] if self._orientation > 4 else sides
        self.fps, self.exposure = rate, coding.exposure
        self.frame_bytes = sum(plane.nbytes for plane in planes)

    def __iter__(self) -> Iterator[Scene]:
        return (frame.scene() for frame in self.frames())

    def frames(self) -> Iterator[Frame]:
        """Decode the clip, with timestamps that always rise."""
        tick, rate, start = self.timing
        with opened(self.path) as container, reading(self.path):
            stream = main_video(container)
            context = stream.codec_context
            context.thread_type, context.thread_count = "AUTO", codec_threads(self.shape)
            decoded = _decoded(container, stream)
            step, before = max(1, round(1 / (rate * tick))), None
            for frame in _deinterlaced(decoded, stream) if self._is_interlaced else decoded:
                expected = 0 if before is None else before + step
                time = expected if frame.pts is None else frame.pts - start
                if self._is_broadcast and not -1 < (time - expected) * tick < _LONGEST_GAP_SECONDS:
                    raise Unsupported("timestamps that jump, as in recordings joined end to end")
                # An encoder refuses a timestamp that repeats.
                before = time if before is None else max(time, before + 1)
                yield Frame(
                    *self._unpacked(frame), self._orientation, self.shape, before, frame.duration
                )

    def _unpacked(self, frame: VideoFrame) -> tuple[list[Array], Coding, Siting]:
        """The part that players show, as three or four planes, and how to read them."""
        tags, layout = Tags.of(frame).completed_by(self._tags), frame.format
        if not _PLANAR.fullmatch(layout.name):
            kind = "gbr{}p16le" if layout.is_rgb or layout.has_palette else "yuv{}444p16le"
            has_alpha = any(each.is_alpha for each in layout.components)
            frame = frame.reformat(format=kind.format("a" * has_alpha))
        planes, bits = planes_of(frame), frame.format.components[0].bits
        if len(planes) == 1:
            planes += [np.full_like(planes[0], 1 << bits - 1)] * 2
            # Grey that states no range comes from picture formats, which use all of it.
            tags = tags._replace(full_range=tags.full_range or not frame.color_range)
        size = frame.width, frame.height
        coding = coding_of(tags, size, bits, frame.format.is_rgb, self._encoding)
        left, right, top, bottom = self._margins
        if left + right >= frame.width or top + bottom >= frame.height:
            return planes, coding, self._siting
        planes = [each[_inside(top, bottom, frame.height, len(each))] for each in planes]
        planes = [each[:, _inside(left, right, frame.width, each.shape[1])] for each in planes]
        return planes, coding, (self._siting[0] - left % 2, self._siting[1] - top % 2)


def codec_threads(shape: tuple[int, ...]) -> int:
    """The threads for a codec: one more than the cores, since they wait for each other's frames."""
    return max(1, min(thread_count() + 1, _THREAD_PIXELS // (shape[0] * shape[1])))


def planes_of(frame: VideoFrame) -> list[Array]:
    """Views of a planar frame's code values."""
    dtype = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _decoded(container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    for other in container.streams:
        other.discard = Discard.default if other is stream else Discard.all
    decoder, packets = _decoder(stream), container.demux(stream)
    if container.format.name == TRANSPORT_STREAM:
        # A recording starts anywhere in a broadcast.
        packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)
    # Some decoders skip a frame of zeros in silence. Only uncompressed black is rightly one.
    is_compressed = not decoder.codec.intra_only
    for packet in packets:
        if is_compressed and packet.size and not any(memoryview(packet)):
            raise Damaged(BLANK_PART)
        if packet.is_corrupt:
            raise Damaged("a frame is incomplete")
        yield from decoder.decode(packet)


def _decoder(stream: VideoStream) -> VideoCodecContext:
    """FFmpeg's own VP8 and VP9 decoders skip the alpha that WebM stores beside each frame."""
    has_alpha = any(name.lower() == "alpha_mode" for name in stream.metadata)
    if has_alpha and (name := _ALPHA_DECODERS.get(stream.codec_context.name)):
        decoder = av.CodecContext.create(name, "r")
        assert isinstance(decoder, VideoCodecContext)
        return decoder
    return stream.codec_context


def _deinterlaced(frames: Iterator[VideoFrame], stream: VideoStream) -> Iterator[VideoFrame]:
    graph = av.filter.Graph()
    source, sink = graph.add_buffer(template=stream), graph.add("buffersink")
    bwdif = graph.add("bwdif", "mode=send_frame:deint=interlaced")
    graph.link_nodes(source, bwdif, sink).configure()
    for frame in itertools.chain(frames, [None]):
        graph.vpush(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                whole = graph.vpull()
                # The filter counts in fields.
                whole.pts = None if whole.pts is None else whole.pts // 2
                whole.duration //= 2
                yield whole


def _square_width(width: int, pixel_aspect: Fraction | None) -> int:
    """The width in square pixels, which are all that pictures and some videos can state."""
    if not pixel_aspect or pixel_aspect == 1 or not 1 / 4 <= pixel_aspect <= 4:
        return width
    return 2 * max(1, round(width * pixel_aspect / 2))


def _orientation(frame: VideoFrame) -> int:
    """As EXIF numbers it."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    turn = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]] / 1.0
    signs = np.where(np.abs(turn) > np.abs(turn).max() / 2, np.sign(turn), 0)
    return _ORIENTATIONS.get(tuple(signs.astype(int).tolist()), 1)


def _inside(before: int, after: int, full: int, own: int) -> slice:
    """The samples of a plane's side, `own` long, that lie inside margins given in luma samples."""
    step = round(full / own)
    return slice(before // step, before // step - (before + after - full) // step)
