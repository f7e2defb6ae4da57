"""How far apart the frames are, where EXIF does not say.

Any power of the light fits the pixels equally well, with the steps scaled to match (Grossberg and
Nayar 2003). What settles it is how cameras and photographers behave.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tonewright.arrays import Floats
from tonewright.brackets.frame import smooth_step
from tonewright.brackets.tones import Tones
from tonewright.io.colorspace import transfer


def _with_contrast(amount: float) -> Callable[[Floats], Floats]:
    """Undoes sRGB under an editor's contrast curve, which keeps black, white and the middle."""
    plain = np.linspace(0, 1, 1025)
    steeper = plain + amount * (smooth_step(plain, 0, 1) - plain)
    return lambda level: transfer.srgb(np.interp(level, steeper, plain))


_STANDARD_CURVES = (
    transfer.srgb,
    transfer.power(2.2),
    transfer.rec709,
    *map(_with_contrast, np.linspace(0.05, 1, 20)),
)
# Under the right curve, a pair's matches agree on their step to within this share of it. Cameras'
# own curves miss every standard one by over twice as much.
_STANDARD_MISFIT = 0.02
# Over a narrow range of levels, any curve fits.
_LEAST_RANGE = 0.5

# The stops by which a bracket is stepped, and how much of the time.
_DIAL_STEPS = {1: 0.75, 1 / 2: 0.1, 1 / 3: 0.15}
# How far a camera's midtone contrast strays from sRGB's, as a share.
_CONTRAST_ERROR = 0.05
# The weight of a spacing that is on no dial, beside those.
_OFF_DIAL = 0.04


def steps_under_a_standard_curve(tones: Sequence[Tones], white: float) -> Floats | None:
    """The log ratio of each pair of exposures, or None unless a well-known curve fits them all."""
    if np.ptp(np.concatenate([[pair.darker, pair.brighter] for pair in tones], 1)) < _LEAST_RANGE:
        return None
    fits = []
    for curve in _STANDARD_CURVES:
        steps, misses = np.zeros((2, len(tones)))
        for index, pair in enumerate(tones):
            each = pair.steps(curve, white)
            steps[index] = pair.mean(each)
            misses[index] = pair.mean(np.abs(each - steps[index]))
        fits.append((misses.sum() / max(steps.sum(), 1e-9), steps))
    misfit, steps = min(fits, key=lambda fit: fit[0])
    return steps if misfit < _STANDARD_MISFIT else None


def nearest_camera_steps(steps: Floats) -> Floats:
    """A mean over the spacings that a camera offers, so that a doubtful one is hardly moved."""
    stops = float(np.median(steps) / np.log(2))
    if stops < min(_DIAL_STEPS) / 2:
        return steps
    powers, chances = [1.0], [_OFF_DIAL]
    for unit, share in _DIAL_STEPS.items():
        for count in (max(stops // unit, 1), max(stops // unit, 1) + 1):
            powers.append(power := count * unit / stops)
            chances.append(share * unit * np.exp(-0.5 * (np.log(power) / _CONTRAST_ERROR) ** 2))
    return steps * np.average(powers, weights=chances)
