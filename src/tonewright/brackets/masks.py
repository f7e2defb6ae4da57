"""Decide, on the previews, which frames may be mixed at each spot.

Each spot has one leading frame. The others count where they saw it and agree with the leader.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.doubts import MARGIN, Judge
from tonewright.brackets.fill import fill_in
from tonewright.brackets.frame import View
from tonewright.brackets.leaders import choose_leaders
from tonewright.brackets.movement import Reading
from tonewright.brackets.patches import grown
from tonewright.brackets.response import Calibration

_FEATHER = 21  # preview pixels
_CUBES = (255 * np.linspace(0, 1, 256) ** 3).round().astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Masks:
    roles: list[Pixels]
    """For each frame, four planes from 0 to 255: where it leads; where it is trusted; where it may
    stand in for a longer frame that clipped; and where no shorter frame can stand in for it."""
    fill: Floats
    """A guess at the highlights that no frame shows, from those around them, with its alpha."""


def find_masks(
    views: Sequence[View], reference: int, calibration: Calibration, strength: float, pinned: bool
) -> Masks:
    """At a `strength` of 0 nothing counts as movement. If `pinned`, the reference always leads."""

    def reading(index: int) -> Reading:
        return Reading.of(views[index], index, calibration)

    if strength and not pinned:
        leaders, moment = choose_leaders(reading, views, reference, strength)
    else:
        leaders, moment = np.full(views[0].covered.shape, reference), reading(reference)

    for index, where in _leaders_of_borders(views, reference):
        leaders[where] = index
        moment.take(reading(index), where)

    judge = Judge(views, reference, calibration, strength, leaders, moment)
    doubted, overrun = judge.longer_frames(pinned=pinned)
    in_shorter, highlights = judge.shorter_frames()
    doubted |= in_shorter
    hidden = highlights.burnt & grown(doubted[0], MARGIN)
    return Masks(
        _roles(leaders, doubted, overrun),
        fill_in(highlights.radiance, moment.burnt, hidden, MARGIN),
    )


def _roles(leaders: Pixels, doubted: dict[int, Pixels], overrun: dict[int, Pixels]) -> list[Pixels]:
    roles, unmet = [], np.full(leaders.shape, 255, np.uint8)
    for index in range(len(doubted)):
        leads = _softened(leaders == index, 2 * MARGIN - 1)
        trusted = ~grown(doubted[index], MARGIN)
        # Around a large patch trust returns slowly, to hide the change in noise and colour.
        slowly = cv2.LUT(_softened(trusted, _FEATHER), _CUBES)
        trust = np.maximum(_times(_softened(trusted, 2 * MARGIN - 1), slowly), leads)
        if index in overrun:
            trust[overrun[index]] = 0
        stands_in = np.maximum(_softened(trusted, 3), leads)
        roles.append(cv2.merge([leads, trust, stands_in, _times(unmet, stands_in)]))
        unmet = _times(unmet, 255 - stands_in)
    return roles


def _leaders_of_borders(views: Sequence[View], reference: int) -> Iterator[tuple[int, Pixels]]:
    """On the reference's blank border, the nearest frame that saw it, or else that is not blank."""
    # A lead is softened, and must not reach the blank even so.
    wanted = grown(views[reference].blank, MARGIN)
    nearest = sorted(range(len(views)), key=lambda index: abs(index - reference - 0.25))
    for must_see, index in product((True, False), nearest):
        if not wanted.any():
            return
        view = views[index]
        shown = wanted & ~grown(view.blank, MARGIN) & (view.covered | (not must_see))
        if shown.any():
            yield index, shown
            wanted &= ~shown


def _times(first: Pixels, second: Pixels) -> Pixels:
    return cv2.multiply(first, second, scale=1 / 255)


def _softened(mask: Pixels, side: int) -> Pixels:
    return cv2.blur(mask * np.uint8(255), (side, side))
