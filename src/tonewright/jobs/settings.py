"""The settings that decide a picture file."""

import re
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from tonewright.brackets.settings import Merging
from tonewright.errors import InputError
from tonewright.image.development import Development, Geometry
from tonewright.operators.registry import OPERATORS, VIEW, operator_with
from tonewright.options import (
    check_options,
    option,
    parse_bytes,
    parse_copyright,
    parse_size,
    take_group,
)
from tonewright.tone.controls import METERINGS, PRESETS, Controls

GROUPS = {
    "controls": Controls,
    "development": Development,
    "geometry": Geometry,
    "merging": Merging,
}
_NAME_FIELD = re.compile(r"\{(name|number(:0?[1-9]d?)?|date(:[^{}]{1,40})?)\}")
# A name that leaves its folder, is hidden, or that Windows refuses.
_UNSAFE_NAME = re.compile(r'^[. ]|^$|[/\\:*?"<>|]')


def _output(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Output", **details)


def fill_name(template: str, name: str, number: int, taken: datetime) -> str:
    """An output's name, without its suffix. A plain {date} gives 2024-05-31."""
    dated = template.replace("{date}", "{date:%Y-%m-%d}")
    return dated.format(name=name, number=number, date=taken)


def _parse_name(template: str) -> str:
    if {"{", "}"} & set(_NAME_FIELD.sub("", template)):
        raise InputError(
            f"name can hold {{name}}, {{number}} or {{number:02}}, and {{date}}, not {template!r}"
        )
    # Checking the template first keeps what strftime cannot encode away from it.
    example = template.isprintable() and fill_name(template, "a", 1, datetime.max)
    if not example or not example.isprintable() or _UNSAFE_NAME.search(example):
        raise InputError(f"name must give a plain file name, with no folder, not {template!r}")
    return template


@dataclass(frozen=True)
class Settings:
    """Everything besides the source that decides an output's name and bytes."""

    operator: str = option("natural", "The method.", choices=tuple(OPERATORS))
    model: Path | None = option(None, "A look from `learn`, or a model from `train`.")
    view: str | None = option(
        None,
        "A fixed transform in place of an operator: pbr-neutral, aces, or a view of the "
        "OpenColorIO config, such as AgX.",
        metavar="NAME",
    )
    controls: Controls = field(default_factory=Controls)
    development: Development = field(default_factory=Development)
    geometry: Geometry = field(default_factory=Geometry)
    merging: Merging = field(default_factory=Merging)
    metering: str = option(
        "auto",
        "The exposure: as the file states it, with 1 as white, from the scene in any unit, or "
        "that of an average photograph.",
        choices=METERINGS,
    )
    preset: str | None = option(
        None, "The kind of picture to aim for, whatever the file states.", choices=tuple(PRESETS)
    )
    name: str | None = _output(
        None,
        "What to call each output, from {name}, {number} and {date}, as in 'elm_{number:02}'. "
        "Numbers follow the time of shooting.",
        metavar="TEMPLATE",
        parse=_parse_name,
    )
    size: int | str | None = _output(
        None,
        "Shrink to this long side in pixels, or to fit a box such as 2048x1365.",
        metavar="SIDE|WxH",
        parse=parse_size,
    )
    max_bytes: int | None = _output(
        None,
        "Lower the quality until the file fits this size, such as 2MB.",
        metavar="SIZE",
        parse=parse_bytes,
    )
    depth: int = _output(8, "Bits per channel, 8 or 16.")
    quality: int = _output(95, "JPEG, WebP and AVIF quality.", limits=(1, 100))
    gamut: str = _output("srgb", "The picture's colours; p3 is Display P3.", choices=("srgb", "p3"))
    background: str | None = _output(
        None,
        "What lies behind alpha, such as white or '#336699'. Default: black, where alpha is lost.",
        metavar="COLOUR",
    )
    panorama: bool | None = option(None, "Join the left and right edges. Default: detect.")
    full_size: bool = option(
        False, "Run unet or diffusion as its paper does, with no tone field. Slow."
    )
    layer: str | None = option(None, "An EXR layer; or base, to leave out a gain map.")
    colorspace: str | None = option(
        None,
        "The input's colour space, in place of its tags: also a camera log such as s-log3, "
        "or a name from an OpenColorIO config.",
    )
    ocio: Path | None = option(
        None,
        "The OpenColorIO config for --colorspace and --view. Default: $OCIO, then the built-in.",
    )
    strip_metadata: bool = _output(False, "Leave out EXIF and XMP, GPS included.")
    strip_location: bool = _output(False, "Leave out the position and place names; keep the rest.")
    copyright: str | None = _output(
        None, "The copyright notice to write.", metavar="TEXT", parse=parse_copyright
    )
    gain_map: float | str | None = None
    """The headroom in stops, or "auto". The command spells it as two options."""
    steps: int | None = option(None, "Diffusion's steps. Default: 20.")
    seed: int = option(0, "Diffusion's random seed.")

    def __post_init__(self) -> None:
        check_options(self)
        object.__setattr__(self, "operator", operator_with(self.operator, self.view))

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Settings from values under their options' names, as `flat` gives them."""
        groups = {name: take_group(group, values) for name, group in GROUPS.items()}
        return cls(**groups, **values)

    def flat(self) -> dict[str, Any]:
        """Every setting under its option's name."""
        values = asdict(self)
        grouped = {name: each for group in GROUPS for name, each in values.pop(group).items()}
        return grouped | values

    @property
    def input_ocio(self) -> Path | None:
        """The config to read the input with: None if it was given only for a view."""
        return None if self.operator == VIEW and self.colorspace is None else self.ocio

    def tag_options(self) -> dict[str, Any]:
        """The keywords of `write` that decide an output's tags. Linear light takes only these."""
        names = ("strip_metadata", "strip_location", "copyright")
        return {name: getattr(self, name) for name in names}

    def write_options(self) -> dict[str, Any]:
        """The keywords of `write` for a picture that was rendered with these settings."""
        names = ("quality", "max_bytes", "gain_map", "gamut")
        return {name: getattr(self, name) for name in names} | self.tag_options()

    def absolute(self) -> Self:
        """These settings with absolute paths, for a worker in another folder."""
        paths = {name: each for name, each in vars(self).items() if isinstance(each, Path)}
        if str(self.ocio).startswith("ocio:"):
            del paths["ocio"]
        return replace(self, **{name: path.absolute() for name, path in paths.items()})  # type: ignore[arg-type]

    def changed(self) -> dict[str, Any]:
        """The part of `flat` that differs from the defaults."""
        defaults = Settings().flat()
        return {name: value for name, value in self.flat().items() if value != defaults[name]}
