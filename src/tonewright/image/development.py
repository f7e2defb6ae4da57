"""The user's corrections to a photograph: its white balance, its noise and its frame."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from tonewright.errors import InputError
from tonewright.options import check_options, option

AS_SHOT, AUTO = "as-shot", "auto"
KELVIN_RANGE = (1800, 25000)
CAMERA_DENOISE = 1.0
"""What `denoise` is for a RAW file or a bracket, unless it is set. For all else it is 0."""
# Such as 5,600 or 5 600 K. A grey spot hardly ever lies in the picture's first few columns.
_GROUPED_KELVIN = re.compile(r"(\d\d?)[,.'\s](\d{3})\s*k?")
_UNCROPPED = (0.0, 0.0, 1.0, 1.0)
# A crop's one side is less than this many times the other.
_LONGEST_SHAPE = 100


def _parse_white_balance(balance: object) -> str:
    """Give a white balance its one spelling, so that equal settings compare equal."""
    text = str(balance).strip().lower()
    if text in (AS_SHOT, AUTO):
        return text
    low, high = KELVIN_RANGE
    parts: Any = text.removesuffix("k").split(",")
    if isinstance(balance, tuple | list):
        parts = balance
    elif grouped := _GROUPED_KELVIN.fullmatch(text):
        kelvin = int(grouped[1] + grouped[2])
        parts = [kelvin] if low <= kelvin <= high or text.endswith("k") else parts
    try:
        numbers = [float(part) for part in parts]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) == 1 and not low <= numbers[0] <= high:
        raise InputError(f"white balance must be from {low} to {high} kelvin, not {text}")
    if len(numbers) not in (1, 2) or not all(0 <= each < math.inf for each in numbers):
        raise InputError(
            f"unknown white balance {balance!r}; give as-shot, auto, a temperature such as 3200, "
            "or a grey spot such as 640,480"
        )
    text = ",".join(f"{each:.10g}" for each in numbers)
    # A spot must still be one when this text is parsed again.
    return f"{text}.0" if _GROUPED_KELVIN.fullmatch(text) and numbers[0] <= high / 1000 else text


_developing = partial(option, panel="Developing")
_framing = partial(option, panel="Frame")


@dataclass(frozen=True)
class Development:
    """Corrections to the light itself, made before it is tone-mapped."""

    white_balance: str = _developing(
        AS_SHOT,
        "as-shot, auto, the light's temperature in kelvin, or X,Y: a grey spot, from the top left "
        "of the upright, uncropped picture, in pixels or as shares from 0 to 1.",
        metavar="as-shot|auto|KELVIN|X,Y",
        parse=_parse_white_balance,
    )
    """A number or a pair is taken too, and kept as its text."""
    tint: float = _developing(0.0, "From greener to more magenta.", limits=(-1.0, 1.0))
    denoise: float | None = _developing(
        None,
        "How much coloured noise to remove. Default: 1 for RAW and brackets, otherwise 0.",
        limits=(0.0, 2.0),
    )

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def is_rebalanced(self) -> bool:
        return self.white_balance != AS_SHOT or self.tint != 0

    @property
    def kelvin(self) -> float | None:
        is_number = self.white_balance not in (AS_SHOT, AUTO) and self.spot is None
        return float(self.white_balance) if is_number else None

    @property
    def spot(self) -> tuple[float, float] | None:
        """The grey spot, if any: in shares of the sides if neither is above 1, else in pixels."""
        x, comma, y = self.white_balance.partition(",")
        return (float(x), float(y)) if comma else None


def _parse_crop(crop: Any) -> str | None:
    """The crop's text, or None if it keeps everything. The library also takes four numbers."""
    with suppress(TypeError, ValueError):
        if isinstance(crop, str) and len(sides := re.split("[:xX\u00d7]", crop)) == 2:
            across, down = (float(side.replace(",", ".")) for side in sides)
            if 0 < across < _LONGEST_SHAPE * down < _LONGEST_SHAPE**2 * across:
                return f"{_text(across)}:{_text(down)}"
        edges = tuple(map(float, crop.split(",") if isinstance(crop, str) else crop))
        left, top, right, bottom = edges
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return None if edges == _UNCROPPED else ",".join(map(_text, edges))
    raise InputError(
        "crop must be a shape such as 4:3, or LEFT,TOP,RIGHT,BOTTOM from 0 to 1 such as "
        f"0.1,0,0.9,0.8, not {crop!r}"
    )


def _text(number: float) -> str:
    return repr(abs(number)).removesuffix(".0")


@dataclass(frozen=True)
class Geometry:
    """The frame: the lens is corrected, the picture set upright and trimmed, and then cropped."""

    crop: str | None = _framing(
        None,
        "A shape such as 4:3, or the edges to keep, as shares of the straightened picture: "
        "0,0,0.5,1 is its left half.",
        metavar="W:H|LEFT,TOP,RIGHT,BOTTOM",
        parse=_parse_crop,
    )
    straighten: float = _framing(0.0, "Turn clockwise, in degrees.", limits=(-45, 45))
    perspective: float | str = _framing(
        0.0,
        "Widen the top, for buildings that lean back. auto also levels the picture.",
        limits=(-1, 1),
        words=(AUTO,),
        metavar="auto|NUMBER",
    )
    lens: bool = _framing(True, "Correct a RAW file's distortion, vignetting and colour fringes.")

    def __post_init__(self) -> None:
        check_options(self)

    def edges_in(self, shape: tuple[int, ...]) -> tuple[float, ...]:
        """The crop's left, top, right and bottom, as shares of a picture of this shape."""
        if self.crop is None or ":" not in self.crop:
            return _UNCROPPED if self.crop is None else tuple(map(float, self.crop.split(",")))
        across, down = map(float, self.crop.split(":"))
        scale = min(shape[1] / across, shape[0] / down)
        width, height = max(round(scale * across), 1), max(round(scale * down), 1)
        left, top = (shape[1] - width) // 2, (shape[0] - height) // 2
        return left / shape[1], top / shape[0], (left + width) / shape[1], (top + height) / shape[0]
