"""A finished picture that remembers what its numbers mean, so that it is written rightly."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tonewright.arrays import Pixels
from tonewright.image.geometry import Geometry

_RETOUCHING = {
    *("add", "subtract", "multiply", "divide", "floor_divide", "positive", "absolute"),
    *("clip", "minimum", "maximum", "fmin", "fmax", "rint", "floor", "ceil"),
}


@dataclass(frozen=True)
class Finish:
    """What `tonemap` did that the pixels do not show."""

    gamut: str = "srgb"
    geometry: Geometry = field(default_factory=Geometry)
    panorama: bool | None = None


class Picture(np.ndarray):
    """An array that keeps its `Finish` when it is sliced, copied, scaled, blended or clipped.

    Anything else gives a plain array: a power, for one, is how a caller makes light of it.
    """

    finish: Finish | None = None

    def __array_finalize__(self, original: Any) -> None:
        self.finish = finish_of(original)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        if return_scalar:
            return plain[()]
        if context and context[0].__name__ in _RETOUCHING and self.finish is not None:
            return marked(plain, self.finish)
        return plain


def marked(pixels: Pixels, finish: Finish) -> Pixels:
    """Attach `finish` to the pixels. Integers with the default finish stay a plain array."""
    if pixels.dtype.kind != "f" and finish == Finish():
        return pixels
    picture = pixels.view(Picture)
    picture.finish = finish
    return picture


def finish_of(pixels: object) -> Finish | None:
    return pixels.finish if isinstance(pixels, Picture) else None
