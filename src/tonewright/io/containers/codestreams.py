"""What the headers of AV1, HEVC and JPEG XL streams say, and their decoders do not pass on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from tonewright.io.containers.boxes import Box
from tonewright.io.refusals import Damaged

Cicp = tuple[int, int]
"""The codes of the primaries and the transfer function."""

_AV1_SEQUENCE_HEADER, _HEVC_SEQUENCE_PARAMETERS = 1, 33
JXL_CODESTREAM = b"\xff\x0a"
_LONGEST_HEADER = 4096
_ASPECTS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT_COLOUR, _BLACK, _COLOUR_FILTER = 0, 2, 4, 5


class Bits:
    """Fields that do not fill whole bytes. With "little", each byte's lowest bit comes first."""

    def __init__(self, data: bytes, order: Literal["big", "little"] = "big") -> None:
        data = data[:_LONGEST_HEADER]
        self._value, self._order = int.from_bytes(data, order), order
        self._length, self._position = 8 * len(data), 0

    def take(self, count: int = 1) -> int:
        start, self._position = self._position, self._position + count
        if self._position > self._length:
            raise Damaged("the header ends early")
        shift = start if self._order == "little" else self._length - self._position
        return self._value >> shift & (1 << count) - 1

    def golomb(self) -> int:
        """An unsigned exponential-Golomb code."""
        zeros = 0
        while not self.take():
            zeros += 1
        return (1 << zeros) - 1 + self.take(zeros)


class Av1Header(NamedTuple):
    width: int
    height: int
    """No frame of the stream is larger."""
    colour: Cicp | None


class HevcHeader(NamedTuple):
    colour: Cicp | None = None
    is_full_range: bool = False


def av1_header(stream: bytes) -> Av1Header:
    """Parse the stream's sequence header (AV1 specification, 5.5)."""
    units = Box.whole(stream)
    while units.position < units.end:
        flags = units.number(1)
        units.take(1 if flags & 4 else 0)
        body = units.take(_leb128(units) if flags & 2 else units.end - units.position)
        if flags >> 3 == _AV1_SEQUENCE_HEADER:
            return _av1_sequence(Bits(body))
    raise Damaged("the stream has no header")


def _leb128(units: Box) -> int:
    value = 0
    for shift in range(0, 56, 7):
        byte = units.number(1)
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value


def _av1_sequence(bits: Bits) -> Av1Header:
    profile, _, is_reduced = bits.take(3), bits.take(), bits.take()
    if is_reduced:
        bits.take(5)
    else:
        _skip_operating_points(bits)
    lengths = bits.take(4) + 1, bits.take(4) + 1
    width, height = (bits.take(length) + 1 for length in lengths)
    if not is_reduced and bits.take():  # frame numbers
        bits.take(7)
    bits.take(3)
    if not is_reduced:  # tools that predict between frames
        bits.take(4)
        has_order_hints = bits.take()
        bits.take(2 * has_order_hints)
        if (bits.take() or bits.take()) and not bits.take():
            bits.take()
        bits.take(3 * has_order_hints)
    bits.take(3)
    if bits.take() and profile == 2:  # twelve bits
        bits.take()
    bits.take(profile != 1)  # monochrome
    return Av1Header(width, height, (bits.take(8), bits.take(8)) if bits.take() else None)


def _skip_operating_points(bits: Bits) -> None:
    delay_bits = 0
    if bits.take():  # timing
        bits.take(64)
        if bits.take():
            bits.golomb()
        if bits.take():  # a decoder model
            delay_bits = bits.take(5) + 1
            bits.take(42)
    has_display_delay = bits.take()
    for _ in range(bits.take(5) + 1):
        bits.take(12)
        bits.take(bits.take(5) > 7)  # level and tier
        if delay_bits and bits.take():
            bits.take(2 * delay_bits + 1)
        if has_display_delay and bits.take():
            bits.take(4)


def hevc_header(configuration: bytes) -> HevcHeader:
    """Parse the sequence parameter set in an `hvcC` box (ITU-T H.265, 7.3.2.2 and E.2.1)."""
    record = Box.whole(configuration)
    record.take(22)
    for _ in range(record.number(1)):
        kind = record.number(1) & 63
        for _ in range(record.number(2)):
            unit = record.take(record.number(2))
            if kind == _HEVC_SEQUENCE_PARAMETERS:
                return _hevc_sequence(Bits(unit[2:].replace(b"\0\0\3", b"\0\0")))
    return HevcHeader()


