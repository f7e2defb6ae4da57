"""The user's adjustments: the controls, and the presets that take the light meter's place."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tonewright.options import check_options, option, options_of

METERINGS = ("auto", "file", "scene", "average")


def _control(neutral: float, low: float, high: float, help: str) -> Any:
    return option(neutral, help, limits=(low, high), panel="Controls")


@dataclass(frozen=True)
class Controls:
    """The defaults are neutral, and a higher value gives more of what the name says."""

    exposure: float = _control(0.0, -5.0, 5.0, "Brightness, in stops.")
    contrast: float = _control(1.0, 0.25, 3.0, "Overall contrast.")
    detail: float = _control(1.0, 0.0, 3.0, "Texture.")
    saturation: float = _control(1.0, 0.0, 3.0, "Colour. 0 is black and white.")
    highlights: float = _control(0.0, -1.0, 1.0, "The brightness of the bright regions.")
    shadows: float = _control(0.0, -1.0, 1.0, "The brightness of the dark regions.")
    whites: float = _control(0.0, -1.0, 1.0, "The brightest tones, wherever they lie.")
    blacks: float = _control(0.0, -1.0, 1.0, "The darkest tones, wherever they lie.")
    warmth: float = _control(0.0, -1.0, 1.0, "From bluer to more amber.")
    sharpen: float | None = option(
        None,
        "Sharpen edges, at the output's size. Default: 1 for RAW files, otherwise 0.",
        limits=(0.0, 3.0),
        panel="Controls",
    )

    def __post_init__(self) -> None:
        check_options(self)


# Of the controls that have a neutral value.
RANGES = {
    name: each.limits
    for name, each in options_of(Controls).items()
    if each.limits and getattr(Controls, name) is not None
}


class Preset(NamedTuple):
    key: float = 0.0
    """The picture's mean luma, from 0 to 1."""
    weight: float = 0.0
    """Of that key, against the metered one."""
    contrast: float = 1.0
    """Multiplies the contrast between regions, such as a room and its window."""
    highlights: float = 0.0
    detail: float = 1.0
    saturation: float = 1.0
    """These three are as the controls of the same names, which act after them."""


PRESETS = {
    "interior": Preset(0.6, 1.0, contrast=0.55, highlights=-0.2, detail=1.1),
    "landscape": Preset(0.48, 0.6, contrast=0.85, highlights=-0.15, detail=1.15, saturation=1.1),
    "night": Preset(0.22, 1.0),
}
# For `--metering average`: the key of an average photograph.
AVERAGE = Preset(0.46, 1.0)
# A bracket is shot to show both its shadows and its highlights. Its key is in its camera's prior.
BRACKET = Preset(highlights=-0.3, detail=1.3)
