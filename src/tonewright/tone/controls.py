"""The user's adjustments to a finished rendition."""

from dataclasses import dataclass
from typing import Any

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
    warmth: float = _control(0.0, -1.0, 1.0, "From bluer to more amber.")

    def __post_init__(self) -> None:
        check_options(self)


RANGES = {name: each.limits for name, each in options_of(Controls).items() if each.limits}
