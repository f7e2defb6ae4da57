"""The containers and codecs of video files."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from tonewright.errors import InputError
from tonewright.options import parse_number


class Timing(NamedTuple):
    tick: Fraction
    """The unit of timestamps, in seconds."""
    rate: Fraction
    """The average frames a second."""
    start: int = 0
    """The source's timestamp that becomes 0. A broadcast's clock starts anywhere."""


@dataclass(frozen=True)
class Codec:
    encoder: str
    pixel_format: str
    options: dict[str, str]
    rate_factors: tuple[float, float, float] | None = None
    """At a quality of 1, 95 and 100."""
    tag: str | None = None
    """Its code in MP4 and MOV, where FFmpeg's own choice does not play everywhere."""
    shortest_side: int = 2
    highest_rate: int = 1000
    when_large: dict[str, str] = field(default_factory=dict)
    """Options that hold few frames in memory, at the cost of a larger file."""


# Spend bits on flat, dark areas, which band first.
_KEEPS_GRAIN = "aq-mode=3:aq-strength=1.15:deadzone-intra=0"
# At this quality, a finer search for motion doubles the time and saves a small part of the bytes.
_QUICK_SEARCH = "subme=1:me=dia:partitions=none:b-adapt=0"

CODECS = {
    "h264": Codec(
        "libx264",
        "yuv420p",
        {"preset": "veryfast", "x264-params": f"{_KEEPS_GRAIN}:{_QUICK_SEARCH}"},
        (45, 20, 10),
        when_large={"rc-lookahead": "5"},
    ),
    "hevc": Codec(
        "libx265",
        "yuv420p10le",
        {"preset": "veryfast", "x265-params": "log-level=none:aq-mode=3:ref=1"},
        (45, 20, 10),
        "hvc1",
        shortest_side=32,
        when_large={"tune": "zerolatency"},
    ),
    "av1": Codec(
        "libsvtav1",
        "yuv420p10le",
        {"preset": "10"},
        (63, 24, 10),
        shortest_side=64,
        highest_rate=240,
        when_large={"svtav1-params": "pred-struct=1:lp=4"},
    ),
    "prores": Codec("prores_ks", "yuv422p10le", {"profile": "hq", "vendor": "apl0"}),
}
_ALIASES = {"avc": "h264", "x264": "h264", "h265": "hevc", "x265": "hevc"}


@dataclass(frozen=True)
class Container:
    muxer: str
    codecs: tuple[str, ...]
    """The first is the default."""
    audio_encoder: str
    """For sound that must be encoded anew."""
    subtitle_encoder: str
    copies: frozenset[str] | None
    """The audio and subtitle codecs that players expect in it. None is all that it can hold."""

    @property
    def is_mpeg(self) -> bool:
        """Whether it is made of boxes, as MP4 and MOV are. The others are Matroska."""
        return self.muxer in ("mp4", "mov")


_MPEG_TRACKS = frozenset({"aac", "mp3", "ac3", "eac3", "alac", "mov_text"})
_PCM = frozenset(
    f"pcm_{kind}{end}" for kind in ("s16", "s24", "s32", "f32") for end in ("le", "be")
)
_MP4 = Container("mp4", ("h264", "hevc", "av1"), "aac", "mov_text", _MPEG_TRACKS | {"opus", "flac"})
CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": Container("mov", ("h264", "hevc", "prores"), "aac", "mov_text", _MPEG_TRACKS | _PCM),
    ".mkv": Container("matroska", tuple(CODECS), "aac", "srt", None),
    ".webm": Container(
        "webm", ("av1",), "libopus", "webvtt", frozenset({"opus", "vorbis", "webvtt"})
    ),
}
VIDEO_SUFFIXES = frozenset(CONTAINERS)
"""Of the videos that can be written."""
CLIP_SUFFIXES = VIDEO_SUFFIXES | {".ts", ".m2ts", ".mts", ".m2t"}
"""Of those that can be read."""


def codec_named(typed: object) -> str:
    """The name in `CODECS` for one as people type it, such as H.265 or ProRes."""
    name = re.sub("[-. ]", "", str(typed).lower())
    if (name := _ALIASES.get(name, name)) not in CODECS:
        raise InputError(f"unknown codec {typed!r}; choose from {', '.join(CODECS)}")
    return name


def default_suffix(codec: str | None) -> str:
    """That of the first container which can hold the codec."""
    return next((suffix for suffix, each in CONTAINERS.items() if codec in each.codecs), ".mp4")


def choose_codec(suffix: str, codec: str | None) -> str:
    """The codec that was asked for, if the container can hold it; or else the container's own."""
    if suffix not in CONTAINERS:
        raise InputError(f"cannot write {suffix!r} videos; choose from {', '.join(CONTAINERS)}")
    if codec is None:
        return CONTAINERS[suffix].codecs[0]
    if (codec := codec_named(codec)) not in CONTAINERS[suffix].codecs:
        raise InputError(f"a {suffix} file cannot hold {codec}; write {default_suffix(codec)}")
    return codec


def frame_rate(fps: object) -> Fraction:
    """From a number, or a text such as 30000/1001. 23.976 and 29.97 are NTSC's exact rates."""
    try:
        value = float(Fraction(str(fps))) if "/" in str(fps) else parse_number(fps)
    except (ValueError, ZeroDivisionError, OverflowError):
        value = 0
    if not 0.01 <= value <= 1000:
        raise InputError(f"fps must be from 0.01 to 1000, such as 24 or 30000/1001, not {fps}")
    ntsc = Fraction(round(value) * 1000, 1001)
    if value > 20 and value != round(value) and abs(value - ntsc) < 0.005:
        return ntsc
    return Fraction(value).limit_denominator(1001)
