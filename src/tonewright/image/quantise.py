"""From display values between 0 and 1 to the output's pixels: a backdrop, and rounding."""

import cv2
import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.image.kernels.loop import Picked, run
from tonewright.image.rows import Rows

Colour = tuple[float, float, float]
"""Display values from 0 to 1."""
_TILE = 16
# Under half a level either way, so a value that is already whole, such as black, never moves.
_DITHER_AMPLITUDE = 0.9


def _dither_tile() -> Array:
    """A low-discrepancy pattern (the R2 sequence): even at every scale, with no visible grid."""
    rows, columns = np.mgrid[:_TILE, : _TILE * 16]
    spread = (0.7548776662 * columns + 0.5698402910 * rows) % 1
    return ((spread - 0.5) * _DITHER_AMPLITUDE).astype(np.float32)


class Quantiser:
    """Rounds strips of an image. Eight bits are dithered, which keeps skies from banding."""

    def __init__(self, dtype: np.dtype, width: int, left: int = 0) -> None:
        self._dtype = dtype
        tile = _dither_tile()
        self._dither = tile.take(np.arange(left, left + width) % tile.shape[1], axis=1)

    def __call__(self, planes: Planes, strip: slice) -> Array:
        out = np.empty((*planes[0].shape, len(planes)), self._dtype)
        return run(quantise, out, *self.rounding(strip), *planes)

    def rounding(self, strip: slice) -> tuple[float | None, Picked | None]:
        """The first two arguments of `quantise` for these rows."""
        if self._dtype.kind == "f":
            return None, None
        dither = Picked(self._dither, np.arange(strip.start, strip.stop) % _TILE)
        return float(np.iinfo(self._dtype).max), dither if self._dtype == np.uint8 else None


def quantise(white: float | None, dither: Array | None, *planes: Array) -> list[Array]:
    """Scale planes to `white`, which is None for floats, and dither all but alpha."""
    clipped = [np.clip(plane, 0, 1) for plane in planes]
    if white is None:
        return clipped
    half = 0.5 if dither is None else dither + 0.5
    return [plane * white + (half if index < 3 else 0.5) for index, plane in enumerate(clipped)]


def laid_over(picture: Rows, colour: Colour, dtype: np.dtype) -> Rows:
    """Lay float RGBA over a colour, as a browser would.

    Any colour where alpha is zero is emitted light, such as a flame, and brightens the backdrop.
    """
    height, width = picture.shape[:2]
    backdrop, quantiser = np.array(colour, np.float32), Quantiser(dtype, width)

    def make(strip: slice) -> Array:
        pixels = picture[strip]
        rgb, alpha = pixels[..., :3], pixels[..., 3:]
        change = np.where(alpha > 0, alpha * (rgb - backdrop), rgb * (1 - backdrop))
        return quantiser(cv2.split(backdrop + change), strip)

    return Rows((height, width, 3), dtype, make)
