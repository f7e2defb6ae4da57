"""Find the things that moved between two frames, and the frame that shows each of them best.

A difference counts if clipping, noise and sharpening do not explain it, and if it has an outline.
Drifting cloud, haze and flare have none, and so are left to blend.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Array, Planes, smoothstep
from tonewright.brackets.frame import View, highest, highest_channel, lowest
from tonewright.brackets.response import Calibration
from tonewright.image.kernels.loop import run

# Fractions of white. Noise and JPEG error can fake much of the light under the first.
_NOISE, _CLIPPING = 0.05, 0.93
# A clear difference is this many times the usual one at its brightness, within these shares of the
# light. A faint one counts only where it adjoins a clear one.
_TIMES_USUAL, _CLEAR, _FAINT_SHARE = 5, (0.07, 0.25), 0.5
# Shares of the light that are forgiven in the most vivid colour, and near black or white.
_VIVID_ERROR, _CLIPPING_ERROR = 0.08, 0.15
# Shares of the light that clips.
_SHOULDER, _NEAR_WHITE = (0.3, 0.9), (0.6, 0.95)
# The share of an edge's step that sharpening and a slight misalignment can change.
_EDGE_ERROR = 0.4
# An outline is a step of this share of a clear difference. It runs along this share of a rim.
_OUTLINE_STEP, _OUTLINED_RIM = 0.6, 0.45
# A blurred outline takes this share of the long side for that step.
_OUTLINE_WIDTH = 1 / 200
_DIM = 4  # times the noise
_SMALLEST_PATCH = 6  # preview pixels
_FEWEST_SAMPLES = 30

# A thing is lost once this share of its patch is out of the leading frame's range.
_LOST_SHARE = 0.5
# One thing's patches in two frames differ in area by less than this ratio.
_AREA_RATIO = 2.0
_SMALLEST_THING = 60  # preview pixels
_BLACK_SHARE = 0.5  # of the noise floor
_SAME_LIGHT = 1.4  # a ratio
# Of two frames, the reference gives way only if it lost this share of what moved.
_LEAST_LOSS = 0.1
# The neighbourhoods that are taken along with a thing, and that count as its background.
_MARGIN, _SURROUNDINGS = (np.ones((side, side), np.uint8) for side in (7, 21))


@dataclass(frozen=True, eq=False)
class FrameLight:
    """A frame's radiance at preview size, with each pixel's noise floor and clipping ceiling."""

    radiance: Array
    floor: Array
    ceiling: Array

    @classmethod
    def of(cls, view: View, index: int, calibration: Calibration) -> "FrameLight":
        limits = calibration.light_at(np.array([_NOISE, _CLIPPING]))
        limits /= calibration.exposures[index].max()
        planes = (np.full(view.covered.shape, limit, np.float32) for limit in limits)
        return cls(calibration.radiance(view.codes, index), *planes)

    @property
    def peak(self) -> Array:
        return highest_channel(self.radiance)

    @property
    def clipped(self) -> Array:
        return self.peak >= self.ceiling

    @property
    def dim(self) -> Array:
        """So near the noise that a dark thing and a dark background look alike."""
        return self.peak < _DIM * self.floor

    @property
    def burnt_out(self) -> Array:
        """Clipped, or nearly, in every channel."""
        return self.clipped & (lowest(cv2.split(self.radiance)) > _NEAR_WHITE[0] * self.ceiling)

    def copy(self) -> "FrameLight":
        return FrameLight(*(plane.copy() for plane in vars(self).values()))

    def take(self, other: "FrameLight", where: Array) -> None:
        """Replace the masked pixels by those of `other`."""
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            cv2.copyTo(theirs, where.view(np.uint8), mine)


def moved_between(first: FrameLight, second: FrameLight, strength: float) -> Array:
    """A mask of the things that moved. At a `strength` of 2, differences half as large count."""
    ceiling, floor = (
        np.minimum(first.ceiling, second.ceiling),
        np.maximum(first.floor, second.floor),
    )
    one, other = (
        cv2.GaussianBlur(
            run(_clamp, _empty_planes(floor, 4), each.radiance, floor, ceiling), (5, 5), 1
        )
        for each in (first, second)
    )
    edges = _shared_edges(one, other, 3)
    # Cloud also ends sharply at a roof, but there both frames have the edge.
    width = 3 + 2 * int(max(floor.shape) * _OUTLINE_WIDTH / 2)
    new_edges = _edge_steps(one - other, width) - _EDGE_ERROR * _shared_edges(one, other, width)
    measured = run(
        _difference, _empty_planes(floor, 4), one, other, edges, new_edges, floor, ceiling
    )
    difference, excess, outline, stops = cv2.split(measured)
    usual = _usual_difference(difference, stops, unclipped=one[..., 3] < 0.9 * ceiling)
    clear = (_TIMES_USUAL * usual).clip(*_CLEAR) / strength
    outlined = outline > _OUTLINE_STEP * clear
    certain = outlined & (excess > clear)
    things = _outlined_patches(excess > _FAINT_SHARE * clear, outlined, certain)
    # A bird lies in one patch with the cloud behind it, but its own outline still counts.
    return things | _outlined_patches(certain, outline > clear, certain)


def _outlined_patches(mask: Array, outlined: Array, certain: Array) -> Array:
    """The patches of `mask` that hold a few `certain` pixels, and whose rim is `outlined`."""
    count, patches = cv2.connectedComponents(mask.view(np.uint8))
    rim = mask & ~cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    core, length, sharp = (
        np.bincount(patches[each], minlength=count)
        for each in (mask & certain, rim, rim & outlined)
    )
    is_thing = (core >= _SMALLEST_PATCH) & (sharp >= _OUTLINED_RIM * length)
    return is_thing.take(np.asarray(patches, np.int32))


def _empty_planes(like: Array, count: int) -> Array:
    return np.empty((*like.shape, count), np.float32)


def _clamp(radiance: Planes, floor: Array, ceiling: Array) -> Planes:
    """The channels and their highest, within the range that both frames can show."""
    held = [np.minimum(np.maximum(plane, floor), ceiling) for plane in radiance]
    return [*held, highest(held)]


def _shared_edges(one: Array, other: Array, width: int) -> Array:
    """The step of the edges that both images have."""
    return np.minimum(_edge_steps(one, width), _edge_steps(other, width))


def _edge_steps(image: Array, width: int) -> Array:
    """The range of a square around each pixel, in the channel where it is largest."""
    steps = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((width, width), np.uint8))
    return highest_channel(steps)


def _difference(
    one: Planes,
    other: Planes,
    shared_edges: Array,
    new_edges: Array,
    floor: Array,
    ceiling: Array,
) -> Planes:
    """The difference, its unexplained part and its outline, as shares of the light; and the light,
    in stops over the floor."""
    peak = np.maximum(one[3], other[3])
    # As one channel nears clipping, a camera may do anything with the other two.
    shoulder, clipping = (smoothstep(peak / ceiling, *each) for each in (_SHOULDER, _NEAR_WHITE))
    gaps = [np.abs(a - b) for a, b in zip(one, other, strict=True)]
    scale = 1 / (peak + floor)
    difference = np.maximum(highest(gaps) * (1 - shoulder), gaps[3]) * scale
    vivid = np.minimum(one[3] - lowest(one), other[3] - lowest(other))
    crushed = smoothstep(np.minimum(one[3], other[3]) / floor, 2, 1)
    explained = (_EDGE_ERROR * shared_edges + _VIVID_ERROR * vivid) * scale
    explained = explained + _CLIPPING_ERROR * np.maximum(clipping, crushed)
    outline = new_edges * scale
    return [difference, difference - explained, outline, np.log(1 + peak / floor) * (1 / np.log(2))]


def _usual_difference(difference: Array, stops: Array, unclipped: Array) -> Array:
    """The median difference among pixels of like brightness."""
    bins = (2 * stops).astype(np.uint8)
    grid = np.s_[::3, ::3]
    values, places = (each[grid][unclipped[grid]] for each in (difference, bins))
    filled = np.flatnonzero(np.bincount(places) >= _FEWEST_SAMPLES)
    if not filled.size:
        return np.ones_like(difference)
    medians = [np.median(values[places == each]) for each in filled]
    return cv2.LUT(bins, np.interp(np.arange(256), filled, medians).astype(np.float32))


def choose_leaders(
    light: Callable[[int], FrameLight], views: Sequence[View], reference: int, strength: float
) -> tuple[Array, FrameLight]:
    """For each pixel, the index of the frame whose moment it shows, and what those frames show.

    That is the reference, but for a moving thing that it burnt out or left black. Such a thing is
    taken whole from a frame that exposes it better: out of its old place, and into its new one.
    """
    leaders, guide = np.full(views[0].covered.shape, reference, np.uint8), light(reference)
    for step in (-1, 1):
        index = reference + step
        # Only a third frame can tell a thing from the background that it hides.
        while 0 <= index < len(views) and 0 <= index - 2 * step < len(views):
            frame, third = light(index), light(index - 2 * step)
            theirs = (leaders == index - step) & views[index].covered
            taken = _better_in(frame, guide, third, theirs, strength, shorter=step < 0)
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
    """Whether, of two frames, the one that is not the reference better exposes what moved."""
    shorter, longer = (FrameLight.of(view, index, calibration) for index, view in enumerate(views))
    seen = views[0].covered & views[1].covered
    moved = moved_between(shorter, longer, strength) & seen
    around = cv2.dilate(moved.view(np.uint8), _SURROUNDINGS).view(bool) & seen & ~moved
    if min(moved.sum(), around.sum()) < _SMALLEST_THING:
        return False
    # A frame that lost only the background has lost it around what moved as well.
    losses = [lost[moved].mean() - lost[around].mean() for lost in (shorter.dim, longer.burnt_out)]
    return bool(losses[reference] > max(losses[1 - reference], _LEAST_LOSS))


def _better_in(
    frame: FrameLight,
    guide: FrameLight,
    third: FrameLight,
    within: Array,
    strength: float,
    shorter: bool,
) -> Array:
    """A mask of both places of each thing that is out of range in `guide`, but not in `frame`."""
    here, there, behind = guide.peak, frame.peak, third.peak
    if shorter:
        lost, would_be_lost = here >= guide.ceiling, there >= guide.ceiling
    else:
        lost, would_be_lost = (each < _BLACK_SHARE * guide.floor for each in (here, there))
    within = within & (behind < third.ceiling) & (behind > third.floor)

    def is_background(peak: Array) -> Array:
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
