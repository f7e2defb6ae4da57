"""What a reader is asked for, and what it gives: pixels as the file holds them."""

import struct
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tonewright.arrays import Pixels
from tonewright.image.lens import RawShot
from tonewright.image.rows import Image, Rows
from tonewright.image.scene import StatedExposure
from tonewright.io.colorspace import Encoding
from tonewright.io.colorspace.icc import cmyk_to_srgb, from_icc
from tonewright.io.gainmap import GainMap
from tonewright.io.refusals import BASE_LAYER, Damaged, Unreadable, UnusableProfile

RenderEvidence = Literal["passes", "header", "none"]
"""What marks an EXR as a render. "none" is for one that nothing marks as a photograph either."""


@dataclass(frozen=True)
class Request:
    """What the caller asks of a format's reader, and where that reader leaves files and notices."""

    layer: str | None = None
    encoding: Encoding | None = None
    """The user's word on the colour space. The file's colour tags are then never looked at."""
    stream_above: int | None = None
    """Bytes of light beyond which the image will not be held."""
    files: ExitStack = field(default_factory=ExitStack)
    """Closes whatever a reader that gives `Rows` has left open."""
    notices: list[str] = field(default_factory=list)
    """One line for each part of the file that had to be left out."""

    def temporary(self, name: str) -> Path:
        """A place for a file, which lasts as long as `files`."""
        return Path(self.files.enter_context(TemporaryDirectory(prefix="tonewright-")), name)

    def encoding_of(self, profile: bytes, colour: Image) -> Encoding | None:
        """What an ICC profile means. None if it is empty or cannot apply to these pixels."""
        try:
            return from_icc(profile, colour.shape[2] == 1) if profile else None
        except UnusableProfile as error:
            self.notices.append(f"{error}; it is read without the profile")
            return None

    def from_cmyk(self, inks: Pixels, profile: bytes) -> Pixels:
        """Convert inks to sRGB codes, through the profile if it can be used."""
        try:
            return cmyk_to_srgb(inks, profile)
        except UnusableProfile as error:
            self.notices.append(f"{error}; it is read without the profile")
            return cmyk_to_srgb(inks, b"")

    def gain_map(self, load: Callable[[], GainMap | None], base: Image) -> GainMap | None:
        """What `load` gives, if it is wanted and can be applied. Only lost data is refused."""
        if self.layer == BASE_LAYER:
            return None
        cause: object
        try:
            if gain_map := load():
                gain_map.check_proportions(*base.shape[:2])
            return gain_map
        except Damaged as error:
            raise Unreadable(
                f"its gain map is {error}; --layer {BASE_LAYER} reads the picture without it"
            ) from error
        except Unreadable as error:
            cause = error
        except (struct.error, ValueError, LookupError, ArithmeticError):
            cause = "its description is damaged"
        self.notices.append(f"its gain map cannot be applied ({cause}); it is read without it")
        return None


@dataclass(frozen=True, eq=False)
class Stored:
    """A picture as its file holds it, with all that is needed to turn it into light."""

    colour: Image
    """HxWx1 or HxWx3: unsigned codes, or floats."""
    alpha: Image | None
    encoding: Encoding
    premultiplied: bool = False
    bits: int | None = None
    """The depth of codes that do not fill their integer type."""
    orientation: int = 1
    """As in EXIF: what is still to be done to make the picture upright."""
    gain_map: GainMap | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    panorama: bool = False
    exposure: StatedExposure | None = None
    """What the header states. Otherwise the encoding and any gain map decide."""
    render_evidence: RenderEvidence | None = None
    shot: RawShot | None = None
    """The camera and lens, if these are a sensor's own pixels."""

    @property
    def nbytes(self) -> int:
        return self.colour.nbytes + (0 if self.alpha is None else self.alpha.nbytes)

    @property
    def is_banded(self) -> bool:
        """The pixels are decoded as their rows are asked for."""
        return isinstance(self.colour, Rows)


def split_alpha(pixels: Pixels) -> tuple[Pixels, Pixels | None]:
    """Colour and alpha of grey, grey and alpha, RGB or RGBA pixels."""
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if pixels.shape[2] in (2, 4):
        return pixels[..., :-1], pixels[..., -1]
    return pixels, None


def split_rows(pixels: Rows) -> tuple[Rows, Rows | None]:
    """`split_alpha` for HxWxC pixels that are decoded as their rows are asked for."""
    height, width, channels = pixels.shape
    if channels not in (2, 4):
        return pixels, None
    return (
        Rows((height, width, channels - 1), pixels.dtype, lambda rows: pixels[rows][..., :-1]),
        Rows((height, width), pixels.dtype, lambda rows: pixels[rows][..., -1]),
    )
