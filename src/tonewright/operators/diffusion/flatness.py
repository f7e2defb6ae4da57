"""Keep what the model paints out of the places where the scene has no structure."""

import cv2
import numpy as np

from tonewright.arrays import Array

# A tie is the weight of smoothing between neighbours. In even light it reaches some 170 px.
_STIFFNESS = 3e4
# In natural-log units. Each step of this size between two pixels weakens their tie e times.
_LOOSENING_STEP = 0.007
_PASSES = 4
# No tie is over this many times the weakest of an even area around it, which allows for noise.
_MARGIN = 100.0


def flatten_where_even(change: Array, *lights: Array) -> Array:
    """Smooth `change` between neighbours that differ only by noise or by a smooth gradient.

    That takes halos and blotches out of a sky at every scale, and leaves edges and texture alone.
    Each light is in natural-log units, and an edge in any of them counts. It is the separable
    weighted least squares of Min et al. 2014.
    """
    across = np.min([_ties_along_rows(light) for light in lights], axis=0)
    down = np.min([_ties_along_rows(light.T) for light in lights], axis=0)
    most = _MARGIN * _in_even_areas(across, down.T)
    across, down = np.minimum(across, most[:, :-1]), np.minimum(down, most[:-1].T)
    for index in range(_PASSES):
        for ties in (across, down):
            # Ever weaker passes wipe out the streaks of the one before.
            change = _smooth_rows(change, ties / 4**index).T
    return change.astype(np.float32)


def _in_even_areas(across: Array, down: Array) -> Array:
    """For each pixel, the weakest tie of the most even 3x3 square that holds it.

    A thin line is even along its length but lies in no such square, so a flaw in it stays local.
    """
    squares = np.minimum(
        cv2.erode(np.pad(across, [(0, 0), (0, 1)], "edge"), np.ones((3, 2))),
        cv2.erode(np.pad(down, [(0, 1), (0, 0)], "edge"), np.ones((2, 3))),
    )
    return cv2.dilate(squares, np.ones((3, 3)))


def _ties_along_rows(light: Array) -> Array:
    """How strongly each pixel is smoothed with the next: fully where the light is even."""
    detail = np.abs(light - cv2.GaussianBlur(light, (0, 0), 1.5))
    step = np.minimum(np.abs(np.diff(light)), 2 * np.maximum(detail[:, 1:], detail[:, :-1]))
    return _STIFFNESS * np.exp(np.maximum(-step.astype(np.float64) / _LOOSENING_STEP, -30))


def _smooth_rows(plane: Array, ties: Array) -> Array:
    """Minimise the squared departure from `plane` plus each tie times its squared step."""
    # The Thomas algorithm, on all rows at once.
    values, links = plane.T.astype(np.float64, order="C"), np.ascontiguousarray(ties.T)
    pivots = np.ones_like(values)
    pivots[1:] += links
    pivots[:-1] += links
    shares = np.empty_like(links)
    for index, link in enumerate(links):
        share = np.divide(link, pivots[index], out=shares[index])
        pivots[index + 1] -= share * link
        values[index + 1] += share * values[index]
    values /= pivots
    for index in reversed(range(len(links))):
        values[index] += shares[index] * values[index + 1]
    return values.T
