"""Carry a clip's sound, subtitles and chapters into another file."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

from av import AudioLayout, AudioResampler, Packet
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Stream
from av.subtitles.stream import SubtitleStream
from av.video import VideoStream

from tonewright.io.metadata.output import has_position
from tonewright.io.video.container import main_video, opened, reading
from tonewright.io.video.formats import Container
from tonewright.io.video.tags import Privacy

Conversion = Callable[[Packet], Iterable[Packet]]
"""Takes each of a track's packets, and then an empty one."""

_BITS_PER_CHANNEL_SECOND = 96_000
_ENCODED_RATE = 48_000
# Those that both Opus and AAC take, smallest first.
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "7.1")
_MILLISECOND = Fraction(1, 1000)
# In seconds before the start: what a decoder needs to warm up, as against sound that was cut.
_LONGEST_PRIMING = 0.1


class Tracks:
    """Every track that the output can hold. Data tracks, such as an iPhone's, are left out."""

    def __init__(
        self,
        path: Path,
        source: InputContainer,
        video: VideoStream,
        kind: Container,
        privacy: Privacy,
        start: Fraction,
    ) -> None:
        """`video` is the output's. `start` is the source's time, in seconds, that becomes 0."""
        output = video.container
        assert isinstance(output, OutputContainer)
        self._path, self._output, self._start = path, output, start
        self._hides_cuts = kind.is_mpeg
        self._conversions: dict[int, Conversion] = {}
        self.left_out: list[str] = []
        """What could not be carried over, and why, in words for the user."""
        self._carry_labels(source, video, privacy)
        for stream in source.streams:
            name = f"{stream.type} track {stream.index}"
            if stream.type == "attachment" and kind.muxer == "matroska":
                if "font" in stream.metadata.get("mimetype", "") or not privacy:
                    output.add_stream_from_template(stream)
            elif stream.type == "subtitle" and privacy.strip_metadata:
                self.left_out.append(f"{name}, since captions can hold a date or a position")
            elif stream.type == "subtitle" and privacy and _captions_have_position(path, stream):
                self.left_out.append(f"{name}, whose captions hold a position")
            elif (added := _added(stream, output, kind)) is not None:
                track, self._conversions[stream.index] = added
                track.metadata.update(privacy.allowed(_tags_named(stream, "title", "handler_name")))
                track.metadata.update(_tags_named(stream, "language"))
                track.disposition = stream.disposition
            elif stream.type in ("audio", "subtitle"):
                self.left_out.append(f"{name}, which this kind of file cannot take")
            if stream.index not in self._conversions:
                stream.discard = Discard.all
        carried = [source.streams[index] for index in self._conversions]
        self._packets = source.demux(carried) if carried else iter(())
        self._reached: Fraction | float = -math.inf

    def _carry_labels(self, source: InputContainer, video: VideoStream, privacy: Privacy) -> None:
        """Copy the chapters and the timecode."""
        chapters = source.chapters()
        for number, chapter in enumerate(chapters, 1):
            # An MP4 leaves out a chapter that has no title.
            untitled = {"title": f"Chapter {number}"}
            chapter["metadata"] = untitled | privacy.allowed(chapter["metadata"])
        self._output.set_chapters(chapters)
        for stream in (*source.streams.data, main_video(source)):
            video.metadata.update(privacy.allowed(_tags_named(stream, "timecode")))

    def carry(self, until: Fraction | float = math.inf) -> None:
        """Write what plays before so many seconds, which keeps the tracks interleaved."""
        while self._reached <= until:
            with reading(self._path):
                if (packet := next(self._packets, None)) is None:
                    return
                if packet.pts is not None:
                    shift = round(self._start / packet.time_base)
                    packet.pts -= shift
                    packet.dts = None if packet.dts is None else packet.dts - shift
                    self._reached = packet.pts * packet.time_base
                    if self._is_cut(packet):
                        continue
                packets = list(self._conversions[packet.stream.index](packet))
            self._output.mux(packets)

    def _is_cut(self, packet: Packet) -> bool:
        """A trimmed clip still holds what was cut off, which Matroska would play."""
        if self._start and self._reached < -_LONGEST_PRIMING:
            return True
        is_hidden = self._reached < 0 and (self._hides_cuts or self._reached > -_LONGEST_PRIMING)
        return packet.is_discard and not is_hidden


