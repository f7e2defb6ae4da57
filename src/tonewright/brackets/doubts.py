"""Where a frame is doubted: it missed the spot, or shows something that the leader does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Pixels
from tonewright.brackets.frame import FADE_START, View, highest_channel, levels, middle
from tonewright.brackets.movement import Reading, moved_between
from tonewright.brackets.patches import adjoining, closed, grown
from tonewright.brackets.response import Calibration

_DARK = 0.1  # a level
# Times the light that clips: surely past it, and so far past it that no tone curve is at fault.
_OVERRUN, _FAR_OVERRUN = 1.1, 1.3
MARGIN = 3  # preview pixels
# How far a thing's parts may lie from those that were found, as a share of the long side.
_LIMB_REACH = 1 / 50


@dataclass(frozen=True, eq=False)
class Judge:
    """Judges each frame against the highlights or shadows that those before it revealed."""

    views: Sequence[View]
    reference: int
    calibration: Calibration
    strength: float
    leaders: Pixels
    moment: Reading
    """What the leaders show."""

    def longer_frames(self, *, pinned: bool) -> tuple[dict[int, Pixels], dict[int, Pixels]]:
        """From the reference up: the doubts, and where a frame should have clipped but did not."""
        views, leaders, strength = self.views, self.leaders, self.strength
        doubted, overrun, guide = {}, {}, self.moment.copy()
        ceilings = self.calibration.light_at(FADE_START) / self.calibration.exposures.max(axis=1)
        for index in range(self.reference, len(views)):
            frame = self._reading(index)
            doubted[index] = self._doubts(index, frame, guide)
            other = index + 1 if index + 1 < len(views) else index - 1
            if strength and pinned and min(index, other) > self.reference:
                # A chosen reference may be too dark to tell what moved, but two longer frames can.
                unlike = closed(moved_between(frame, self._reading(other), strength))
                unlike &= views[other].covered & self.moment.dim
                doubted[index] |= unlike & (leaders != index)
            exposed = frame.peak < ceilings[index]
            if strength:
                overrun[index] = ~grown(guide.peak < _OVERRUN * frame.ceiling, 1) & (
                    leaders < index
                )
                exposed &= ~overrun[index]
            guide.take(frame, exposed & (leaders <= index) & ~grown(doubted[index], MARGIN))
        return doubted, overrun

    def shorter_frames(self) -> tuple[dict[int, Pixels], Reading]:
        """Below the reference: the doubts, and the moment with the highlights that they reveal."""
        doubted, guide = {}, self.moment.copy()
        for index in reversed(range(self.reference)):
            frame = self._reading(index)
            doubts = doubted[index] = self._doubts(index, frame, guide)
            if self.strength:
                things = doubts & self.views[index].covered
                doubts |= _limbs(things, self.moment, frame) & (self.leaders > index)
                doubts |= self._bright_parts(doubts, index, frame, guide)
            guide.take(frame, guide.clipped & ~grown(doubts, MARGIN))
        return doubted, guide

    def _reading(self, index: int) -> Reading:
        return Reading.of(self.views[index], index, self.calibration)

    def _doubts(self, index: int, frame: Reading, guide: Reading) -> Pixels:
        follows = self.leaders != index
        missed = _missed(self.views[index], self.views[self.reference]) & follows
        if not (self.strength and follows.any()):
            return missed
        return missed | (closed(moved_between(guide, frame, self.strength)) & follows)

    def _bright_parts(self, things: Pixels, index: int, frame: Reading, guide: Reading) -> Pixels:
        """They look like the clipped background, but not to a third frame with no thing there."""
        other = abs(index - 1)
        if other >= self.reference or not (things & guide.clipped).any():
            return np.zeros_like(things)
        witness = self._reading(other)
        unlike = moved_between(frame, witness, self.strength) & self.views[other].covered
        unlike &= ~grown(moved_between(guide, witness, self.strength), MARGIN)
        distance = cv2.distanceTransform((~things).view(np.uint8), cv2.DIST_L2, 3)
        near = distance < max(things.shape) * _LIMB_REACH
        return unlike & near & guide.clipped & (self.leaders != index)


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
