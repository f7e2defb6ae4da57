"""JPEG, with or without a gain map."""

import re
import zlib
from pathlib import Path

import simplejpeg

from tonewright.arrays import Array
from tonewright.io import gainmap
from tonewright.io.colorspace import SRGB
from tonewright.io.colorspace.icc import from_icc
from tonewright.io.colorspace.names import from_name
from tonewright.io.containers import FileBytes
from tonewright.io.containers.jpeg import Picture, further_pictures, header_exif, parse
from tonewright.io.gainmap import GainFormula, GainMap
from tonewright.io.metadata import exif, xmp
from tonewright.io.read import Request, Stored, split_alpha
from tonewright.io.refusals import Damaged, Unsupported, UnusableGainMap, decoding

# libjpeg carries on after these, with wrong pixels.
_LOST_PIXELS = re.compile(r"premature end|bad \w+ code|instead of RST|\d{3} extraneous", re.I)
_SPARE_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
# Coded pixels do not compress to this share of their size. Padding and text do.
_PADDING_RATIO = 0.9
# In bytes, at the end of the coded pixels.
_LONGEST_ZERO_RUN = 32
_END = b"\xff\xd9"
_COLOUR_MODELS = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_GAIN_MAP_TYPE, _UNDEFINED_TYPE = 0x050000, 0


def read(path: Path, request: Request) -> Stored:
    data = path.read_bytes()
    picture = parse(data)
    colour = _pixels(data, picture)
    encoding = request.encoding
    if picture.components == 4:
        # Adobe's programs store the inks inverted, and all others have followed them.
        colour = request.from_cmyk(~colour, picture.icc)
    elif not (encoding := request.encoding_of(picture.icc, colour)):
        encoding = from_name("adobe-rgb") if exif.declares_adobe_rgb(picture.exif or b"") else None
    return Stored(
        colour,
        None,
        encoding or SRGB,
        bits=picture.bits,
        orientation=exif.orientation(picture.exif),
        gain_map=request.gain_map(lambda: _gain_map(data, picture), colour),
        exif=picture.exif,
        xmp=picture.xmp,
        iptc=picture.iptc,
    )


def read_exif(path: Path) -> bytes:
    """The EXIF block, without decoding the pixels."""
    with path.open("rb") as file:
        return header_exif(FileBytes(file))


def _pixels(data: bytes, picture: Picture) -> Array:
    """Decode a picture, and refuse it if pixels were lost.

    Only simplejpeg tells of libjpeg's warnings. It stops at harmless ones too, and imagecodecs then
    takes over.
    """
    if picture.components == 2 or (picture.components == 4 and picture.bits != 8):
        raise Unsupported(f"{picture.bits}-bit JPEG with {picture.components} channels")
    stream = data[picture.start : picture.end] + (b"" if picture.is_closed else _END)
    model = _COLOUR_MODELS.get(picture.components, "RGB")
    try:
        return simplejpeg.decode_jpeg(stream, model)
    except ValueError as warning:
        if _has_lost_pixels(str(warning), stream, picture):
            raise Damaged("some of the pixels cannot be decoded") from warning
    import imagecodecs

    with decoding():
        if model == "CMYK":
            return imagecodecs.jpeg8_decode(stream, outcolorspace=model)
        return split_alpha(imagecodecs.jpeg8_decode(stream))[0]


def _has_lost_pixels(warning: str, stream: bytes, picture: Picture) -> bool:
    """Whether libjpeg's warning means wrong pixels, and not only bytes to spare."""
    found = _SPARE_BYTES.search(warning)
    spare = int(found[1]) if found else 0
    # A download that stopped leaves zeros, which pass for pixels until there are enough of those.
    if spare and stream[:-2].endswith(bytes(spare + _LONGEST_ZERO_RUN)):
        return True
    if not picture.is_closed:
        # Only the first warning is told, so any other could hide an early end.
        return not spare
    if len(zlib.compress(stream[-2 - spare : -2])) < _PADDING_RATIO * spare:
        return False
    # Damage can make the decoder finish early, which leaves coded pixels to spare.
    return bool(_LOST_PIXELS.search(warning))


def _gain_map(data: bytes, base: Picture) -> GainMap | None:
    found, end = 0, base.end
    for picture in further_pictures(data, base):
        found, end = found + 1, picture.end
        # A first picture's ISO block holds only the version; a gain map's has the values.
        if len(picture.iso_gain_map or b"") > 4:
            return _decode_gain_map(data, picture, gainmap.from_iso(picture.iso_gain_map or b""))
        for packet in picture.xmp_packets:
            if gainmap.ADOBE_NAMESPACE.encode() in packet:
                return _decode_gain_map(data, picture, gainmap.from_adobe(packet))
            if gainmap.APPLE_NAMESPACE.encode() in packet or gainmap.APPLE_URN.encode() in packet:
                return _decode_gain_map(data, picture, gainmap.from_apple(packet, base.exif))
    if not _promises_gain_map(base, found):
        return None
    if data.startswith(b"\xff\xd8", end):
        raise Damaged("the file ends early")
    raise UnusableGainMap("it has been removed" if not found else "its description is missing")


def _promises_gain_map(base: Picture, found: int) -> bool:
    """Whether the first picture announces a gain map, given that `found` pictures follow it."""
    types = base.further_types
    # Apple marks its gain map in no way but as a further picture of undefined type.
    lost_apple = _UNDEFINED_TYPE in types[found:] and 33 in exif.apple_maker_note(base.exif)
    return (
        base.iso_gain_map is not None
        or _GAIN_MAP_TYPE in types
        or lost_apple
        or any(xmp.properties(packet, gainmap.ADOBE_NAMESPACE) for packet in base.xmp_packets)
    )


def _decode_gain_map(data: bytes, picture: Picture, formula: GainFormula) -> GainMap:
    gamut = from_icc(picture.icc) if picture.icc and not formula.in_base_gamut else None
    return GainMap.of(_pixels(data, picture), picture.bits, formula, gamut)
