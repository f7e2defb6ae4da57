"""Find how the camera was tilted, from the straight lines in its picture.

Lines that are vertical in the world meet in one point, so their lean is a linear function of where
they cross the picture's middle row. That function is fitted, and is trusted only if the lines agree
on it closely. A picture with no verticals may still have a horizon to level.

Places and lengths are in picture diagonals, from the centre, with y pointing down.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array

SIDE = 800
"""The long side, in pixels, that the constants here are made for."""
_SMALLEST_SIDE = 32
_DARKEST = 0.05  # of the median, which keeps the shadows' noise out of the logarithm
_EDGE_SIGMA = 0.9  # pixels
# Gradients of the logarithm, per pixel.
_FAINT_EDGE, _CLEAR_EDGE = 0.002, 0.03
_MOST_EDGE_LEAN = 0.8
_SHORTEST_LINE = 0.02
_MOST_WAVINESS = 0.2  # pixels
_MOST_SPLITS = 6
# A line's lean is uncertain by this angle, and by this many times its waviness over its length.
_LEAN_ERROR, _WAVINESS_ERROR = math.radians(0.15), 4
_MOST_ROLL, _MOST_CONVERGENCE = math.tan(math.radians(16)), 1.05
_PROPOSING_LINES, _REFITS = 40, 8
_AGREEING, _ROUGHLY_AGREEING = math.radians(1), math.radians(6)
# Of the lines that are roughly upright, this share must agree, or the second amid clutter.
_LEAST_SHARE, _LEAST_SHARE_IN_CLUTTER = 0.5, 0.75
# In clutter such as a forest, the agreeing lines hold less than this share of the clear edges.
_CLUTTER = 0.09
# The lean that is expected this far to either side must be known to within this angle.
_SIDES, _MOST_UNCERTAINTY = 0.35, math.radians(0.4)
# A horizon stays this near one straight line, over this share of the width.
_HORIZON_TOLERANCE, _HORIZON_COVER = 0.0008, 0.6
_SHORTEST_RIVAL, _MOST_RIVALS = 0.07, 0.15


class Tilt(NamedTuple):
    roll: float
    """The clockwise turn, in radians, that levels the picture."""
    convergence: float
    """One over the height above the centre at which verticals meet, once the picture is level."""


class _Lines(NamedTuple):
    """Straight edges that are roughly upright. Each is x = `place` + `lean` y."""

    place: Array
    lean: Array
    middle: Array
    """The y of each one's middle."""
    length: Array
    error: Array
    """How uncertain each lean is."""
    edge_length: float
    """Of all the clear, roughly upright edges, straight or not."""


def find_tilt(luminance: Array) -> Tilt | None:
    """The camera's tilt, or None if the picture has too few lines to tell."""
    lit = luminance[luminance > 0]
    if min(luminance.shape) < _SMALLEST_SIDE or lit.size == 0:
        return None
    floor = _DARKEST * float(np.median(lit))
    logs = np.log1p(np.maximum(luminance, 0, dtype=np.float64) / floor).astype(np.float32)
    cv2.GaussianBlur(logs, (0, 0), _EDGE_SIGMA, dst=logs)
    width = logs.shape[1] / math.hypot(*logs.shape)
    return _from_verticals(_lines(logs)) or _from_horizon(_lines(logs.T), width)


def _lines(logs: Array) -> _Lines:
    """Find the upright lines: follow each edge down, and halve it until it is straight."""
    across, down = (np.abs(cv2.Sobel(logs, -1, *order, scale=1 / 8)) for order in ((1, 0), (0, 1)))
    left, own, right = across[:, :-2], across[:, 1:-1], across[:, 2:]
    is_edge = (own > left) & (own >= right) & (own > _FAINT_EDGE)
    is_edge &= down[:, 1:-1] < _MOST_EDGE_LEAN * own
    rows, columns = np.nonzero(is_edge)
    left, own, right = (each[is_edge].astype(np.float64) for each in (left, own, right))
    # The peak of a parabola places the edge between pixels.
    peaks = columns + 1 + (left - right) / (left - 2 * own + right) / 2
    diagonal = math.hypot(*logs.shape)
    x = (peaks + (1 - logs.shape[1]) / 2) / diagonal
    y = (rows + (1 - logs.shape[0]) / 2) / diagonal
    labels: Array = cv2.connectedComponents(is_edge.astype(np.uint8))[1][is_edge]
    found = []
    for _ in range(_MOST_SPLITS):
        is_long = np.bincount(labels)[labels] >= max(_SHORTEST_LINE * diagonal, 8)
        x, y, labels = x[is_long], y[is_long], np.unique(labels[is_long], return_inverse=True)[1]
        place, lean, middle, length, waviness = _fit_lines(x, y, labels)
        error = np.hypot(_LEAN_ERROR, _WAVINESS_ERROR * waviness / length)
        is_straight = waviness * diagonal < _MOST_WAVINESS
        found.append(np.stack([place, lean, middle, length, error])[:, is_straight])
        x, y, labels = (each[~is_straight[labels]] for each in (x, y, labels))
        labels = 2 * labels + (y > middle[labels])
    place, lean, middle, length, error = np.hstack(found)
    return _Lines(place, lean, middle, length, error, float((own > _CLEAR_EDGE).sum()) / diagonal)


