"""Choose, for each spot, the frame whose moment it shows.

That is the reference frame, but for a moving thing that it burnt out or left black. Such a thing is
taken whole from a frame that exposes it better: out of its old place, and into its new one.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from tonewright.arrays import Pixels
from tonewright.brackets.frame import View
from tonewright.brackets.movement import Reading, moved_between
from tonewright.brackets.response import Calibration

# A thing is lost once this share of its patch is out of the leading frame's range.
_LOST_SHARE = 0.5
# One thing's patches in two frames differ in area by less than this ratio.
_AREA_RATIO = 2.0
_SMALLEST_THING = 60  # preview pixels
_BLACK_SHARE = 0.5  # of a reading's floor
_SAME_LIGHT = 1.4  # a ratio
_LEAST_LOSS = 0.1  # a share of what moved
_MARGIN, _SURROUNDINGS = (np.ones((side, side), np.uint8) for side in (7, 21))


def choose_leaders(
    reading: Callable[[int], Reading], views: Sequence[View], reference: int, strength: float
) -> tuple[Pixels, Reading]:
    """Each spot's frame, and what those frames show."""
    leaders, guide = np.full(views[0].covered.shape, reference, np.uint8), reading(reference)
    for step in (-1, 1):
        index = reference + step
        # Only a third frame can tell a thing from the background that it hides.
        while 0 <= index < len(views) and 0 <= index - 2 * step < len(views):
            frame, witness = reading(index), reading(index - 2 * step)
            theirs = (leaders == index - step) & views[index].covered
            taken = _better_in(frame, guide, witness, theirs, strength, shorter=step < 0)
            if not taken.any():
                break
            taken = cv2.dilate(taken.view(np.uint8), _MARGIN).view(bool) & views[index].covered
            leaders[taken] = index
            guide.take(frame, taken)
            index += step
    return leaders, guide


def other_shows_movers_better(
    views: Sequence[View], reference: int, calibration: Calibration, strength: float
) -> bool:
    """Of two frames. One that lost a background has lost it around what moved as well."""
    shorter, longer = (Reading.of(view, index, calibration) for index, view in enumerate(views))
    seen = views[0].covered & views[1].covered
    moved = moved_between(shorter, longer, strength) & seen
    around = cv2.dilate(moved.view(np.uint8), _SURROUNDINGS).view(bool) & seen & ~moved
    if min(moved.sum(), around.sum()) < _SMALLEST_THING:
        return False
    losses = [lost[moved].mean() - lost[around].mean() for lost in (shorter.dim, longer.burnt)]
    return bool(losses[reference] > max(losses[1 - reference], _LEAST_LOSS))


def _better_in(
    frame: Reading, guide: Reading, witness: Reading, within: Pixels, strength: float, shorter: bool
) -> Pixels:
    """The old and the new patch of each thing that the guide lost."""
    here, there, behind = guide.peak, frame.peak, witness.peak
    if shorter:
        lost, would_be_lost = here >= guide.ceiling, there >= guide.ceiling
    else:
        lost, would_be_lost = (each < _BLACK_SHARE * guide.floor for each in (here, there))
    within = within & (behind < witness.ceiling) & (behind > witness.floor)

    def is_background(peak: Pixels) -> Pixels:
        return within & (peak < _SAME_LIGHT * behind) & (behind < _SAME_LIGHT * peak)

    left = lost & ~would_be_lost & is_background(there)
    arrived = would_be_lost & ~lost & is_background(here)
    if min(left.sum(), arrived.sum()) < _LOST_SHARE * _SMALLEST_THING:
        return np.zeros_like(left)

    moved = moved_between(guide, frame, strength)
    count, patches, statistics, centres = cv2.connectedComponentsWithStats(moved.view(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    old, new = (np.bincount(patches[each & moved], minlength=count) for each in (left, arrived))
    whole = (areas >= _SMALLEST_THING) & (old + new > _LOST_SHARE * areas)
    # A thing that moved only a little has both of its places in one patch.
    taken = whole & (np.maximum(old, new) < _AREA_RATIO * np.minimum(old, new))
    for patch in np.flatnonzero(whole & ~taken & (old > new)):
        alike = (new < _AREA_RATIO * old[patch]) & (old[patch] < _AREA_RATIO * new)
        if (matches := np.flatnonzero(whole & ~taken & (new > old) & alike)).size:
            distances = np.linalg.norm(centres[matches] - centres[patch], axis=1)
            taken[[patch, matches[distances.argmin()]]] = True
    return taken.take(np.asarray(patches, np.int32))
