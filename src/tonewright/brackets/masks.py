"""Decide, on the previews, which frames may be mixed at each spot.

Each spot has one leading frame. The others count where they saw it and agree with the leader.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.fill import fill_in
from tonewright.brackets.frame import FADE_START, View, highest_channel, levels, middle
from tonewright.brackets.leaders import choose_leaders
from tonewright.brackets.movement import Reading, moved_between
from tonewright.brackets.patches import adjoining, closed, grown
from tonewright.brackets.response import Calibration

_DARK = 0.1  # a level
# Times the light that clips: surely past it, and so far past it that no tone curve is at fault.
_OVERRUN, _FAR_OVERRUN = 1.1, 1.3
# In preview pixels.
_MARGIN, _FEATHER = 3, 21
# How far a thing's parts may lie from those that were found, as a share of the long side.
_LIMB_REACH = 1 / 50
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

    def doubts(index: int, frame: Reading, guide: Reading) -> Pixels:
        missed = _missed(views[index], views[reference]) & (leaders != index)
        if not strength or (leaders == index).all():
            return missed
        return (missed | closed(moved_between(guide, frame, strength))) & (leaders != index)

    # Each frame is judged against the highlights or shadows that those before it revealed.
    doubted, overrun, guide = {}, {}, moment.copy()
    for index in range(reference, len(views)):
        frame = reading(index)
        doubted[index] = doubts(index, frame, guide)
        other = index + 1 if index + 1 < len(views) else index - 1
        if strength and pinned and min(index, other) > reference:
            # A chosen reference may be too dark to tell what moved, but two longer frames can.
            unlike = closed(moved_between(frame, reading(other), strength))
            doubted[index] |= unlike & views[other].covered & moment.dim & (leaders != index)
        exposed = frame.peak < calibration.light_at(FADE_START) / calibration.exposures[index].max()
        if strength:
            # Whatever a frame shows where it must have clipped is not the leader's scene.
            overrun[index] = ~grown(guide.peak < _OVERRUN * frame.ceiling, 1) & (leaders < index)
            exposed &= ~overrun[index]
        guide.take(frame, exposed & (leaders <= index) & ~grown(doubted[index], _MARGIN))
    guide = moment.copy()
    for index in reversed(range(reference)):
        frame = reading(index)
        doubted[index] = doubts(index, frame, guide)
        if strength:
            things = doubted[index] & views[index].covered
            doubted[index] |= _limbs(things, moment, frame) & (leaders > index)
        other = abs(index - 1)
        if strength and other < reference and (doubted[index] & guide.clipped).any():
            # A thing's bright parts look like the clipped background, but not to a third frame,
            # unless that one has a thing of its own there.
            witness = reading(other)
            unlike = moved_between(frame, witness, strength) & views[other].covered
            unlike &= ~grown(moved_between(guide, witness, strength), _MARGIN)
            distance = cv2.distanceTransform((~doubted[index]).view(np.uint8), cv2.DIST_L2, 3)
            near = distance < max(leaders.shape) * _LIMB_REACH
            doubted[index] |= unlike & near & guide.clipped & (leaders != index)
        guide.take(frame, guide.clipped & ~grown(doubted[index], _MARGIN))
    hidden = guide.burnt & grown(doubted[0], _MARGIN)

    roles, unmet = [], np.full(leaders.shape, 255, np.uint8)
    for index in range(len(views)):
        leads = _softened(leaders == index, 2 * _MARGIN - 1)
        trusted = ~grown(doubted[index], _MARGIN)
        # Around a large patch trust returns slowly, to hide the change in noise and colour.
        slowly = cv2.LUT(_softened(trusted, _FEATHER), _CUBES)
        trust = np.maximum(_times(_softened(trusted, 2 * _MARGIN - 1), slowly), leads)
        if index in overrun:
            trust[overrun[index]] = 0
        stands_in = np.maximum(_softened(trusted, 3), leads)
        roles.append(cv2.merge([leads, trust, stands_in, _times(unmet, stands_in)]))
        unmet = _times(unmet, 255 - stands_in)
    return Masks(roles, fill_in(guide.radiance, moment.burnt, hidden, _MARGIN))


def _leaders_of_borders(views: Sequence[View], reference: int) -> Iterator[tuple[int, Pixels]]:
    """On the reference's blank border, the nearest frame that saw it, or else that is not blank."""
    # A lead is softened, and must not reach the blank even so.
    wanted = grown(views[reference].blank, _MARGIN)
    nearest = sorted(range(len(views)), key=lambda index: abs(index - reference - 0.25))
    for must_see, index in product((True, False), nearest):
        if not wanted.any():
            return
        view = views[index]
        shown = wanted & ~grown(view.blank, _MARGIN) & (view.covered | (not must_see))
        if shown.any():
            yield index, shown
            wanted &= ~shown


def _missed(view: View, reference: View) -> Pixels:
    """Past a frame's edge, its repeated border is worse than any reference that is not black."""
    if view.covered.all():
        return ~view.covered
    is_lit = levels(highest_channel(reference.codes)) > _DARK
    return view.blank | (~view.covered & (is_lit | reference.blank))


def _limbs(things: Pixels, leader: Reading, shorter: Reading) -> Pixels:
    """Parts of things that are too thin or pale to stand out, but on the wrong side of clipping."""
    if not things.any():
        return things
    here, there = (middle(cv2.split(each.radiance)) for each in (leader, shorter))
    darker = (here < leader.ceiling) & ~grown(there < _FAR_OVERRUN * leader.ceiling, 1)
    lighter = (_FAR_OVERRUN * shorter.peak < leader.ceiling) & ~grown(here < leader.ceiling, 1)
    parts = closed(darker | lighter)
    return parts & adjoining(closed(parts | things), things)


def _times(first: Pixels, second: Pixels) -> Pixels:
    return cv2.multiply(first, second, scale=1 / 255)


def _softened(mask: Pixels, side: int) -> Pixels:
    return cv2.blur(mask * np.uint8(255), (side, side))
