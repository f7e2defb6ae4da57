"""Write a picture, or linear light, to a file: check the options, and call the format's writer."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from io import BytesIO, TextIOBase
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Literal

from tonewright.arrays import Pixels
from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.panorama import settle_panorama
from tonewright.image.picture import Finish, finish_of
from tonewright.image.reframe import reframe
from tonewright.image.repair import finite
from tonewright.image.rows import Image, Rows, whole
from tonewright.image.scene import AnyScene, Scene, StatedExposure
from tonewright.io.atomic import atomic_path
from tonewright.io.colorspace.gamuts import from_rec709
from tonewright.io.metadata import exposure
from tonewright.io.metadata.additions import Additions, fingerprints_of, with_additions
from tonewright.io.metadata.output import Metadata, describe, has_proportions
from tonewright.io.write import dng, exr, highlights, integrity, png, radiance, ultrahdr
from tonewright.io.write.background import BLACK, parse_colour
from tonewright.io.write.formats import JPEG, PICTURE_FORMATS, Format, contents_of
from tonewright.io.write.pixels import as_image, as_light, stored
from tonewright.options import parse_bytes, parse_copyright

# Picture suffixes, and the bit depths that each can hold.
DEPTHS = {suffix: each.depths for suffix, each in PICTURE_FORMATS.items()}
ALPHA_SUFFIXES = frozenset(suffix for suffix, each in PICTURE_FORMATS.items() if each.alpha)
RADIANCE_SUFFIXES = frozenset({".exr", ".hdr", ".pfm", ".dng"})
# The headroom that a gain map may have, in stops.
HEADROOM_RANGE = (0.1, 6.0)
DEFAULT_HEADROOM = 2.0


def write(
    path: str | PathLike[str] | BinaryIO,
    picture: Image | Scene,
    *,
    format: str | None = None,
    quality: int = 95,
    source: AnyScene | None = None,
    max_bytes: int | str | None = None,
    strip_metadata: bool = False,
    strip_location: bool = False,
    copyright: str | None = None,
    gain_map: float | Literal["auto"] | None = None,
    gamut: str | None = None,
    background: str | None = None,
    record: Mapping[str, object] | None = None,
) -> None:
    """Save an image, whole or not at all, under a path or into a binary file object.

    `format`, such as "png", is by default the suffix of the file's name.

    `picture` is what `tonemap` returns: HxW, HxWx3 or HxWx4 with straight alpha, as uint8, uint16
    or floats from 0 to 1. `gamut`, "srgb" or "p3", says what its values are in, which an array
    from `tonemap` knows itself. For .exr, .hdr, .pfm and .dng it may be linear light instead: a
    scene, or other floats, with premultiplied alpha.

    `source` is the scene that the picture shows. It gives the panorama tags and, unless
    `strip_metadata` is set, the EXIF and XMP. `gain_map` makes a JPEG an Ultra HDR file, whose
    highlights reach that many stops above white; "auto" keeps a gain-map photograph's own, and
    gives any other 2. `background` is a CSS colour to put behind alpha.

    `max_bytes`, such as "2MB", lowers the quality until the file fits. `strip_location` leaves out
    only the position and place names. `copyright` is a notice to write in place of the source's.
    `record` is what a command notes in its outputs, to know them again.
    """
    name, suffix = _name_and_suffix(path, format)
    encoder = Encoder(
        name,
        suffix,
        quality,
        source,
        strip_metadata,
        record,
        "auto" if gain_map is True else gain_map,
        gamut and str(gamut).lower(),
        background,
        strip_location,
        copyright,
        max_bytes,
    )
    if isinstance(path, str | PathLike):
        with atomic_path(Path(path)) as partial:
            encoder.encode(picture, partial)
        return
    # The encoders seek, and a socket or a pipe cannot.
    try:
        with tempfile.TemporaryDirectory() as folder:
            encoder.encode(picture, encoded := Path(folder, f"encoded{suffix}"))
            with encoded.open("rb") as file:
                shutil.copyfileobj(file, path)
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise FileError(name, f"cannot write: {getattr(error, 'strerror', 0) or error}") from error


def _name_and_suffix(target: object, format: str | None) -> tuple[str, str]:
    if isinstance(target, str | PathLike):
        name = str(Path(target))
    elif hasattr(target, "write") and not isinstance(target, TextIOBase):
        own = getattr(target, "name", None)
        name = own if isinstance(own, str) else "file object"
    else:
        raise InputError(f"expected a path or a binary file object, not {type(target).__name__}")
    if format is None and not Path(name).suffix:
        raise InputError(f"{name} has no suffix to tell its format by; give format='png', say")
    suffix = Path(name).suffix if format is None else "." + str(format).lstrip(".")
    return name, suffix.lower()


def check_gain_map(suffix: str, headroom: float | str | None) -> None:
    """Refuse a gain map that `write` would refuse, which a command can do before any work."""
    if headroom is None:
        return
    if PICTURE_FORMATS.get(suffix) is not JPEG:
        raise InputError(f"only a JPEG can hold a gain map, not a {suffix} file")
    least, most = HEADROOM_RANGE
    if headroom != "auto" and not (isinstance(headroom, Real) and least <= headroom <= most):
        raise InputError(f"headroom must be from {least:g} to {most:g} stops, not {headroom}")


def check_max_bytes(suffix: str, max_bytes: int | str | None) -> None:
    kind = PICTURE_FORMATS.get(suffix)
    if max_bytes is not None and not (kind and kind.has_quality):
        raise InputError(
            f"a {suffix} file has no quality to lower; max_bytes needs a JPEG, WebP or AVIF"
        )


@dataclass(frozen=True)
class Encoder:
    """The options of `write`, for one file. `name` is for messages."""

    name: str
    suffix: str
    quality: int = 95
    source: AnyScene | None = None
    strip_metadata: bool = False
    record: Mapping[str, object] | None = None
    gain_map: float | str | None = None
    gamut: str | None = None
    background: str | None = None
    strip_location: bool = False
    copyright: str | None = None
    max_bytes: int | str | None = None
    additions: Additions | None = None
    """From the file that this one replaces."""

    def __post_init__(self) -> None:
        if self.suffix not in DEPTHS and self.suffix not in RADIANCE_SUFFIXES:
            choices = ", ".join([*DEPTHS, *sorted(RADIANCE_SUFFIXES)])
            raise InputError(f"cannot write {self.suffix!r}; choose from {choices}")
        if not (isinstance(self.quality, Integral) and 1 <= self.quality <= 100):
            raise InputError(f"quality must be a whole number from 1 to 100, not {self.quality}")
        if not isinstance(self.source, AnyScene | None):
            raise InputError(f"source is a scene from `read`, not {type(self.source).__name__}")
        check_gain_map(self.suffix, self.gain_map)
        check_max_bytes(self.suffix, self.max_bytes)
        from_rec709(self.gamut or "srgb")
        if self.copyright is not None:
            object.__setattr__(self, "copyright", parse_copyright(self.copyright))

    def encode(self, picture: Image | Scene, path: Path) -> None:
        with within_memory(self.name):
            if self.suffix in RADIANCE_SUFFIXES:
                self._encode_light(picture, path)
            elif isinstance(picture, Scene):
                raise InputError(
                    f"a {self.suffix} file holds a picture, not a scene; tone-map it first"
                )
            else:
                self._encode_picture(picture, path)
        if self.record is not None:
            with path.open("rb+") as file:
                integrity.write_digest(file, contents_of(file, self.suffix))
                if self.suffix == ".png":
                    png.mend_checksum(file)

    def _encode_picture(self, picture: Image, path: Path) -> None:
        finish, kind = finish_of(picture) or Finish(), PICTURE_FORMATS[self.suffix]
        gamut, source = self.gamut or finish.gamut, self._shown_source(picture, finish)
        pixels = self._fitted(as_image(picture), kind, gamut)
        metadata = self._metadata(pixels.shape, source)
        record = integrity.record_text(self.record, fingerprints_of(metadata))
        if self.additions is not None:
            metadata = with_additions(metadata, self.additions).with_copyright(self.copyright)
        metadata = metadata.with_record(record)
        # Grey is the same in both gamuts.
        if pixels.shape[2] > 1:
            metadata = metadata.in_gamut(gamut)
        if self.gain_map is not None:
            pixels, gains = _with_gains(pixels, source, self.gain_map)
        elif self.max_bytes is not None:
            pixels = whole(pixels)

        def write(file: BinaryIO, quality: int) -> None:
            try:
                if self.gain_map is None:
                    kind.write(file, pixels, metadata, quality)
                else:
                    ultrahdr.write(file, pixels, metadata, quality, gains)
            except (RuntimeError, ValueError) as error:
                raise FileError(self.name, f"the {kind.name} encoder failed: {error}") from error

        with path.open("wb") as file:
            if self.max_bytes is None:
                write(file, int(self.quality))
            else:
                file.write(self._best_within(parse_bytes(self.max_bytes), write))

    def _best_within(self, limit: int, write: Callable[[BinaryIO, int], None]) -> bytes:
        """The file at the highest quality, up to the one asked for, that is within the limit."""
        best, fits, too_large = b"", 0, int(self.quality) + 1
        quality = int(self.quality)
        while quality > fits:
            write(trial := BytesIO(), quality)
            if (length := trial.tell()) <= limit:
                best, fits = trial.getvalue(), quality
            else:
                too_large = quality
            quality = (fits + too_large) // 2
        if not best:
            raise FileError(
                self.name,
                f"takes {length:,} bytes at the lowest quality, over the limit of {limit:,}; "
                "give a smaller size",
            )
        return best

    def _metadata(self, shape: tuple[int, ...], source: AnyScene | None) -> Metadata:
        metadata = describe(shape, source, strip=self.strip_metadata)
        if self.strip_location:
            metadata = metadata.without_location()
        return metadata.with_copyright(self.copyright)

    def _shown_source(self, picture: Image, finish: Finish) -> AnyScene | None:
        """The source as `tonemap` took it. A command renders rows, and gives it so already."""
        if not isinstance(self.source, Scene):
            return self.source
        if isinstance(picture, Rows):
            return settle_panorama(self.source)
        # Only a gain map looks at the source's pixels, so only it needs the lens corrected.
        geometry = replace(finish.geometry, lens=finish.geometry.lens and bool(self.gain_map))
        return settle_panorama(reframe(self.source, geometry), finish.panorama)

    def _fitted(self, picture: Image, kind: Format, gamut: str) -> Image:
        height, width = picture.shape[:2]
        if max(height, width) > kind.longest_side:
            limit = f"{kind.longest_side} pixels a side"
        elif height * width > kind.most_pixels:
            limit = f"{kind.most_pixels / 1e6:.0f} megapixels"
        else:
            default = None if kind.alpha else BLACK
            behind = default if self.background is None else parse_colour(self.background, gamut)
            return stored(picture, deep=16 in kind.depths, background=behind)
        raise FileError(
            self.name,
            f"{width}x{height} is too large for {kind.name}, whose limit is {limit}; "
            "write a TIFF or a smaller size",
        )

    def _encode_light(self, image: Image | Scene, path: Path) -> None:
        if self.background is not None:
            raise InputError(f"a background is for pictures; a {self.suffix} file holds light")
        source, alpha, stated, gamut = self.source, None, None, self.gamut
        if isinstance(image, Scene):
            source, alpha, stated, gamut = source or image, image.alpha, image.exposure, None
            image = image.rgb
        elif gamut is None and (finish := finish_of(image)) is not None:
            gamut = finish.gamut
        light: Pixels = whole(as_image(image))
        if light.dtype.kind != "f":
            raise InputError(
                f"a {self.suffix} file holds linear light as floats, not {light.dtype}"
            )
        if self.suffix == ".dng" and max(light.shape[:2]) > dng.LONGEST_SIDE:
            limit = f"{dng.LONGEST_SIDE} pixels a side"
            raise FileError(self.name, f"too large for DNG, whose limit is {limit}; write an EXR")
        if gamut is not None:
            light, stated = as_light(light, gamut), StatedExposure("finished")
        light = finite(light)
        if light.shape[2] == 4:
            light, alpha = light[..., :3], light[..., 3]
        metadata = self._metadata(light.shape, source)
        record = integrity.record_text(self.record)
        metadata = replace(metadata, exposure=exposure.to_text(stated), record=record)
        if self.suffix == ".exr":
            exr.write(path, light, alpha, metadata)
            return
        with path.open("wb") as file:
            if self.suffix == ".hdr":
                radiance.write_rgbe(file, light, metadata)
            elif self.suffix == ".dng":
                dng.write(file, light, metadata, stated or (source.exposure if source else None))
            else:
                radiance.write_pfm(file, light)


def _with_gains(
    picture: Image, source: AnyScene | None, headroom: float | str
) -> tuple[Pixels, ultrahdr.Gains]:
    """The whole picture as RGB, and its gain map."""
    if source is None:
        raise InputError("a gain map needs the source scene, for its highlights")
    if not has_proportions(picture.shape, source):
        raise InputError("a gain map needs a picture with the proportions of its source")
    pixels = whole(picture)
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    limit = None if headroom == "auto" else float(headroom)
    if source.exposure is not None and (rendition := source.exposure.rendition) is not None:
        return pixels, highlights.carried_gains(pixels.shape, source.rgb, rendition, limit)
    limit = limit or DEFAULT_HEADROOM
    return pixels, ultrahdr.Gains(highlights.gain_map(pixels, source.rgb, limit), limit)
