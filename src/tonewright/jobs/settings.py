"""The settings that decide a picture file."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from tonewright.errors import InputError
from tonewright.image.geometry import Geometry
from tonewright.operators.registry import OPERATORS
from tonewright.options import check_options, option, take_group
from tonewright.tone.controls import METERINGS, Controls
from tonewright.tone.development import Development
from tonewright.tone.presets import PRESETS

GROUPS = {"controls": Controls, "development": Development, "geometry": Geometry}


def _output(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Output", **details)


@dataclass(frozen=True)
class Settings:
    """Everything besides the source that decides an output's bytes."""

    operator: str = option("natural", "The method.", choices=tuple(OPERATORS))
    model: Path | None = option(None, "A look from `learn`, or a model from `train`.")
    controls: Controls = field(default_factory=Controls)
    development: Development = field(default_factory=Development)
    geometry: Geometry = field(default_factory=Geometry)
    metering: str = option(
        "auto",
        "The exposure: as the file states it, with 1 as white, from the scene in any unit, or "
        "that of an average photograph.",
        choices=METERINGS,
    )
    preset: str | None = option(
        None, "The kind of picture to aim for, whatever the file states.", choices=tuple(PRESETS)
    )
    size: int | None = _output(None, "Shrink to this long side, in pixels.")
    depth: int = _output(8, "Bits per channel, 8 or 16.")
    quality: int = _output(95, "JPEG, WebP and AVIF quality.", limits=(1, 100))
    gamut: str = _output("srgb", "The picture's colours; p3 is Display P3.", choices=("srgb", "p3"))
    background: str | None = _output(
        None,
        "What lies behind alpha, such as white or '#336699'. Default: black, where alpha is lost.",
        metavar="COLOUR",
    )
    panorama: bool | None = option(None, "Join the left and right edges. Default: detect.")
    full_size: bool = option(False, "Run unet on every pixel, in tiles. Slow.")
    layer: str | None = option(None, "An EXR layer; or base, to leave out a gain map.")
    colorspace: str | None = option(
        None,
        "The input's colour space, in place of its tags: also a camera log such as s-log3, "
        "or a name from an OpenColorIO config.",
    )
    ocio: Path | None = option(
        None, "The OpenColorIO config for --colorspace. Default: $OCIO, then the built-in one."
    )
    strip_metadata: bool = _output(False, "Leave out EXIF and XMP, GPS included.")
    gain_map: float | None = None
    """The headroom in stops. The command spells it as two options."""
    steps: int | None = option(None, "Diffusion's steps. Default: 20.")
    seed: int = option(0, "Diffusion's random seed.")

    def __post_init__(self) -> None:
        check_options(self)
        if self.size is not None and self.size < 1:
            raise InputError(f"size must be at least 1, not {self.size}")

    @classmethod
    def of(cls, **values: Any) -> Self:
        """The inverse of `flat`."""
        groups = {name: take_group(group, values) for name, group in GROUPS.items()}
        return cls(**groups, **values)

    def flat(self) -> dict[str, Any]:
        """Every setting under its option's name."""
        values = asdict(self)
        grouped = {name: each for group in GROUPS for name, each in values.pop(group).items()}
        return grouped | values

    def absolute(self) -> Self:
        """The same from any working folder."""
        paths = {name: each for name, each in vars(self).items() if isinstance(each, Path)}
        if str(self.ocio).startswith("ocio:"):
            del paths["ocio"]
        return replace(self, **{name: path.absolute() for name, path in paths.items()})  # type: ignore[arg-type]

    def changed(self) -> dict[str, Any]:
        """The part of `flat` that differs from the defaults."""
        defaults = Settings().flat()
        return {name: value for name, value in self.flat().items() if value != defaults[name]}
