"""Decide, on the previews, which frames may be mixed at each pixel.

Each pixel has one leading frame. Another frame is rejected where it did not see the pixel, or shows
a thing that the leader does not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.brackets.frame import FADE_START, View, highest_channel, levels, middle
from tonewright.brackets.movement import FrameLight, choose_leaders, moved_between
from tonewright.brackets.response import Calibration

_MARGIN, _FEATHER = 3, 21  # preview pixels
# A table that cubes a share of 255.
_CUBES = (255 * np.linspace(0, 1, 256) ** 3).round().astype(np.uint8)
_DARK = 0.1  # a level
# Times the light that clips: surely past it, and so far past it that no tone curve is at fault.
_PAST_CLIPPING, _FAR_PAST_CLIPPING = 1.1, 1.3
# Two frames can be compared if one's ceiling is this many times the other's floor.
_LEAST_SHARED_RANGE = 2
# Shares of the long side: the widest gap in a thing, and the reach of parts that were not found.
_WIDEST_GAP, _LIMB_REACH = 1 / 80, 1 / 50
# A pixel with this share of known neighbours is filled from them alone.
_ENOUGH_WEIGHT = 0.15


@dataclass(frozen=True, eq=False)
class Masks:
    roles: list[Array]
    """For each frame, four planes from 0 to 255: where it leads; where it is trusted; where it may
    stand in for a longer frame that clipped; and where no shorter frame can stand in for it."""
    fill: Array
    """A guess at the highlights that no frame shows, from those around them, with its alpha."""


def find_masks(
    views: Sequence[View], reference: int, calibration: Calibration, strength: float, pinned: bool
) -> Masks:
    """The masks for blending. At a `strength` of 0 nothing counts as movement.

    If `pinned`, the user chose the reference: it leads wherever it saw the scene, however dark.
    """
    comparison = _Comparison(views, reference, calibration, strength, pinned)
    rejected, should_clip = comparison.reject_in_longer_frames()
    in_shorter, highlights = comparison.reject_in_shorter_frames()
    rejected |= in_shorter
    hidden = highlights.burnt_out & _dilated(rejected[0], _MARGIN)
    fill = _fill_in(highlights.radiance, comparison.leading.burnt_out, hidden)
    return Masks(_roles(comparison.leaders, rejected, should_clip), fill)


class _Comparison:
    """Compares each frame with a guide: the leaders, improved by the frames accepted so far."""

    def __init__(
        self,
        views: Sequence[View],
        reference: int,
        calibration: Calibration,
        strength: float,
        pinned: bool,
    ) -> None:
        self.views, self.reference = views, reference
        self.calibration, self.strength, self.pinned = calibration, strength, pinned
        # `leaders` holds each pixel's leading frame, and `leading` what those frames show.
        if strength and not pinned:
            self.leaders, self.leading = choose_leaders(self._light, views, reference, strength)
        else:
            self.leaders = np.full(views[0].covered.shape, reference, np.uint8)
            self.leading = self._light(reference)
        for index, where in _leaders_of_borders(views, reference):
            self.leaders[where] = index
            self.leading.take(self._light(index), where)

    def reject_in_longer_frames(self) -> tuple[dict[int, Array], dict[int, Array]]:
        """From the reference up: where each frame is rejected, and where it should have clipped."""
        views, leaders, strength = self.views, self.leaders, self.strength
        rejected, should_clip, guide = {}, {}, self.leading.copy()
        ceilings = self.calibration.light_at(FADE_START) / self.calibration.exposures.max(axis=1)
        for index in range(self.reference, len(views)):
            frame = self._light(index)
            rejected[index] = self._unlike_the_guide(index, frame, guide)
            other = index + 1 if index + 1 < len(views) else index - 1
            if strength and self.pinned and min(index, other) > self.reference:
                # A chosen reference may be too dark to tell what moved, but two longer frames can.
                unlike = _closed(moved_between(frame, self._light(other), strength))
                unlike &= views[other].covered & self.leading.dim
                rejected[index] |= unlike & (leaders != index)
            exposed = frame.peak < ceilings[index]
            if strength:
                in_range = _dilated(guide.peak < _PAST_CLIPPING * frame.ceiling, 1)
                should_clip[index] = ~in_range & (leaders < index)
                exposed &= ~should_clip[index]
            guide.take(frame, exposed & (leaders <= index) & ~_dilated(rejected[index], _MARGIN))
        return rejected, should_clip

    def reject_in_shorter_frames(self) -> tuple[dict[int, Array], FrameLight]:
        """Below the reference: where each frame is rejected, and the guide with the highlights."""
        rejected, guide = {}, self.leading.copy()
        for index in reversed(range(self.reference)):
            frame = self._light(index)
            mask = rejected[index] = self._unlike_the_guide(index, frame, guide)
            if self.strength:
                things = mask & self.views[index].covered
                mask |= _thin_parts(things, self.leading, frame) & (self.leaders > index)
                mask |= self._bright_parts(mask, index, frame, guide)
                # A frame too dark to be checked would show its noise where the last was rejected.
                unchecked = guide.ceiling < _LEAST_SHARED_RANGE * frame.floor
                mask |= rejected.get(index + 1, False) & unchecked & (self.leaders > index)
            guide.take(frame, guide.clipped & ~_dilated(mask, _MARGIN))
        return rejected, guide

    def _light(self, index: int) -> FrameLight:
        return FrameLight.of(self.views[index], index, self.calibration)

    def _unlike_the_guide(self, index: int, frame: FrameLight, guide: FrameLight) -> Array:
        """Where a frame that does not lead saw nothing, or shows something that moved."""
        follows = self.leaders != index
        missed = _not_seen(self.views[index], self.views[self.reference]) & follows
        if not (self.strength and follows.any()):
            return missed
        return missed | (_closed(moved_between(guide, frame, self.strength)) & follows)

    def _bright_parts(
        self, things: Array, index: int, frame: FrameLight, guide: FrameLight
    ) -> Array:
        """The parts of `things` that pass for the clipped background, but not to a third frame."""
        other = abs(index - 1)
        if other >= self.reference or not (things & guide.clipped).any():
            return np.zeros_like(things)
        third = self._light(other)
        unlike = moved_between(frame, third, self.strength) & self.views[other].covered
        unlike &= ~_dilated(moved_between(guide, third, self.strength), _MARGIN)
        distance = cv2.distanceTransform((~things).view(np.uint8), cv2.DIST_L2, 3)
        near = distance < max(things.shape) * _LIMB_REACH
        return unlike & near & guide.clipped & (self.leaders != index)


def _not_seen(view: View, reference: View) -> Array:
    """Where a frame has no picture. Its repeated edge serves only where the reference is black."""
    if view.covered.all():
        return ~view.covered
    is_lit = levels(highest_channel(reference.codes)) > _DARK
    return view.blank | (~view.covered & (is_lit | reference.blank))


def _thin_parts(things: Array, leader: FrameLight, shorter: FrameLight) -> Array:
    """The parts of `things` that are too thin or pale to be found, but clip in one frame only."""
    if not things.any():
        return things
    here, there = (middle(cv2.split(each.radiance)) for each in (leader, shorter))
    darker = (here < leader.ceiling) & ~_dilated(there < _FAR_PAST_CLIPPING * leader.ceiling, 1)
    lighter = (_FAR_PAST_CLIPPING * shorter.peak < leader.ceiling) & ~_dilated(
        here < leader.ceiling, 1
    )
    parts = _closed(darker | lighter)
    return parts & _patches_touching(_closed(parts | things), things)


def _roles(
    leaders: Array, rejected: dict[int, Array], should_clip: dict[int, Array]
) -> list[Array]:
    """Soften the masks into the four planes of `Masks.roles`."""
    roles, unmet = [], np.full(leaders.shape, 255, np.uint8)
    for index in range(len(rejected)):
        leads = _feathered(leaders == index, 2 * _MARGIN - 1)
        trusted = ~_dilated(rejected[index], _MARGIN)
        # Around a large patch trust returns slowly, to hide the change in noise and colour.
        slowly = cv2.LUT(_feathered(trusted, _FEATHER), _CUBES)
        trust = np.maximum(_times(_feathered(trusted, 2 * _MARGIN - 1), slowly), leads)
        if index in should_clip:
            trust[should_clip[index]] = 0
        stands_in = np.maximum(_feathered(trusted, 3), leads)
        roles.append(cv2.merge([leads, trust, stands_in, _times(unmet, stands_in)]))
        unmet = _times(unmet, 255 - stands_in)
    return roles


def _leaders_of_borders(views: Sequence[View], reference: int) -> Iterator[tuple[int, Array]]:
    """The frames that lead on the reference's blank border, nearest first, each with its mask."""
    # A lead is softened, and must not reach the blank even so.
    wanted = _dilated(views[reference].blank, _MARGIN)
    nearest = sorted(range(len(views)), key=lambda index: abs(index - reference - 0.25))
    for must_see, index in product((True, False), nearest):
        if not wanted.any():
            return
        view = views[index]
        shown = wanted & ~_dilated(view.blank, _MARGIN) & (view.covered | (not must_see))
        if shown.any():
            yield index, shown
            wanted &= ~shown


