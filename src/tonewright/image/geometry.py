"""The user's choice of frame."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tonewright.errors import InputError
from tonewright.options import check_options, option

Edges = tuple[float, ...]
"""Left, top, right and bottom, as shares of the width and height."""
UNCROPPED = (0.0, 0.0, 1.0, 1.0)
AUTO = "auto"
_LONGEST_SHAPE = 100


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
            return None if edges == UNCROPPED else ",".join(map(_text, edges))
    raise InputError(
        "crop must be a shape such as 4:3, or LEFT,TOP,RIGHT,BOTTOM from 0 to 1 such as "
        f"0.1,0,0.9,0.8, not {crop!r}"
    )


def _text(number: float) -> str:
    return repr(abs(number)).removesuffix(".0")


@dataclass(frozen=True)
class Geometry:
    """The lens is corrected, the picture set upright and trimmed of empty corners, then cropped."""

    crop: str | None = option(
        None,
        "A shape such as 4:3, or the edges to keep, as shares of the straightened picture: "
        "0,0,0.5,1 is its left half.",
        metavar="W:H|LEFT,TOP,RIGHT,BOTTOM",
        parse=_parse_crop,
        panel="Frame",
    )
    straighten: float = option(0.0, "Turn clockwise, in degrees.", limits=(-45, 45), panel="Frame")
    perspective: float | str = option(
        0.0,
        "Widen the top, for buildings that lean back. auto also levels the picture.",
        limits=(-1, 1),
        words=(AUTO,),
        metavar="auto|NUMBER",
        panel="Frame",
    )
    lens: bool = option(
        True, "Correct a RAW file's distortion, vignetting and colour fringes.", panel="Frame"
    )

    def __post_init__(self) -> None:
        check_options(self)

    def edges_in(self, shape: tuple[int, ...]) -> Edges:
        """The crop of a picture of this height and width. A shape is centred in it."""
        if self.crop is None or ":" not in self.crop:
            return UNCROPPED if self.crop is None else tuple(map(float, self.crop.split(",")))
        across, down = map(float, self.crop.split(":"))
        scale = min(shape[1] / across, shape[0] / down)
        width, height = max(round(scale * across), 1), max(round(scale * down), 1)
        left, top = (shape[1] - width) // 2, (shape[0] - height) // 2
        return left / shape[1], top / shape[0], (left + width) / shape[1], (top + height) / shape[0]
