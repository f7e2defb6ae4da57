"""From pictures to a BT.709 video file, with the grain that prevents banding."""

import itertools
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video import VideoFrame, VideoStream

from tonewright.arrays import Array, Planes
from tonewright.errors import InputError
from tonewright.image.kernels.compiler import repeating
from tonewright.image.kernels.loop import Picked, run
from tonewright.image.rows import Image
from tonewright.image.strips import KERNEL_STRIP_PIXELS, in_order, split
from tonewright.io.metadata.additions import Additions
from tonewright.io.video.colour import BT709, code_levels, mixed, to_ycbcr
from tonewright.io.video.container import main_video, opened, side_data
from tonewright.io.video.formats import CODECS, CONTAINERS, Codec, Timing, choose_codec
from tonewright.io.video.frame import BlockPicture
from tonewright.io.video.reader import codec_threads, planes_of
from tonewright.io.video.tags import (
    DATE,
    Privacy,
    append_xmp,
    carried_tags,
    copy_layout,
    header_date,
    read_tags,
    seal,
    write_date,
)
from tonewright.io.video.tracks import Tracks

_BT709, _LIMITED_RANGE = 1, 1
_LONGEST_SIDE, _LARGE_PIXELS = 8192, 2048 * 1152
# A frame of so few pixels gets a rate factor that is this much lower.
_SMALL_PIXELS, _FINER_WHEN_SMALL = 1024 * 576, 3
_MPEG_OPTIONS = {"movflags": "faststart+use_metadata_tags+write_colr"}
# A checksum would not follow the seal, and sound that starts early must not delay the frames.
_MATROSKA_OPTIONS = {"write_crc32": "0", "avoid_negative_ts": "disabled"}
_SVT_LOG = "SVT_LOG"

# In 8-bit levels. Luma counts from black, and chroma from grey.
_BLACK, _GREY, _WHITE = 16, 128, 219
_TO_LEVELS = to_ycbcr(BT709) * code_levels(8, full_range=False)[1][:, None]
# The grain's amplitude, and the rows after which it repeats.
_GRAIN_CODES, _GRAIN_ROWS = 0.85, 256


class TimedPicture(NamedTuple):
    picture: Image | BlockPicture
    """Float32 display RGB, from 0 to 1."""
    time: int
    duration: int = 1


@dataclass(frozen=True)
class VideoSpec:
    timing: Timing
    codec: str | None = None
    quality: int = 95
    source: Path | None = None
    """The clip whose sound, subtitles, chapters and tags are carried over."""
    privacy: Privacy = field(default_factory=Privacy)
    copyright: str | None = None
    record: str = ""
    """What the video was made from, as `read_record` gives it back."""
    additions: Additions | None = None
    """From the video that this one replaces."""
    is_reframed: bool = False
    """The pictures are cropped or turned, so the source's 360° and 3D tags no longer fit."""


def encode(path: Path, pictures: Iterable[TimedPicture], spec: VideoSpec) -> list[str]:
    """Write the file in place, and say what of the source was left out.

    The suffix picks the container. Failure to write is an OSError.
    """
    kind = CONTAINERS[path.suffix.lower()]
    codec = CODECS[choose_codec(path.suffix.lower(), spec.codec)]
    pictures = iter(pictures)
    if (first := next(pictures, None)) is None:
        raise InputError("a video needs at least one frame")
    shape, pictures = first.picture.shape, itertools.chain([first], pictures)
    del first
    tags = {} if spec.source is None else spec.privacy.allowed(read_tags(spec.source))
    tags = carried_tags(tags, spec.record, spec.copyright, spec.additions)
    # FFmpeg would write it both in the headers and as a key, and it would read back twice.
    if date := header_date(tags) if kind.is_mpeg else None:
        del tags[DATE]
    with ExitStack() as files:
        options = _MPEG_OPTIONS if kind.is_mpeg else _MATROSKA_OPTIONS
        output = av.open(f"file:{path}", "w", kind.muxer, container_options=options)
        try:
            video = _add_video(output, codec, shape, spec, tagged=kind.is_mpeg)
            output.metadata.update(tags)
            tracks, layouts = None, []
            if spec.source is not None:
                source = files.enter_context(opened(spec.source))
                start = spec.timing.start * spec.timing.tick
                tracks = Tracks(spec.source, source, video, kind, spec.privacy, start)
                layouts = side_data(source, main_video(source)).layouts
            _write_frames(output, video, pictures, shape, tracks)
            output.close()
        except av.FFmpegError as error:
            raise OSError(error.strerror) from error
        finally:
            with suppress(av.FFmpegError):
                output.close()
    seal(path)
    if date:
        write_date(path, date)
    may_copy = layouts and kind.is_mpeg and not (spec.is_reframed or spec.privacy.strip_metadata)
    if may_copy and spec.source is not None and copy_layout(spec.source, path):
        layouts = []
    if spec.additions and spec.additions.blocks:
        append_xmp(path, spec.additions.blocks[0])
    flat = [f"its {layout} tags, so players will show the video flat" for layout in layouts]
    return [*(tracks.left_out if tracks else []), *flat]