def _fit_lines(x: Array, y: Array, labels: Array) -> tuple[Array, ...]:
    """For the points of each label: a line's place, lean, middle, length and waviness."""

    def mean(values: Array) -> Array:
        return np.bincount(labels, values) / np.bincount(labels)

    centre, middle = mean(x), mean(y)
    x, y = x - centre[labels], y - middle[labels]
    spread = mean(y * y) + 1e-12
    lean = mean(x * y) / spread
    waviness = np.sqrt(mean((x - lean[labels] * y) ** 2))
    return centre - lean * middle, lean, middle, np.sqrt(12 * spread), waviness


def _from_verticals(lines: _Lines) -> Tilt | None:
    """Fit the lines' lean to their place, robustly. None unless enough of them agree."""
    place, lean, error = lines.place, lines.lean, lines.error
    terms, weight = np.stack([np.ones_like(place), place]), lines.length * _LEAN_ERROR / error

    def agreement(fits: Array, tolerance: Array | float) -> Array:
        return (1 + ((fits @ terms - lean) / tolerance) ** 2) ** -2

    # Each pair of the surest lines proposes a fit.
    surest = np.argsort(error)[:_PROPOSING_LINES]
    one, other = surest[np.array(np.triu_indices(len(surest), 1))]
    slopes = (lean[one] - lean[other]) / (place[one] - place[other] + 1e-12)
    fits = np.column_stack([lean[one] - slopes * place[one], slopes])
    fits = fits[(np.abs(fits) < (_MOST_ROLL, _MOST_CONVERGENCE)).all(axis=1)]
    if not len(fits):
        return None
    fit = fits[np.argmax(agreement(fits, 2 * error) @ weight)]
    for _ in range(_REFITS):
        weighted = terms * agreement(fit, 2 * error) / error**2
        covariance = np.linalg.inv(weighted @ terms.T + 1e-3 * np.eye(2))
        fit = covariance @ weighted @ lean

    agrees = agreement(fit, _AGREEING)
    is_cluttered = agrees @ lines.length < _CLUTTER * lines.edge_length
    rivals = weight[np.abs(fit @ terms - lean) < _ROUGHLY_AGREEING].sum()
    needed = rivals * (_LEAST_SHARE_IN_CLUTTER if is_cluttered else _LEAST_SHARE)
    uncertainty = max(math.sqrt((1, x) @ covariance @ (1, x)) for x in (-_SIDES, _SIDES))
    if agrees @ weight < needed or uncertainty > _MOST_UNCERTAINTY:
        return None
    roll = math.atan(fit[0])
    return Tilt(roll, float(fit[1]) * math.cos(roll))


def _from_horizon(lines: _Lines, width: float) -> Tilt | None:
    """Level a lone line across most of the picture. `lines` are those of its transpose."""
    y = lines.middle + np.outer((-0.5, 0.5), lines.length)
    x = lines.place + lines.lean * y
    for longest in np.argsort(-lines.length)[:_PROPOSING_LINES]:
        fit = np.array([lines.lean[longest], lines.place[longest]])
        for _ in range(_REFITS):
            is_on = (np.abs(np.polyval(fit, y) - x) < _HORIZON_TOLERANCE).all(axis=0)
            is_on[longest] = True
            weight = np.tile(np.sqrt(lines.length[is_on]), 2)
            fit = np.polyfit(y[:, is_on].ravel(), x[:, is_on].ravel(), 1, w=weight)
        if (cover := lines.length[is_on].sum()) > _HORIZON_COVER * width:
            # A kerb or a table's edge comes with other lines, which converge with it.
            is_rival = np.abs(lines.lean - fit[0]) > _AGREEING + 2 * lines.error
            is_rival &= lines.length > _SHORTEST_RIVAL
            is_alone = lines.length[is_rival].sum() < _MOST_RIVALS * cover
            return Tilt(-math.atan(fit[0]), 0.0) if is_alone and abs(fit[0]) < _MOST_ROLL else None
    return None
