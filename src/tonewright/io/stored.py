"""What a reader is asked for, and what it gives: pixels as the file holds them."""

from dataclasses import dataclass

from tonewright.arrays import Pixels
from tonewright.io.colorspace.encoding import Encoding
from tonewright.io.gainmaps.gain import GainMap


@dataclass(frozen=True)
class Request:
    layer: str | None = None
    encoding: Encoding | None = None
    """The user's word on the colour space. The file's colour tags are then never looked at."""


@dataclass(frozen=True, eq=False)
class Stored:
    colour: Pixels
    """HxWx1 or HxWx3: unsigned codes, or floats."""
    alpha: Pixels | None
    encoding: Encoding
    premultiplied: bool = False
    bits: int | None = None
    """The depth of codes that do not fill their integer type."""
    orientation: int = 1
    """As in EXIF: what is still to be done to make the picture upright."""
    gain_map: GainMap | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    panorama: bool = False


def split_alpha(pixels: Pixels) -> tuple[Pixels, Pixels | None]:
    """Colour and alpha of grey, grey and alpha, RGB or RGBA pixels."""
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if pixels.shape[2] in (2, 4):
        return pixels[..., :-1], pixels[..., -1]
    return pixels, None