def _add_video(
    output: OutputContainer, codec: Codec, shape: tuple[int, ...], spec: VideoSpec, *, tagged: bool
) -> VideoStream:
    height, width = (side + side % 2 for side in shape[:2])
    if max(height, width) > _LONGEST_SIDE:
        raise OSError(f"{width}x{height} is over a video's limit of {_LONGEST_SIDE} pixels a side")
    if min(height, width) < (shortest := codec.shortest_side):
        raise OSError(f"{width}x{height} is under this codec's limit of {shortest} a side")
    options = codec.options | (codec.when_large if height * width > _LARGE_PIXELS else {})
    if codec.rate_factors is not None:
        # Players enlarge a small frame, and its faults with it.
        finer = _FINER_WHEN_SMALL if height * width <= _SMALL_PIXELS else 0
        options["crf"] = f"{np.interp(spec.quality, (1, 95, 100), codec.rate_factors) - finer:.0f}"
    options["chroma_sample_location"] = "left"
    # The rate only guides the encoder: the timestamps decide how a video plays.
    rate = min(spec.timing.rate, Fraction(codec.highest_rate))
    video = output.add_stream(
        codec.encoder, rate, options, width=width, height=height, time_base=spec.timing.tick
    )
    assert isinstance(video, VideoStream)
    context = video.codec_context
    context.pix_fmt = codec.pixel_format
    context.color_primaries = context.color_trc = context.colorspace = _BT709
    context.color_range = _LIMITED_RANGE
    context.thread_type, context.thread_count = "AUTO", codec_threads(shape)
    context.sample_aspect_ratio = Fraction(1)
    if tagged and codec.tag:
        context.codec_tag = codec.tag
    _open_quietly(video)
    return video


def _open_quietly(video: VideoStream) -> None:
    """SVT-AV1 prints a page unless this variable says otherwise. It reads that as it opens."""
    host_has_chosen = _SVT_LOG in os.environ
    os.environ.setdefault(_SVT_LOG, "0")
    try:
        # Under root, SVT-AV1 gives the thread that opens it real-time priority for good.
        with ThreadPoolExecutor(1) as spare:
            spare.submit(video.codec_context.open).result()
    finally:
        if not host_has_chosen:
            os.environ.pop(_SVT_LOG, None)


def _write_frames(
    output: OutputContainer,
    video: VideoStream,
    pictures: Iterable[TimedPicture],
    shape: tuple[int, ...],
    tracks: Tracks | None,
) -> None:
    context = video.codec_context
    durations: dict[int | None, int] = {}
    tick = context.time_base

    def write(frame: VideoFrame | None, count: int) -> None:
        for packet in video.encode(frame):
            if frame is None and count <= 2:
                # x265 leaves this unset in a clip too short to be reordered.
                packet.dts = packet.pts
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)
            if tracks is not None and packet.dts is not None:
                tracks.carry(packet.dts * packet.time_base)

    count = 0
    for count, (picture, time, duration) in enumerate(pictures, 1):
        if picture.shape != shape:
            sizes = "{1}x{0}".format(*picture.shape), "{1}x{0}".format(*shape)
            raise InputError("a frame of {} cannot follow frames of {}".format(*sizes))
        # A new frame has none of the source's side data.
        frame = VideoFrame(context.width, context.height, context.pix_fmt or "")
        store_bt709(picture, planes_of(frame), frame.format.components[0].bits)
        frame.color_primaries = frame.color_trc = frame.colorspace = _BT709
        frame.color_range = _LIMITED_RANGE
        frame.pts, frame.time_base, durations[time] = time, tick, duration
        write(frame, count)
    write(None, count)
    if tracks is not None:
        tracks.carry()


