"""Fit the smooth, rising tone curve that takes one set of pictures to another's tones."""

import numpy as np
from scipy.optimize import least_squares

from tonewright.arrays import Floats
from tonewright.looks.traits import typical

LUMAS = np.linspace(0, 1, 65)
# The unknowns are the logarithms of the slope at these lumas.
_KNOTS = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1])
# Flatter would lose the picture, and steeper would show noise and halos. Only a steep start can
# lift the blacks, since the curve begins at 0.
_FLATTEST = 0.25
_STEEPEST = np.array([5, 3.5, 2.5, 2, 2, 2, 2, 2, 2, 2])
# No tone is pushed past this luma, 243 levels, so a bright look cannot burn out a sky.
_HIGHLIGHT = 61
# Penalties on the log slope's changes and on its size, beside errors in standard deviations.
_SMOOTHNESS = 1.5
_RESTRAINT = 1.0
_LEAST_ERROR = 2 / 255


def fit_tone_curve(tones: Floats, wanted: Floats) -> tuple[float, ...]:
    """The curve at `LUMAS`. Both arguments hold one row of luma quantiles for each picture.

    Where the wanted pictures disagree, or are few, the curve stays closer to no change.
    """
    target = typical(wanted)
    error = np.hypot(wanted.std(axis=0) / np.sqrt(len(wanted)), _LEAST_ERROR)

    def residuals(log_slopes: Floats) -> Floats:
        reached = typical(np.interp(tones, LUMAS, _curve(log_slopes)))
        return np.concatenate([
            (reached - target) / error, _SMOOTHNESS * np.diff(log_slopes), _RESTRAINT * log_slopes
        ])  # fmt: skip

    start = np.full(len(_KNOTS), -0.05)
    fitted = least_squares(residuals, start, bounds=(np.log(_FLATTEST), np.log(_STEEPEST)))
    return tuple(_curve(fitted.x).round(5).tolist())


def _curve(log_slopes: Floats) -> Floats:
    rises = np.exp(np.interp((LUMAS[:-1] + LUMAS[1:]) / 2, _KNOTS, log_slopes)) * LUMAS[1]
    curve = np.concatenate([[0], rises.cumsum()])
    curve *= min(LUMAS[_HIGHLIGHT] / curve[_HIGHLIGHT], 1)
    curve[_HIGHLIGHT:] = np.minimum(curve, LUMAS)[_HIGHLIGHT:]
    return curve
