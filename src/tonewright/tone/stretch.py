"""Working-size maps, resampled to the full size one strip at a time."""

import numpy as np

from tonewright.arrays import Floats
from tonewright.image.filters import area_resize
from tonewright.image.kernels.loop import Picked
from tonewright.tone.reduce import Reduced


class Stretched:
    """A map at the image's size, in the columns `across`."""

    def __init__(
        self, plane: Floats, scene: Reduced, height: int, width: int, across: slice
    ) -> None:
        rows, columns = range(height)[scene.window[0]], range(width)[scene.window[1]]
        no_larger = (min(len(columns), plane.shape[1]), min(len(rows), plane.shape[0]))
        self._plane = area_resize(plane, *no_larger[::-1])
        self._above, self._down = _taps(height, rows, no_larger[1], wraps=False)
        left, fraction = _taps(width, columns, no_larger[0], wraps=scene.wraps)
        self._left, self._across = left[across], fraction[across]

    def between(self, strip: slice) -> tuple[Picked, Picked, Floats]:
        """The arguments of `mix` that give these rows."""
        above = self._above[strip]
        needed = self._plane[above[0] : above[-1] + 2]
        rows = (np.roll(needed, -1, 1) - needed).take(self._left, axis=1, mode="clip")
        rows *= self._across
        rows += needed.take(self._left, axis=1, mode="clip")
        upper = above - above[0]
        lower = np.minimum(upper + 1, len(rows) - 1)
        return Picked(rows, upper), Picked(rows, lower), self._down[strip, None]


def mix(upper: Floats, lower: Floats, down: Floats) -> Floats:
    return upper + (lower - upper) * down


def _taps(pixels: int, window: range, samples: int, *, wraps: bool) -> tuple[Floats, Floats]:
    """For each pixel, the sample before it and the fraction of the way to the next."""
    centres = (np.arange(pixels) - window.start + 0.5) * samples / len(window) - 0.5
    if not wraps:
        centres = centres.clip(0, samples - 1)
    before = np.floor(centres)
    return before.astype(np.intp) % samples, (centres - before).astype(np.float32)
