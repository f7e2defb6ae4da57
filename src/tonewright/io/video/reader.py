"""From a video file to upright frames of linear light."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Discard
from av.video import VideoFrame, VideoStream
from av.video.codeccontext import VideoCodecContext

from tonewright.arrays import Pixels
from tonewright.image.rows import whole_pair
from tonewright.image.scene import Scene, StreamedScene
from tonewright.image.strips import thread_count
from tonewright.io.colorspace.encoding import Encoding
from tonewright.io.orientation import upright
from tonewright.io.refusals import Damaged, Unreadable
from tonewright.io.video.blocks import Blocks
from tonewright.io.video.colour import Tags, coding_of, container_tags, exposure_of
from tonewright.io.video.container import dolby_vision, main_video, opened, reading
from tonewright.io.video.ycbcr import Coding

_PLANAR = re.compile(r"(yuv[aj]?4[0-4]{2}|gbra?)p(\d+le)?")
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_USUAL_RATE = Fraction(25)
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


@dataclass(frozen=True)
class Timing:
    tick: Fraction
    """The unit of timestamps, in seconds."""
    rate: Fraction
    """The average frames a second."""


@dataclass(frozen=True)
class Frame:
    planes: list[Pixels]
    coding: Coding
    orientation: int
    shape: tuple[int, int]
    """The clip's, upright and in square pixels. A frame of another size is stretched to it."""
    time: int
    duration: int
    """0 if unknown."""

    def streamed(self, shape: tuple[int, int] | None = None) -> StreamedScene:
        """At its own size, or resized to `shape`."""
        height, width = shape or self.shape
        size = (height, width) if self.orientation > 4 else (width, height)
        planes = [_resized(plane, size) for plane in self.planes]
        rgb, alpha = self.coding.light([_turned(plane, self.orientation) for plane in planes])
        return StreamedScene(rgb, alpha, exposure=exposure_of(self.coding.encoding))

    def blocks(self) -> tuple[Blocks, StreamedScene] | None:
        """Its blocks and the light of their ends, if it is opaque 4:2:0."""
        luma, *chroma = (upright(plane, self.orientation).shape for plane in self.planes)
        if (
            luma != self.shape
            or [(2 * rows, 2 * columns) for rows, columns in chroma] != [luma] * 2
        ):
            return None
        turned = [_turned(plane, self.orientation) for plane in self.planes]
        blocks = Blocks.of(turned[0])
        rgb, _ = self.coding.light([blocks.ends, *(each.repeat(2, axis=0) for each in turned[1:])])
        return blocks, StreamedScene(rgb, exposure=exposure_of(self.coding.encoding))

    def scene(self, shape: tuple[int, int] | None = None) -> Scene:
        streamed = self.streamed(shape)
        return Scene(*whole_pair(streamed.rgb, streamed.alpha), exposure=streamed.exposure)


class Clip:
    """A video file, which is decoded anew for each pass over it."""

    def __init__(self, path: Path, encoding: Encoding | None = None) -> None:
        """`encoding` overrules the file's tags."""
        self.path, self._encoding = path, encoding
        with opened(path) as container, reading(path):
            stream = main_video(container)
            self._tags = container_tags(stream.codec_context, dolby_vision(container))
            rate = Fraction(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
            self.timing = Timing(Fraction(stream.time_base or 1 / rate), rate)
            self.expected_frames = stream.frames or round(rate * (container.duration or 0) / 1e6)
            stream.codec_context.thread_count = 1
            first = next(_decoded(container, stream), None)
            if first is None:
                raise Unreadable("its video has no frames")
            self._orientation, self._is_interlaced = _orientation(first), first.interlaced_frame
            sides = first.height, _square_width(first.width, stream.sample_aspect_ratio)
            self.shape = sides[::-1] if self._orientation > 4 else sides
            frame = self._frame(first, 0, 0)
        self.exposure = exposure_of(frame.coding.encoding)
        self.frame_bytes = sum(plane.nbytes for plane in frame.planes)

    @property
    def fps(self) -> Fraction:
        return self.timing.rate

    def __iter__(self) -> Iterator[Scene]:
        return (frame.scene() for frame in self.frames())

    def frames(self) -> Iterator[Frame]:
        with opened(self.path) as container, reading(self.path):
            stream = main_video(container)
            context = stream.codec_context
            context.thread_type, context.thread_count = "AUTO", codec_threads(self.shape)
            decoded = _decoded(container, stream)
            step, before = max(1, round(1 / (self.timing.rate * self.timing.tick))), None
            for frame in _deinterlaced(decoded, stream) if self._is_interlaced else decoded:
                time = (
                    frame.pts if frame.pts is not None else 0 if before is None else before + step
                )
                # An encoder refuses a timestamp that repeats.
                before = time if before is None else max(time, before + 1)
                yield self._frame(frame, before, frame.duration)

    def _frame(self, frame: VideoFrame, time: int, duration: int) -> Frame:
        tags = Tags.of(frame).over(self._tags)
        if not _PLANAR.fullmatch(frame.format.name):
            has_alpha = any(each.is_alpha for each in frame.format.components)
            frame = frame.reformat(format="gbrap16le" if has_alpha else "gbrp16le")
        bits, size = frame.format.components[0].bits, (frame.width, frame.height)
        coding = coding_of(tags, size, bits, frame.format.is_rgb, self._encoding)
        return Frame(planes_of(frame), coding, self._orientation, self.shape, time, duration)


def codec_threads(shape: tuple[int, ...]) -> int:
    """One more than the cores, since threads wait for each other's frames."""
    return max(1, min(thread_count() + 1, _THREAD_PIXELS // (shape[0] * shape[1])))


def planes_of(frame: VideoFrame) -> list[Pixels]:
    """Views of a planar frame's code values."""
    dtype = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _decoded(container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    for other in container.streams:
        other.discard = Discard.default if other is stream else Discard.all
    decoder = _decoder(stream)
    for packet in container.demux(stream):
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
    graph.link_nodes(
        source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), sink
    ).configure()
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
    """Pictures, and some pairs of codec and container, have no way to state another pixel shape."""
    if not pixel_aspect or pixel_aspect == 1 or not 1 / 4 <= pixel_aspect <= 4:
        return width
    return 2 * max(1, round(width * pixel_aspect / 2))


def _orientation(frame: VideoFrame) -> int:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    turn = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]] / 1.0
    signs = np.where(np.abs(turn) > np.abs(turn).max() / 2, np.sign(turn), 0)
    return _ORIENTATIONS.get(tuple(signs.astype(int).tolist()), 1)


def _resized(plane: Pixels, size: tuple[int, int]) -> Pixels:
    # Halving has a fast path of its own.
    while plane.shape[1] >= 2 * size[0] and len(plane) >= 2 * size[1]:
        plane = cv2.resize(plane, (plane.shape[1] // 2, len(plane) // 2))
    return plane if plane.shape[::-1] == size else cv2.resize(plane, size)


def _turned(plane: Pixels, orientation: int) -> Pixels:
    """As `upright`, but laid out anew, which NumPy is several times slower at."""
    view = upright(plane, orientation)
    plane = cv2.transpose(plane) if orientation > 4 else plane
    return (cv2.flip(plane, 1) if view.strides[1] < 0 else plane)[:: np.sign(view.strides[0])]
