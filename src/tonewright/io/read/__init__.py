"""Read image files. Each format's module takes a `Request`, and gives `Stored` pixels."""

import struct
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tonewright.arrays import Array
from tonewright.image.lens import RawShot
from tonewright.image.rows import Image
from tonewright.image.scene import StatedExposure
from tonewright.io.colorspace import Encoding
from tonewright.io.colorspace.icc import cmyk_to_srgb, from_icc
from tonewright.io.gainmap import GainMap
from tonewright.io.refusals import BASE_LAYER, Damaged, Unreadable, UnusableProfile


@dataclass(frozen=True)
class Request:
    """What the caller asks of a format's reader, and where that reader leaves files and notices."""

    layer: str | None = None
    encoding: Encoding | None = None
    """The colour space that the user named. The file's colour tags are then never looked at."""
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
        """The user's colour space, or else the ICC profile's if that applies to these pixels."""
        if self.encoding or not profile:
            return self.encoding
        try:
            return from_icc(profile, colour.shape[2] == 1)
        except UnusableProfile as error:
            self.notices.append(f"{error}; it is read without the profile")
            return None

    def from_cmyk(self, inks: Array, profile: bytes) -> Array:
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
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""
    gain_map: GainMap | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    panorama: bool = False
    exposure: StatedExposure | None = None
    """What the header states. Otherwise the encoding and any gain map decide."""
    render_hint: Literal["header", "possible"] | None = None
    """Only an EXR's header marks it as a render, or nothing tells it from a photograph."""
    shot: RawShot | None = None
    """The camera and lens, if these are a sensor's own pixels."""

    def with_pixels(self, change: Callable[[Image], Image]) -> "Stored":
        """A copy whose colour and alpha have each been through `change`."""
        alpha = None if self.alpha is None else change(self.alpha)
        return replace(self, colour=change(self.colour), alpha=alpha)


def split_alpha(pixels: Array) -> tuple[Array, Array | None]:
    """Colour and alpha of grey, grey and alpha, RGB or RGBA pixels."""
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if pixels.shape[2] in (2, 4):
        return pixels[..., :-1], pixels[..., -1]
    return pixels, None
