"""PNG."""

import struct
import zlib
from contextlib import suppress
from pathlib import Path

import imagecodecs

from tonewright.arrays import Array
from tonewright.io import gainmap
from tonewright.io.colorspace import SRGB, Encoding, primaries, transfer
from tonewright.io.colorspace.names import from_cicp
from tonewright.io.containers import Bytes, FileBytes
from tonewright.io.containers.chunks import png_chunks
from tonewright.io.gainmap import GainMap
from tonewright.io.metadata import exif
from tonewright.io.read import Request, Stored, split_alpha
from tonewright.io.refusals import Damaged, Unsupported, check_size, decoding

_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_LARGEST_BLOCK = 64 << 20
# libpng's limit.
_LONGEST_SIDE = 1_000_000
_UNIT = 100_000
_END = b"\0\0\0\0IEND\xaeB`\x82"

Chunks = dict[bytes, bytes]


def read(path: Path, request: Request) -> Stored:
    colour, alpha, chunks = _decode(path.read_bytes())
    block = _exif(chunks)
    return Stored(
        colour,
        alpha,
        request.encoding or _encoding(chunks, colour, request),
        orientation=exif.orientation(block),
        gain_map=request.gain_map(lambda: _gain_map(chunks, request), colour),
        exif=block,
        xmp=chunks.get(b"XML:com.adobe.xmp"),
    )


def read_exif(path: Path) -> bytes:
    """The EXIF block, without decoding the pixels."""
    with path.open("rb") as file:
        return _exif(_chunks(FileBytes(file))[0])


def _exif(chunks: Chunks) -> bytes:
    # ImageMagick's older form is text: a name, a length, and the block in hexadecimal.
    text = chunks.get(b"Raw profile type exif") or chunks.get(b"Raw profile type APP1", b"")
    with suppress(ValueError):
        block = chunks.get(b"eXIf") or bytes.fromhex(b"".join(text.split()[2:]).decode())
        return block.removeprefix(exif.PREFIX)
    return b""


def _decode(data: bytes) -> tuple[Array, Array | None, Chunks]:
    with decoding():
        chunks, end = _chunks(data)
        # libpng refuses pixels that are incomplete, whatever follows them.
        stream = data if b"IEND" in chunks else data[:end] + _END
        return *split_alpha(imagecodecs.png_decode(stream)), chunks


def _gain_map(chunks: Chunks, request: Request) -> GainMap | None:
    """The `gdAT` chunk is a second PNG file, whose `gmAP` chunk is ISO 21496-1's metadata."""
    if b"gdAT" not in chunks:
        return None
    codes, _, own = _decode(chunks[b"gdAT"])
    formula = gainmap.from_iso(own[b"gmAP"])
    gamut = None if formula.in_base_gamut else _encoding(own, codes, request)
    return GainMap.of(codes, 8 * codes.itemsize, formula, gamut)


def _chunks(data: Bytes) -> tuple[Chunks, int]:
    """Every whole chunk but the pixels, by type, or text by its keyword; and where they end."""
    chunks: Chunks = {}
    position = 0
    for kind, _, end, payload in png_chunks(data):
        if b"IEND" in chunks or (end > len(data) and kind != b"gdAT"):
            break
        if end > len(data):
            raise Damaged("the file ends early")
        body, position = b"" if kind == b"IDAT" else data[payload], end
        if kind == b"IHDR":
            width, height = struct.unpack_from(">II", body)
            check_size(width, height)
            if max(width, height) > _LONGEST_SIDE:
                raise Unsupported(f"PNG as large as {width} x {height}")
        if kind in _TEXT_CHUNKS:
            with suppress(zlib.error, ValueError):
                chunks.setdefault(*_text(kind, body))
        else:
            chunks.setdefault(kind, body)
    if b"IDAT" not in chunks:
        raise Damaged("the file ends early")
    return chunks, position


def _text(kind: bytes, body: bytes) -> tuple[bytes, bytes]:
    keyword, _, text = body.partition(b"\0")
    if not keyword.startswith((b"XML:", b"Raw profile type")):
        return kind, b""
    if kind == b"iTXt":
        _language, _translation, content = text[2:].split(b"\0", 2)
        return keyword, _inflate(content) if text[0] else content
    return keyword, _inflate(text[1:]) if kind == b"zTXt" else text


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _LARGEST_BLOCK)


def _encoding(chunks: Chunks, colour: Array, request: Request) -> Encoding:
    """The colour chunk that counts, in the order of precedence that the PNG specification sets."""
    if b"cICP" in chunks:
        gamut, curve, _, full_range = struct.unpack("4B", chunks[b"cICP"])
        return from_cicp(gamut, curve, full_range=bool(full_range))
    if b"iCCP" in chunks:
        name, _, packed = chunks[b"iCCP"].partition(b"\0")
        # How PQ was marked before cICP existed.
        if name == b"ITUR_2100_PQ_FULL":
            return from_cicp(9, 16)
        try:
            profile = _inflate(packed[1:])
        except zlib.error:
            profile = packed
        if encoding := request.encoding_of(profile, colour):
            return encoding
    if b"sRGB" in chunks:
        return SRGB
    matrix = None
    if any(chunks.get(b"cHRM", b"")):
        points = [value / _UNIT for value in struct.unpack(">8I", chunks[b"cHRM"])]
        matrix = primaries.to_rec709(points[2:] + points[:2])
    gamma = int.from_bytes(chunks.get(b"gAMA", b"")) / _UNIT
    # Writers say 1/2.2 when they mean sRGB.
    is_srgb = gamma == 0 or abs(gamma - 1 / 2.2) < 0.01
    return Encoding(transfer.srgb if is_srgb else transfer.power(1 / gamma), matrix)
