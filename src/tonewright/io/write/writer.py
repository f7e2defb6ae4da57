"""Write a picture, or linear light, to a file: check the options, and call the format's writer."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO, TextIOBase
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Literal

from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.conversion import Finish, finish_of
from tonewright.image.panorama import settle_panorama
from tonewright.image.reframe import reframe
from tonewright.image.repair import finite
from tonewright.image.rows import Image, Rows, whole
from tonewright.image.scene import AnyScene, Scene, StatedExposure
from tonewright.io.atomic import atomic_path
from tonewright.io.colorspace.primaries import from_rec709
from tonewright.io.metadata.additions import Additions, fingerprints_of, with_additions
from tonewright.io.metadata.output import Metadata, describe
from tonewright.io.write import DEPTHS, FORMATS, HEADROOM_RANGE, JPEG, RADIANCE_SUFFIXES
from tonewright.io.write.pixels import BLACK, as_image, as_light, parse_colour, stored
from tonewright.io.write.record import record_text, write_digest
from tonewright.options import parse_bytes, parse_copyright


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
        quality=quality,
        source=source,
        max_bytes=max_bytes,
        strip_metadata=strip_metadata,
        strip_location=strip_location,
        copyright=copyright,
        gain_map="auto" if gain_map is True else gain_map,
        gamut=gamut and str(gamut).lower(),
        background=background,
        record=record,
    )
    if isinstance(path, str | PathLike):
        with atomic_path(Path(path)) as part_file:
            encoder.encode(picture, part_file)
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


def check_options(suffix: str, gain_map: float | str | None, max_bytes: int | str | None) -> None:
    """Refuse options that this format cannot follow, which a command can do before any work."""
    kind, (least, most) = FORMATS.get(suffix), HEADROOM_RANGE
    if gain_map is not None and kind is not JPEG:
        raise InputError(f"only a JPEG can hold a gain map, not a {suffix} file")
    is_in_range = isinstance(gain_map, Real) and least <= gain_map <= most
    if gain_map not in (None, "auto") and not is_in_range:
        raise InputError(f"headroom must be from {least:g} to {most:g} stops, not {gain_map}")
    if max_bytes is not None and not (kind and kind.has_quality):
        raise InputError(
            f"a {suffix} file has no quality to lower; max_bytes needs a JPEG, WebP or AVIF"
        )


@dataclass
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
        check_options(self.suffix, self.gain_map, self.max_bytes)
        from_rec709(self.gamut or "srgb")
        if self.copyright is not None:
            self.copyright = parse_copyright(self.copyright)

    def encode(self, picture: Image | Scene, path: Path) -> None:
        """Write straight into `path`, which is a file that will get its real name later."""
        with within_memory(self.name):
            if self.suffix in RADIANCE_SUFFIXES:
                self._encode_light(picture, path)
            elif isinstance(picture, Scene):
                raise InputError(f"a {self.suffix} file holds no scene; tone-map it first")
            else:
                self._encode_picture(picture, path)
        # PFM has no place for a record.
        if self.record is not None and self.suffix != ".pfm":
            write_digest(path, self.suffix)

    def _encode_picture(self, picture: Image, path: Path) -> None:
        finish, kind = finish_of(picture) or Finish(), FORMATS[self.suffix]
        gamut, source = self.gamut or finish.gamut, self._shown_source(picture, finish)
        self._check_size(picture := as_image(picture), instead="a TIFF or a smaller size")
        default = None if kind.alpha else BLACK
        behind = default if self.background is None else parse_colour(self.background, gamut)
        pixels = stored(picture, deep=16 in kind.depths, background=behind)
        metadata = self._metadata(pixels.shape, source)
        record = record_text(self.record, fingerprints_of(metadata))
        if self.additions is not None:
            metadata = with_additions(metadata, self.additions).with_copyright(self.copyright)
        # Grey is the same in both gamuts.
        metadata = metadata.with_record(record).in_gamut(gamut if pixels.shape[2] > 1 else "srgb")
        write = kind.module.write
        if self.gain_map is not None:
            from tonewright.io.write.highlights import gains_of

            pixels = whole(pixels).repeat(3, axis=2) if pixels.shape[2] == 1 else whole(pixels)
            gains = gains_of(pixels, source, self.gain_map)
            write = partial(kind.module.write_ultra_hdr, gains=gains)
        elif self.max_bytes is not None:
            pixels = whole(pixels)

        def write_at(file: BinaryIO, quality: int) -> None:
            try:
                write(file, pixels, metadata, quality)
            except (RuntimeError, ValueError) as error:
                raise FileError(self.name, f"the {kind.name} encoder failed: {error}") from error

        with path.open("wb") as file:
            if self.max_bytes is None:
                write_at(file, int(self.quality))
            else:
                file.write(self._best_within(parse_bytes(self.max_bytes), write_at))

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
        """The source, cropped and turned as `tonemap` did. With rows, the command has done that."""
        if not isinstance(self.source, Scene):
            return self.source
        if isinstance(picture, Rows):
            return settle_panorama(self.source)
        # Only a gain map looks at the source's pixels, so only it needs the lens corrected.
        geometry = replace(finish.geometry, lens=finish.geometry.lens and bool(self.gain_map))
        return settle_panorama(reframe(self.source, geometry), finish.panorama)

    def _check_size(self, image: Image, instead: str) -> None:
        kind, (height, width) = FORMATS[self.suffix], image.shape[:2]
        if max(height, width) > kind.longest_side:
            limit = f"{kind.longest_side} pixels a side"
        elif height * width > kind.most_pixels:
            limit = f"{kind.most_pixels / 1e6:.0f} megapixels"
        else:
            return
        cause = f"{width}x{height} is too large for {kind.name}, whose limit is {limit}"
        raise FileError(self.name, f"{cause}; write {instead}")

    def _encode_light(self, image: Image | Scene, path: Path) -> None:
        if self.background is not None:
            raise InputError(f"a background is for pictures; a {self.suffix} file holds light")
        source, alpha, stated, gamut = self.source, None, None, self.gamut
        if isinstance(image, Scene):
            source, alpha, stated, gamut = source or image, image.alpha, image.exposure, None
            image = image.rgb
        elif gamut is None and (finish := finish_of(image)) is not None:
            gamut = finish.gamut
        light = whole(as_image(image))
        if light.dtype.kind != "f":
            raise InputError(f"a {self.suffix} file holds light as floats, not {light.dtype}")
        self._check_size(light, instead="an EXR")
        if gamut is not None:
            light, stated = as_light(light, gamut), StatedExposure("finished")
        light = finite(light)
        if light.shape[2] == 4:
            light, alpha = light[..., :3], light[..., 3]
        metadata = self._metadata(light.shape, source)
        # A raw developer needs some exposure to start from.
        if self.suffix == ".dng" and source is not None:
            stated = stated or source.exposure
        metadata = replace(metadata, exposure=stated, record=record_text(self.record))
        module = FORMATS[self.suffix].module
        if self.suffix == ".exr":
            module.write(path, light, alpha, metadata)
            return
        with path.open("wb") as file:
            (module.write_pfm if self.suffix == ".pfm" else module.write)(file, light, metadata)
