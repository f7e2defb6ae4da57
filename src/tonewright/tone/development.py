"""The user's corrections to the light itself, made before it is tone-mapped."""

import math
import re
from dataclasses import dataclass
from typing import Any

from tonewright.errors import InputError
from tonewright.options import check_options, option

AS_SHOT, AUTO = "as-shot", "auto"
KELVIN_RANGE = (1800, 25000)
CAMERA_DENOISE = 1.0
"""What `denoise` is for a RAW file or a bracket, unless it is set. For all else it is 0."""
# Such as 5,600 or 5 600 K. A grey spot hardly ever lies in the picture's first few columns.
_GROUPED_KELVIN = re.compile(r"(\d\d?)[,.'\s](\d{3})\s*k?")


def _parse_white_balance(balance: object) -> str:
    """One text for each white balance, so that equal settings compare equal."""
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


def _developing(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Developing", **details)


@dataclass(frozen=True)
class Development:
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
    def kelvin(self) -> float | None:
        is_number = self.white_balance not in (AS_SHOT, AUTO) and self.spot is None
        return float(self.white_balance) if is_number else None

    @property
    def spot(self) -> tuple[float, float] | None:
        """Shares of the width and height if neither is above 1, and otherwise pixels."""
        x, comma, y = self.white_balance.partition(",")
        return (float(x), float(y)) if comma else None
