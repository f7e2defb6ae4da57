"""The markers of a JPEG file, and the further pictures that follow its first."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tonewright.io.containers import Bytes
from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.ifd import read_first
from tonewright.io.refusals import Damaged, Unreadable, Unsupported, check_size

START = b"\xff\xd8"
# What a segment's payload starts with.
XMP = b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
ICC = b"ICC_PROFILE\0"
ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1\0"
INDEX = b"MPF\0"
# Inside a scan, 0xFF is followed only by zero or by a restart marker.
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd7\xff])")
_END, SCAN, APP1, APP2, APP13, _COMMENT = 0xD9, 0xDA, 0xE1, 0xE2, 0xED, 0xFE
_AFTER_SCANS = (APP1, APP2, APP13, _COMMENT)
_LINE_COUNT = b"\xff\xdc\0\x04"
_UNSUPPORTED_FRAMES = {
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "hierarchical JPEG"),
    0xCB: "lossless JPEG with arithmetic coding",
    0xF7: "JPEG-LS",
}
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PHOTOSHOP = b"Photoshop 3.0\0"
_MP_ENTRIES = 0xB002
# Huffman coding spends at least a bit on each 8 x 8 block.
_MOST_PIXELS_PER_BYTE = 8 * 64


class Segment(NamedTuple):
    marker: int
    start: int
    end: int
    payload: bytes


@dataclass(frozen=True)
class Picture:
    """One picture in a JPEG file: where it lies, and its segments of metadata."""

    start: int
    end: int
    segments: list[tuple[int, bytes]]
    components: int
    bits: int
    is_closed: bool
    """It ends in its end marker."""

    def _find(self, marker: int, prefix: bytes) -> list[bytes]:
        bodies = (body for kind, body in self.segments if kind == marker)
        return [body.removeprefix(prefix) for body in bodies if body.startswith(prefix)]

    @property
    def exif(self) -> bytes | None:
        return next(iter(self._find(APP1, exif.PREFIX)), None)

    @property
    def xmp_packets(self) -> list[bytes]:
        return self._find(APP1, XMP)

    @property
    def xmp(self) -> bytes | None:
        """The photograph's packet, joined with the extension that holds what did not fit it."""
        for packet in self.xmp_packets:
            digest = xmp.properties(packet, xmp.NOTE).get("HasExtendedXMP", [""])[0].encode()
            # Each piece starts with the extension's digest and length, and its own offset.
            pieces = self._find(APP1, EXTENDED_XMP + digest)
            if digest and pieces:
                by_offset = {piece[4:8]: piece[8:] for piece in pieces}
                return xmp.joined(packet, b"".join(by_offset[at] for at in sorted(by_offset)))
        # Where there are two packets, a gain-map encoder has put its own before the photograph's.
        return max(self.xmp_packets, key=len, default=None)

    @property
    def iptc(self) -> bytes | None:
        """Photoshop's block of resources, which may span several segments."""
        pieces = self._find(APP13, _PHOTOSHOP)
        return _PHOTOSHOP + b"".join(pieces) if pieces else None

    @property
    def icc(self) -> bytes:
        """The ICC profile, joined from pieces that each start with their number and count."""
        pieces = {piece[:1]: piece[2:] for piece in self._find(APP2, ICC)}
        return b"".join(pieces[number] for number in sorted(pieces))

    @property
    def iso_gain_map(self) -> bytes | None:
        return next(iter(self._find(APP2, ISO_GAIN_MAP)), None)

    @property
    def further_types(self) -> list[int]:
        """The type codes of the other pictures that the multi-picture index lists (CIPA DC-007)."""
        for index in self._find(APP2, INDEX):
            entries = exif.content(read_first(io.BytesIO(index)), _MP_ENTRIES)
            if len(entries) % 16 == 0:
                layout = "<I12x" if index.startswith(b"II") else ">I12x"
                return [flags & 0xFFFFFF for (flags,) in struct.iter_unpack(layout, entries)][1:]
        return []


def parse(data: bytes, start: int = 0) -> Picture:
    """The picture that begins at `start`, which must be there to its last scan."""
    segments, position = [], start + 2
    pixels = components = bits = coefficients = 0
    is_complete = False
    while (found := _MARKER.search(data, position)) and (marker := found[1][0]) != _END:
        if is_complete and marker not in _AFTER_SCANS:
            break
        length = 0 if marker == START[1] else int.from_bytes(data[found.end() : found.end() + 2])
        position = found.end() + length
        body = data[found.end() + 2 : position]
        if marker in _UNSUPPORTED_FRAMES and not components:
            raise Unsupported(_UNSUPPORTED_FRAMES[marker])
        if marker in _FRAMES and len(body) >= 6:
            bits, height, width, components = struct.unpack_from(">BHHB", body)
            if width and not height and _LINE_COUNT in data[position:]:
                raise Unsupported("JPEG whose height follows its pixels (DNL)")
            check_size(width, height)
            pixels = width * height if marker < 0xC8 else 0
        elif marker == SCAN and len(body) >= 6 and not body[-1] & 15:
            # A progressive picture is complete once each coefficient has its last bit.
            coefficients += body[0] * (body[-2] - body[-3] + 1)
            is_complete = coefficients == 64 * components
        elif marker in (APP1, APP2, APP13):
            segments.append((marker, body))
    is_closed = found is not None and found[1][0] == _END
    end = len(data) if found is None else found.end() if is_closed else found.start()
    if not (is_closed or is_complete) or pixels > _MOST_PIXELS_PER_BYTE * (end - start):
        raise Damaged("the pixels end early")
    return Picture(start, end, segments, components, bits, is_closed)


def further_pictures(data: bytes, first: Picture) -> Iterator[Picture]:
    """The pictures after the first, found by their markers: editors leave the index wrong."""
    position = first.end
    while (start := data.find(START + b"\xff", position)) >= 0:
        try:
            picture = parse(data, start)
        except Unreadable:
            return
        yield picture
        position = picture.end


def header_segments(data: Bytes) -> Iterator[Segment]:
    """The segments before the first scan. Unlike `parse`, this reads none of the pixels."""
    start = len(START)
    if data[:start] != START:
        return
    while len(head := data[start : start + 4]) == 4 and head[0] == 0xFF and head[1] != SCAN:
        if (length := int.from_bytes(head[2:])) < 2:
            return
        end = start + 2 + length
        yield Segment(head[1], start, end, data[start + 4 : end])
        start = end


def header_exif(data: Bytes) -> bytes:
    """The EXIF block, or nothing."""
    blocks = (each.payload for each in header_segments(data) if each.marker == APP1)
    return next((each[len(exif.PREFIX) :] for each in blocks if each.startswith(exif.PREFIX)), b"")
