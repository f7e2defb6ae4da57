"""Fit the smooth, rising tone curve that takes one set of pictures to another's tones."""

import numpy as np

from tonewright.arrays import Floats
from tonewright.jobs.learn.solver import least_squares
from tonewright.jobs.learn.traits import beyond_chance, typical

LUMAS = np.linspace(0, 1, 65)
# The unknowns are the logarithms of the slope at these lumas.
_KNOTS = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1])
# Flatter would lose the picture, and steeper would show noise and halos.
_SLOPES = (0.25, 2.0)
# A set is faded if even its darkest photographs hold nothing near black.
_DARKEST_SHARE = 0.1
_NEAR_BLACK = 12 / 255
_MOST_FADED = 0.4
# No tone is pushed past this luma, 243 levels, so a bright look cannot burn out a sky.
_HIGHLIGHT = 61
# Penalties on the log slope's changes and on its size, beside errors in standard deviations.
_SMOOTHNESS = 1.5
_RESTRAINT = 1.0
_LEAST_ERROR = 2 / 255
# In standard errors.
_CHANCE = 1.5


def fit_tone_curve(tones: Floats, wanted: Floats) -> tuple[float, ...]:
    """The curve at `LUMAS`. Both arguments hold one row of luma quantiles for each picture.

    Where the wanted pictures disagree, or are few, the curve stays closer to no change.
    """
    error = np.hypot(wanted.std(axis=0) / np.sqrt(len(wanted)), _LEAST_ERROR)

    present = typical(tones)
    target = present + beyond_chance(typical(wanted) - present, _CHANCE * error)
    floor = np.quantile(wanted[:, 0], _DARKEST_SHARE)
    black = float(np.clip(floor - _NEAR_BLACK, 0, _MOST_FADED))

    def residuals(log_slopes: Floats) -> Floats:
        reached = typical(np.interp(tones, LUMAS, _curve(black, log_slopes)))
        return np.concatenate([
            (reached - target) / error, _SMOOTHNESS * np.diff(log_slopes), _RESTRAINT * log_slopes
        ])  # fmt: skip

    # A faded look shows the darkest tones, and must not raise their noise with them.
    steepest = np.where((_KNOTS < 0.1) & (black > 0), 1 - black, _SLOPES[1])
    start = np.minimum(np.log(steepest), 0) - 0.05
    fitted = least_squares(residuals, start, np.log(_SLOPES[0]), np.log(steepest))
    return tuple(_curve(black, fitted).round(5).tolist())


def _curve(black: float, log_slopes: Floats) -> Floats:
    rises = np.exp(np.interp((LUMAS[:-1] + LUMAS[1:]) / 2, _KNOTS, log_slopes)) * LUMAS[1]
    curve = np.concatenate([[0], rises.cumsum()])
    curve = black + curve * min((LUMAS[_HIGHLIGHT] - black) / curve[_HIGHLIGHT], 1)
    curve[_HIGHLIGHT:] = np.minimum(curve, LUMAS)[_HIGHLIGHT:]
    return curve