def _hevc_sequence(bits: Bits) -> HevcHeader:
    def skip_codes(count: int) -> None:
        for _ in range(count):
            bits.golomb()

    bits.take(4)
    sublayers = bits.take(3)
    bits.take(97)
    stated = [(bits.take(), bits.take()) for _ in range(8 if sublayers else 0)][:sublayers]
    bits.take(sum(88 * profile + 8 * level for profile, level in stated))
    skip_codes(1)
    bits.take(bits.golomb() == 3)  # chroma format
    skip_codes(2)  # size
    skip_codes(4 * bits.take() + 2)  # crop and bit depths
    order_bits = bits.golomb() + 4
    skip_codes(3 * (sublayers + 1 if bits.take() else 1) + 6)  # buffering and block sizes
    if bits.take() and bits.take():
        for size, lists in enumerate((6, 6, 6, 2)):  # scaling lists
            for _ in range(lists):
                skip_codes(min(64, 16 << 2 * size) + (size > 1) if bits.take() else 1)
    bits.take(2)
    if bits.take():  # PCM
        bits.take(8)
        skip_codes(2)
        bits.take()
    _skip_reference_sets(bits)
    if bits.take():  # long-term references
        bits.take(bits.golomb() * (order_bits + 1))
    bits.take(2)
    if not bits.take():  # video usability information
        return HevcHeader()
    if bits.take() and bits.take(8) == 255:  # pixel aspect
        bits.take(32)
    bits.take(bits.take())  # overscan
    if not bits.take():
        return HevcHeader()
    is_full_range = bool(bits.take(4) & 1)
    return HevcHeader((bits.take(8), bits.take(8)) if bits.take() else None, is_full_range)


def _skip_reference_sets(bits: Bits) -> None:
    pictures = 0
    for index in range(bits.golomb()):
        if index and bits.take():  # predicted from the set before
            bits.take()
            bits.golomb()
            pictures = sum(bits.take() or bits.take() for _ in range(pictures + 1))
        else:
            pictures = bits.golomb() + bits.golomb()
            for _ in range(pictures):
                bits.golomb()
                bits.take()


@dataclass
class JxlHeader:
    width: int
    height: int
    bits: int = 8
    is_animated: bool = False
    is_premultiplied: bool = False
    is_cmyk: bool = False


def jxl_header(data: bytes) -> JxlHeader:
    """The size and channels of a JPEG XL file, with or without its boxes (ISO 18181-1)."""
    if not data.startswith(JXL_CODESTREAM):
        # The codestream is in one box, or in parts that each start with their number.
        starts = {b"jxlc": 0, b"jxlp": 4}
        parts = (box for box in Box.whole(data).children() if box.kind in starts)
        data = b"".join(box.rest()[starts[box.kind] : _LONGEST_HEADER] for box in parts)
    bits = Bits(data[2:], "little")
    header = JxlHeader(*_jxl_size(bits))
    if bits.take():  # all is as by default
        return header
    if bits.take():
        bits.take(3)  # orientation
        if bits.take():  # the size to display at
            _jxl_size(bits)
        if bits.take():
            _skip_preview(bits)
        if bits.take():
            header.is_animated = True
            # Ticks a second as a fraction, the loops, and whether there are timecodes.
            for widths in ((0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32)):
                _u32(bits, widths)
            bits.take()
    header.bits = _bit_depth(bits)
    bits.take()
    channels = [_extra_channel(bits) for _ in range(_u32(bits, (0, 0, 4, 12), (0, 1, 2, 1)))]
    header.is_premultiplied = next((flag for kind, flag in channels if kind == _ALPHA), False)
    header.is_cmyk = any(kind == _BLACK for kind, _ in channels)
    return header


def _u32(bits: Bits, widths: tuple[int, ...], offsets: tuple[int, ...] = (0, 0, 0, 0)) -> int:
    """JPEG XL's U32: two bits choose a width and an offset."""
    choice = bits.take(2)
    return offsets[choice] + bits.take(widths[choice])


def _jxl_size(bits: Bits) -> tuple[int, int]:
    in_eighths = bits.take()

    def side() -> int:
        return 8 * (bits.take(5) + 1) if in_eighths else _u32(bits, (9, 13, 18, 30)) + 1

    height = side()
    aspect = _ASPECTS[bits.take(3)]
    return height * aspect[0] // aspect[1] if aspect else side(), height


def _skip_preview(bits: Bits) -> None:
    widths = (0, 0, 5, 9) if bits.take() else (6, 8, 10, 12)
    _u32(bits, widths)
    if not bits.take(3):
        _u32(bits, widths)


def _bit_depth(bits: Bits) -> int:
    is_float = bits.take()
    depth = _u32(bits, (0, 0, 0, 6), (32, 16, 24, 1) if is_float else (8, 10, 12, 1))
    bits.take(4 if is_float else 0)
    return depth


def _extra_channel(bits: Bits) -> tuple[int, bool]:
    """Its kind, and whether the colour is premultiplied by it."""
    if bits.take():
        return _ALPHA, False
    kind = _u32(bits, (0, 0, 4, 6), (0, 1, 2, 18))
    _bit_depth(bits)
    _u32(bits, (0, 0, 0, 3))  # subsampling
    bits.take(8 * _u32(bits, (0, 4, 5, 10), (0, 0, 16, 48)))  # name
    if kind == _SPOT_COLOUR:
        bits.take(64)
    elif kind == _COLOUR_FILTER:
        _u32(bits, (0, 2, 4, 8))
    return kind, kind == _ALPHA and bool(bits.take())
