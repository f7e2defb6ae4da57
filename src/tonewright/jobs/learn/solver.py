"""Nonlinear least squares for a few bounded unknowns."""

from collections.abc import Callable

import numpy as np

from tonewright.arrays import Floats

_MOST_STEPS = 200
# In the unknowns' own units, which are taken to be near 1.
_DIFFERENCE = 1e-7
_SETTLED = 1e-6


def least_squares(
    residuals: Callable[[Floats], Floats], start: Floats, low: float, high: Floats | float
) -> Floats:
    """Levenberg-Marquardt from `start`, with each unknown held between `low` and `high`."""
    point, errors, damping = start, residuals(start), 1.0
    nudges = _DIFFERENCE * np.eye(len(start))
    for _ in range(_MOST_STEPS):
        slopes = np.array([residuals(point + nudge) - errors for nudge in nudges]) / _DIFFERENCE
        gradient = slopes @ errors
        # An unknown that presses on its bound sits out this step, so that the rest make up for it.
        slopes[((point <= low) & (gradient > 0)) | ((point >= high) & (gradient < 0))] = 0
        while True:
            curvature = slopes @ slopes.T + damping * np.eye(len(start))
            trial = np.clip(point - np.linalg.solve(curvature, slopes @ errors), low, high)
            if not np.abs(trial - point).max() > _SETTLED:
                return point
            trial_errors = residuals(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= 4
        point, errors, damping = trial, trial_errors, damping / 3
    return point
