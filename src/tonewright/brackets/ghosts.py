"""Decide, on the previews, which frames may be mixed where something moved.

Each spot has one leading frame, normally the reference. The others count where they agree with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.alignment import View
from tonewright.brackets.calibration import Calibration
from tonewright.brackets.frame import LEVELS, highest_channel, levels, unclipped

# Relative differences in light. A faint one counts only where it adjoins a clear one.
_CLEAR, _FAINT = 0.25, 0.12
# Levels, as fractions of white. Noise and JPEG error can fake all the light under the first.
_NOISE, _DARK, _CLIPPING = 0.05, 0.1, 0.93
# A moving thing is taken whole from a shorter frame once this share of it is clipped.
_CLIPPED_SHARE = 0.1
# In preview pixels.
_MARGIN, _FEATHER = 3, 31


@dataclass(frozen=True, eq=False)
class Say:
    """One frame's part in the result, as preview-size maps from 0 to 255."""

    lead: Pixels
    trust: Pixels


@dataclass(frozen=True, eq=False)
class _Reading:
    """Radiance, and the range within which it was measured."""

    radiance: Floats
    floor: Floats
    ceiling: Floats

    @classmethod
    def of(cls, view: View, index: int, calibration: Calibration) -> "_Reading":
        limits = np.searchsorted(LEVELS / calibration.white, [_NOISE, _CLIPPING])
        floor, ceiling = calibration.light[limits]
        plane = np.full(view.covered.shape, 1 / calibration.exposures[index].max(), np.float32)
        return cls(calibration.radiance(view.codes, index), plane * floor, plane * ceiling)

    def take(self, other: "_Reading", where: Pixels) -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[where] = theirs[where]


def trust_everything(views: Sequence[View], reference: int) -> list[Say]:
    leaders = np.full(views[0].covered.shape, reference)
    return [
        _say(leaders == index, _missed(view, views[reference])) for index, view in enumerate(views)
    ]


def avoid_ghosts(views: Sequence[View], reference: int, calibration: Calibration) -> list[Say]:
    def reading(index: int) -> _Reading:
        return _Reading.of(views[index], index, calibration)

    shorter, longer = range(reference - 1, -1, -1), range(reference + 1, len(views))
    guide = reading(reference)
    leaders = np.full(views[0].covered.shape, reference)
    for index in shorter:
        frame, covered = reading(index), views[index].covered
        moved = _grown(_disagreement(guide, frame) & covered)
        clipped = highest_channel(guide.radiance) >= guide.ceiling
        too_bright = highest_channel(frame.radiance) >= guide.ceiling
        handed_over = _needs_shorter_frame(moved, clipped, too_bright) & covered
        leaders[handed_over] = index
        guide.take(frame, handed_over | (clipped & ~moved & covered))

    says = {}
    for index in (*shorter, reference, *longer):
        frame, view = reading(index), views[index]
        doubted = _disagreement(guide, frame) | _missed(view, views[reference])
        says[index] = _say(leaders == index, doubted)
        if index >= reference:
            # The next frame is judged against shadows that the reference was too dark to show.
            exposed = unclipped(levels(highest_channel(view.codes)), calibration.white) == 1
            guide.take(frame, exposed & ~_grown(doubted))
    return [says[index] for index in range(len(views))]


def _disagreement(first: _Reading, second: _Reading) -> Pixels:
    """Where two readings differ by more than clipping and noise explain."""
    ceiling = np.minimum(first.ceiling, second.ceiling)[..., None]
    floor = np.maximum(first.floor, second.floor)[..., None]

    def smooth(radiance: Floats) -> Floats:
        return cv2.GaussianBlur(np.minimum(radiance, ceiling), (0, 0), 1)

    one, other = smooth(first.radiance), smooth(second.radiance)
    excess = np.maximum(
        smooth(first.radiance - floor) - other, smooth(second.radiance - floor) - one
    )
    difference = highest_channel(excess) / highest_channel(
        np.maximum(np.maximum(one, other), floor)
    )
    count, patches = cv2.connectedComponents((difference > _FAINT).astype(np.uint8))
    is_clear = np.bincount(patches[difference > _CLEAR], minlength=count) > 0
    return is_clear[np.asarray(patches, np.intp)]


def _missed(view: View, reference: View) -> Pixels:
    """Past a frame's edge, its repeated border is worse than any reference that is not black."""
    return ~view.covered & (levels(highest_channel(reference.codes)) > _DARK)


def _needs_shorter_frame(moved: Pixels, clipped: Pixels, too_bright: Pixels) -> Pixels:
    """The patches of movement that the leading frame is too long to show."""
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(moved.astype(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]

    def filled_by(mask: Pixels) -> Pixels:
        return np.bincount(patches[mask & moved], minlength=len(areas)) > _CLIPPED_SHARE * areas

    left = filled_by(clipped)
    # A highlight that is dropped from its old place has to be shown in its new one.
    arrived = filled_by(too_bright) & (areas < 4 * areas[left].max(initial=0))
    return (left | arrived)[patches]


def _say(leads: Pixels, doubted: Pixels) -> Say:
    def soft(mask: Pixels, side: int = 2 * _MARGIN - 1) -> Floats:
        return cv2.blur(mask.astype(np.float32), (side, side))

    trusted = leads | ~_grown(doubted)
    # Around a large patch trust returns slowly, to hide the change in noise and colour.
    trust = soft(trusted) * soft(trusted, _FEATHER) ** 3
    lead = soft(leads)
    return Say(*((each * 255).round().astype(np.uint8) for each in (lead, np.maximum(trust, lead))))


def _grown(mask: Pixels) -> Pixels:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _MARGIN + 1,) * 2)
    return cv2.dilate(mask.astype(np.uint8), disc).astype(bool)