def _tags_named(stream: Stream, *names: str) -> dict[str, str]:
    """The track's tags that have these names. Matroska spells some in capitals."""
    return {name.lower(): text for name, text in stream.metadata.items() if name.lower() in names}


def _captions_have_position(path: Path, stream: Stream) -> bool:
    """Drones and dashboard cameras log their position as subtitles."""
    with opened(path) as container, reading(path):
        for other in container.streams:
            other.discard = Discard.default if other.index == stream.index else Discard.all
        packets = container.demux(container.streams[stream.index])
        return any(has_position(bytes(packet).decode(errors="replace")) for packet in packets)


def _added(
    stream: Stream, output: OutputContainer, kind: Container
) -> tuple[Stream, Conversion] | None:
    """A track in the output for this one: a copy, or else encoded anew. None if neither can be."""
    if not isinstance(stream, AudioStream | SubtitleStream) or stream.codec_context is None:
        return None
    # A broadcast may announce a track that it never sends.
    if isinstance(stream, AudioStream) and not stream.codec_context.channels:
        return None
    if kind.copies is None or stream.codec_context.codec.canonical_name in kind.copies:
        with suppress(ValueError):
            return _copied(stream, output)
    if isinstance(stream, AudioStream):
        return _encoded_sound(stream, output, kind.audio_encoder)
    if stream.codec_context.codec.text_sub:
        return _encoded_subtitles(stream, output, kind.subtitle_encoder)
    return None


def _copied(stream: Stream, output: OutputContainer) -> tuple[Stream, Conversion]:
    track = output.add_stream_from_template(stream)

    def convert(packet: Packet) -> list[Packet]:
        packet.stream = track
        return [packet] if packet.size else []

    return track, convert


def _encoded_sound(
    stream: AudioStream, output: OutputContainer, encoder: str
) -> tuple[Stream, Conversion]:
    layout = _layout_for(stream.codec_context.layout)
    track = output.add_stream(encoder, _ENCODED_RATE, layout=layout.name)
    assert isinstance(track, AudioStream)
    track.codec_context.bit_rate = _BITS_PER_CHANNEL_SECOND * layout.nb_channels

    @lru_cache(1)
    def resampler(*_: object) -> AudioResampler:
        """A new one whenever the sound changes, as a broadcast's does between programmes."""
        return AudioResampler("fltp", layout, _ENCODED_RATE)

    def convert(packet: Packet) -> list[Packet]:
        frames = [
            mixed
            for each in stream.decode(packet)
            for mixed in resampler(each.format.name, each.layout.name, each.rate).resample(each)
        ]
        flush = [] if packet.size else [None]
        return [each for frame in (*frames, *flush) for each in track.encode(frame)]

    return track, convert


def _layout_for(source: AudioLayout) -> AudioLayout:
    """The smallest that has a speaker for each channel. Heights are mixed down into 7.1."""
    speakers = {channel.name for channel in source.channels}
    if "NONE" in speakers:
        # FFmpeg mixes unlabelled channels as if they had the usual layout of their number.
        usual = AudioLayout(f"{source.nb_channels}c" if source.nb_channels <= 8 else "stereo")
        speakers = {channel.name for channel in usual.channels}
    # One pair of surrounds, or a single one, plays from the back pair.
    if "BL" not in speakers:
        speakers = {"BL" if each in ("SL", "SR", "BC") else each for each in speakers}
    layouts = [AudioLayout(name) for name in _LAYOUTS]
    fitting = (each for each in layouts if speakers <= {one.name for one in each.channels})
    return next(fitting, layouts[-1])


def _encoded_subtitles(
    stream: SubtitleStream, output: OutputContainer, encoder: str
) -> tuple[Stream, Conversion]:
    track = output.add_stream(encoder, time_base=_MILLISECOND)
    assert isinstance(track, SubtitleStream)
    stream.codec_context.open()
    track.codec_context.subtitle_header = stream.codec_context.subtitle_header

    def convert(packet: Packet) -> list[Packet]:
        if not packet.size or not (text := stream.codec_context.decode2(packet)):
            return []
        encoded = track.codec_context.encode_subtitle(text)
        encoded.stream, encoded.time_base = track, packet.time_base
        encoded.pts, encoded.dts, encoded.duration = packet.pts, packet.pts, packet.duration
        return [encoded]

    return track, convert
