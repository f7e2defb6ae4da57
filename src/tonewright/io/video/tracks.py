"""Carry a clip's sound, subtitles and chapters into another file."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from av import Packet
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Stream
from av.subtitles.stream import SubtitleStream

from tonewright.io.video.container import reading
from tonewright.io.video.formats import Container

Conversion = Callable[[Packet], Iterable[Packet]]
"""Takes each of a track's packets, and then an empty one."""

_BITS_PER_CHANNEL_SECOND = 96_000
_ENCODED_RATE = 48_000
_MILLISECOND = Fraction(1, 1000)
# In seconds before the start: what a decoder needs to warm up, as against sound that was cut.
_LONGEST_PRIMING = 0.1


class Tracks:
    """Every track that the output can hold. Data tracks, such as an iPhone's, are left out."""

    def __init__(
        self,
        path: Path,
        source: InputContainer,
        output: OutputContainer,
        kind: Container,
        strip: bool,
    ) -> None:
        self._path, self._output, self._hides_cuts = path, output, kind.muxer in ("mp4", "mov")
        self._conversions: dict[int, Conversion] = {}
        self.left_out: list[str] = []
        """Sound and subtitles that could not be carried over."""
        for stream in source.streams:
            if stream.type == "attachment" and kind.muxer == "matroska":
                if "font" in stream.metadata.get("mimetype", "") or not strip:
                    output.add_stream_from_template(stream)
            elif (added := _added(stream, output, kind)) is not None:
                track, self._conversions[stream.index] = added
                names = ("language",) if strip else ("language", "title", "handler_name")
                track.metadata.update(
                    {n: stream.metadata[n] for n in names if n in stream.metadata}
                )
                track.disposition = stream.disposition
            elif stream.type in ("audio", "subtitle"):
                self.left_out.append(f"{stream.type} track {stream.index}")
            if stream.index not in self._conversions:
                stream.discard = Discard.all
        output.set_chapters(source.chapters())
        carried = [source.streams[index] for index in self._conversions]
        self._packets = source.demux(carried) if carried else iter(())
        self._reached: Fraction | float = -math.inf

    def carry(self, until: Fraction | float = math.inf) -> None:
        """Write what plays before so many seconds, which keeps the tracks interleaved."""
        while self._reached <= until:
            with reading(self._path):
                if (packet := next(self._packets, None)) is None:
                    return
                if packet.pts is not None:
                    self._reached = packet.pts * packet.time_base
                    if self._is_cut(packet):
                        continue
                packets = list(self._conversions[packet.stream.index](packet))
            self._output.mux(packets)

    def _is_cut(self, packet: Packet) -> bool:
        """A trimmed clip still holds what was cut off, which Matroska would play."""
        is_hidden = self._reached < 0 and (self._hides_cuts or self._reached > -_LONGEST_PRIMING)
        return packet.is_discard and not is_hidden


def _added(
    stream: Stream, output: OutputContainer, kind: Container
) -> tuple[Stream, Conversion] | None:
    if not isinstance(stream, AudioStream | SubtitleStream) or stream.codec_context is None:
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
    # Both encoders take the usual layout of each count of channels.
    channels = stream.codec_context.channels if stream.codec_context.channels <= 8 else 2
    track = output.add_stream(encoder, _ENCODED_RATE, layout=f"{channels}c")
    assert isinstance(track, AudioStream)
    track.codec_context.bit_rate = _BITS_PER_CHANNEL_SECOND * channels

    def convert(packet: Packet) -> list[Packet]:
        frames = [*stream.decode(packet), *([] if packet.size else [None])]
        return [each for frame in frames for each in track.encode(frame)]

    return track, convert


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