def store_bt709(picture: Image | BlockPicture, planes: Sequence[Array], bits: int) -> None:
    """Fill 4:2:0 or 4:2:2 planes from float32 display RGB.

    Their sides are even, so an odd picture's last row or column is repeated.
    """
    luma, *chroma = planes
    height, width = luma.shape
    down, codes_per_level = height // len(chroma[0]), 2.0 ** (bits - 8)

    def store_pixels(strip: slice, image: Image) -> Array:
        """Write the strip's luma, and return its Cb and Cr at the chroma planes' size."""
        rgb = image[strip]
        missing = [(0, strip.stop - strip.start - len(rgb)), (0, width - rgb.shape[1]), (0, 0)]
        if np.any(missing):
            rgb = np.pad(rgb, missing, "edge")
        run(_pixel_luma, luma[strip], rgb, _grain(width, 2, strip), codes_per_level)
        colour = np.empty((len(rgb) // down, 1 + width, 2), np.float32)
        run(_mean_colour, colour[:, 1:], rgb[::down], rgb[down - 1 :: down])
        colour[:, 0] = colour[:, 1]
        halved = np.empty((len(colour), width // 2, 2), np.float32)
        return run(_left_sited, halved, colour[:, :-1:2], colour[:, 1::2], colour[:, 2::2])

    def store_blocks(strip: slice, picture: BlockPicture) -> Array:
        rgb, codes = picture.ends[strip], picture.end_codes[strip]
        lines = np.empty((len(rgb) // 2, width // 2, 4), np.float32)
        run(_block_line, lines, rgb[::2], rgb[1::2], codes[::2], codes[1::2])
        target, source = (each[strip].reshape(len(rgb), -1, 2) for each in (luma, picture.luma))
        line = Picked(lines[..., 2:], np.arange(len(rgb)) // 2)
        run(_block_luma, target, source, line, _grain(width, 2, strip, every=2), codes_per_level)
        return lines

    @repeating()
    def store(strip: slice) -> None:
        if isinstance(picture, BlockPicture):
            colour = store_blocks(strip, picture)
        else:
            colour = store_pixels(strip, picture)
        part = slice(strip.start // down, strip.stop // down)
        grain = _grain(width // 2, 1, part)
        for index, plane in enumerate(chroma):
            run(_chroma_code, plane[part], colour[..., index], grain, codes_per_level)

    mapped_width = width // 2 if isinstance(picture, BlockPicture) else width
    count = -(-height * mapped_width // KERNEL_STRIP_PIXELS)
    in_order(split(height, 2 * -(-height // (2 * count))), store)


def _pixel_luma(rgb: Planes, grain: Array, codes_per_level: Array) -> Array:
    return _luma_code(mixed(_TO_LEVELS[:1], rgb)[0], grain, codes_per_level)


def _block_line(dark: Planes, bright: Planes, lowest: Array, highest: Array) -> list[Array]:
    """A block's Cb and Cr, and the slope and offset of its luma over the source's code."""
    low, high = (mixed(_TO_LEVELS[:1], each)[0] for each in (dark, bright))
    slope = (high - low) / np.maximum(highest - lowest, 1)
    return [*_mean_colour(dark, bright), slope, low - slope * lowest]


def _block_luma(codes: Planes, line: Planes, grain: Array, codes_per_level: Array) -> Planes:
    return [_luma_code(code * line[0] + line[1], grain, codes_per_level) for code in codes]


def _mean_colour(first: Planes, second: Planes) -> list[Array]:
    return mixed(_TO_LEVELS[1:] / 2, [a + b for a, b in zip(first, second, strict=True)])


def _luma_code(level: Array, grain: Array, codes_per_level: Array) -> Array:
    """The grain fades out at black and white, which stay exact."""
    room = np.minimum(level, _WHITE - level) * codes_per_level
    return (level + _BLACK) * codes_per_level + grain * np.minimum(room * 0.5, 1) + 0.5


def _chroma_code(level: Array, grain: Array, codes_per_level: Array) -> Array:
    """The grain fades out at grey."""
    room = np.abs(level) * codes_per_level
    return (level + _GREY) * codes_per_level + grain * np.minimum(room * 0.5, 1) + 0.5


def _left_sited(before: Planes, own: Planes, after: Planes) -> list[Array]:
    """Players take a chroma sample to lie on the left one of its two columns."""
    return [(a + c) * 0.25 + b * 0.5 for a, b, c in zip(before, own, after, strict=True)]


def _grain(width: int, cell: int, rows: slice, every: int = 1) -> Picked:
    return Picked(
        _grain_rows(width, cell)[:, ::every], np.arange(rows.start, rows.stop) % _GRAIN_ROWS
    )


@lru_cache(4)
def _grain_rows(width: int, cell: int) -> Array:
    """Noise without low frequencies, in code values.

    An encoder smooths a picture's finest dither away, and the bands come back. This is just coarse
    enough to be kept, and it stays put from frame to frame, so that it is stored only once.
    """
    shape = (_GRAIN_ROWS // cell, width // cell)
    noise = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32) * _GRAIN_CODES
    noise -= cv2.GaussianBlur(noise, (0, 0), 1.5)
    return noise.repeat(cell, axis=0).repeat(cell, axis=1)
