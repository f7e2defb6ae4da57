"""From display values between 0 and 1 to the pixel type of the output."""

import cv2
import numpy as np

from tonewright.arrays import Pixels
from tonewright.colour import Planes

_TILE = 16
# Under half a level either way, so a value that is already whole, such as black, never moves.
_DITHER_AMPLITUDE = 0.9


def _dither_tile() -> Pixels:
    """A low-discrepancy pattern (the R2 sequence): even at every scale, with no visible grid."""
    rows, columns = np.mgrid[:_TILE, : _TILE * 16]
    spread = (0.7548776662 * columns + 0.5698402910 * rows) % 1
    return ((spread - 0.5) * _DITHER_AMPLITUDE).astype(np.float32)


class Quantiser:
    """Rounds strips of an image. Eight bits are dithered, which keeps skies from banding."""

    def __init__(self, dtype: np.dtype, width: int, left: int = 0) -> None:
        self._dtype = dtype
        tile = _dither_tile()
        self._dither = tile[:, np.arange(left, left + width) % tile.shape[1]]

    def __call__(self, planes: Planes, strip: slice) -> Pixels:
        if self._dtype == np.uint8:
            dither = self._dither[np.arange(strip.start, strip.stop) % _TILE]
            # Alpha, the fourth plane, is only rounded.
            return cv2.merge([
                cv2.addWeighted(plane, 255, dither, float(channel < 3), 0, dtype=cv2.CV_8U)
                for channel, plane in enumerate(planes)
            ])  # fmt: skip
        merged = np.clip(cv2.merge(list(planes)), 0, 1)
        return np.rint(merged * 65535).astype(np.uint16) if self._dtype == np.uint16 else merged