def _fill_in(radiance: Array, burnt: Array, hidden: Array) -> Array:
    """Guess the `hidden` parts of each burnt-out highlight from its other parts, as RGBA."""
    # A highlight's rim is darker than the rest, and a thin streak is more likely a sunlit thing.
    inner = ~_dilated(~burnt, 1)
    known = inner & ~hidden
    wanted = hidden & _patches_touching(_dilated(inner, 1), known)
    if not wanted.any():
        return np.zeros((1, 1, 4), np.float32)
    logs = np.zeros((*known.shape, 4), np.float32)
    logs[known, :3], logs[known, 3] = np.log(np.maximum(radiance[known], 1e-9)), 1
    fill = np.zeros_like(logs)
    wanted = _dilated(wanted, _MARGIN)
    spread = _push_pull(logs)[wanted]
    fill[wanted, :3], fill[wanted, 3] = np.exp(spread[:, :3] / spread[:, 3:]), 1
    return fill


def _push_pull(weighted: Array) -> Array:
    """Fill gaps from ever coarser copies (push-pull). The last plane holds the weights."""
    height, width = weighted.shape[:2]
    if max(height, width) == 1:
        return weighted / weighted[..., 3:]
    boosted = weighted / np.maximum(weighted[..., 3:], _ENOUGH_WEIGHT)
    coarse = cv2.pyrUp(_push_pull(cv2.pyrDown(boosted)))[:height, :width]
    return boosted + (1 - boosted[..., 3:]) * coarse


def _patches_touching(mask: Array, seeds: Array) -> Array:
    """The patches of `mask` that touch `seeds`."""
    count, patches = cv2.connectedComponents(mask.view(np.uint8))
    touched = np.bincount(patches[mask & _dilated(seeds, 1)], minlength=count) > 0
    return touched.take(np.asarray(patches, np.int32))


def _disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _dilated(mask: Array, radius: int) -> Array:
    return cv2.dilate(mask.view(np.uint8), _disc(radius)).view(bool)


def _closed(mask: Array) -> Array:
    """The mask with the gaps inside a thing filled."""
    disc = _disc(round(max(mask.shape) * _WIDEST_GAP / 2))
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc).view(bool)


def _times(first: Array, second: Array) -> Array:
    return cv2.multiply(first, second, scale=1 / 255)


def _feathered(mask: Array, side: int) -> Array:
    return cv2.blur(mask * np.uint8(255), (side, side))
