"""Each frame's steadied metering, from the meterings and changes of all the frames."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tonewright.arrays import Array
from tonewright.jobs.sequence.change import (
    CALM_FRAMES,
    Change,
    Trace,
    Tracker,
    change_between,
    find_dissolves,
)
from tonewright.tone.metering import Metering, blend

# In frames. It grows with each natural-log unit that a shot's range moves by, which keeps the
# steps of even the largest change under one level.
_LEAST_SMOOTHING, _SMOOTHING_PER_UNIT = 48, 10
# Falling light is made up for by this share, and by at most a twelfth of a stop in one frame.
_ADAPTATION = 0.75
_FASTEST_ADAPTATION = math.log(2) / 12
_LONGEST_FLASH = 96  # frames
# A cut renews this share of the frame, and stands out from so many frames on each side.
_CUT_NOVELTY, _NEARBY = 0.55, 4
# As a share of the dissolve.
_DISSOLVE_SMOOTHING = 0.25
# The log of less light than a float holds.
_BLACK_LEVEL = -100.0
_FEWEST_METERINGS = 16
# The frames that an endless series remembers: several times the longest smoothing that is usual.
_MEMORY = 1024
_COLUMNS = len(Change._fields) + len(Trace._fields)


Frame = TypeVar("Frame")


class Survey(NamedTuple):
    """What the first pass learns of a frame."""

    metering: Metering | None
    """None if the frame was only sketched."""
    sketch: Array
    wraps: bool = False
    shape: tuple[int, ...] = ()


def metering_interval(frames: int) -> int:
    """Metering one frame in so many is enough for a sequence of this length."""
    return min(max(frames // _FEWEST_METERINGS, 1), CALM_FRAMES)


def steady(
    surveys: Iterable[Survey | None], meter: Callable[[int], Metering] | None = None
) -> Iterator[Metering | None]:
    """One metering for each survey. None stands for a frame with no light, and gives None.

    `meter` takes a survey's index. It is called if one that has no metering starts a shot.
    """
    timeline = Timeline()
    for index, survey in enumerate(surveys):
        if survey is None:
            timeline.add_black()
        elif survey.metering is not None:
            timeline.add(survey.sketch, survey.metering)
        else:
            assert meter is not None
            timeline.add(survey.sketch, partial(meter, index))
    return timeline.steadied()


class Timeline:
    """Takes frames in order, and keeps a few numbers of each."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._sketch: Array | None = None
        self._lit = bytearray()
        # These two have an entry for each frame with light: a `Change` and a `Trace`; a metering.
        self._changes = array("d")
        self._meterings: list[Metering | None] = []

    def __len__(self) -> int:
        return len(self._lit)

    def add(self, sketch: Array, metering: Metering | Callable[[], Metering]) -> None:
        """Add a frame. A function for its metering is called only for one frame in a few, and at
        a cut: an average this long barely shows the rest."""
        change = Change(0, 0) if self._sketch is None else change_between(self._sketch, sketch)
        trace = self._tracker(sketch)
        if self._lit and not self._lit[-1]:
            # No dissolve passes through black.
            trace = trace._replace(level=min(trace.level, _BLACK_LEVEL))
        if callable(metering):
            is_due = not any(self._meterings[1 - CALM_FRAMES :]) or change.novelty > _CUT_NOVELTY
            self._meterings.append(metering() if is_due else None)
        else:
            self._meterings.append(metering)
        self._changes.extend((*change, *trace))
        self._lit.append(True)
        self._sketch = sketch

    def add_black(self) -> None:
        self._lit.append(False)

    def forget(self, frames: int) -> None:
        """Drop so many of the oldest frames. The rest are then numbered from 0."""
        lit = sum(self._lit[:frames])
        del self._lit[:frames], self._meterings[:lit], self._changes[: lit * _COLUMNS]

    def steadied(self, start: int = 0) -> Iterator[Metering | None]:
        """The metering of each frame from `start` on, given the frames added so far."""
        changes = np.array(self._changes).reshape(-1, _COLUMNS)
        steadied = _steadied(self._meterings[:], changes, sum(self._lit[:start]))
        return (next(steadied) if has_light else None for has_light in self._lit[start:])


def steadied_ahead(
    frames: Iterable[Frame], timeline: Timeline, look_ahead: int
) -> Iterator[tuple[Frame, Metering | None]]:
    """Each frame and its metering, for frames that are seen only once and may never end.

    Taking a frame from `frames` must add it to `timeline`. At most `look_ahead` are held. A plan is
    made from all that has been seen, and made again a third of the look-ahead later. In between,
    the old plan fades into the new, so that what comes into sight causes no step.
    """
    source, block = iter(frames), max(1, look_ahead // 3)
    held: deque[Frame] = deque()
    foreseen: list[Metering | None] = []
    while True:
        held.extend(islice(source, look_ahead - len(held)))
        if not held:
            return
        timeline.forget(max(len(timeline) - len(held) - _MEMORY, 0))
        plan = list(islice(timeline.steadied(len(timeline) - len(held)), 2 * block))
        for index, new in enumerate(plan[:block]):
            if new is not None and index < len(foreseen) and (old := foreseen[index]) is not None:
                share = (index + 1) / block
                new = blend([old, new], np.array([1 - share, share]), np.zeros(2))
            yield held.popleft(), new
            # One at a time, so that a decoder and an encoder are both kept busy.
            held.extend(islice(source, 1))
        foreseen = plan[block:]


def _steadied(meterings: list[Metering | None], changes: Array, start: int) -> Iterator[Metering]:
    """Divide the frames into shots, and give each frame's metering from `start` on."""
    (gains, novelty), traces = changes[:, :2].T, changes[:, 2:]
    cuts = _cuts(novelty)
    dissolves = find_dissolves(traces, cuts)
    # A cut is a dissolve of no frames.
    plain = [cut for cut in cuts if not any(each.start <= cut <= each.stop for each in dissolves)]
    gaps = sorted([(cut, cut) for cut in plain] + [(each.start, each.stop) for each in dissolves])
    ends = [0, *(end for gap in gaps for end in gap), len(changes)]
    shots = [range(*ends[index : index + 2]) for index in range(0, len(ends), 2)]

    @lru_cache(2)
    def steadied(shot: range) -> Callable[[int], Metering]:
        return _steady_shot(meterings, shot, gains[shot.start : shot.stop].cumsum())

    for shot, following in zip_longest(shots, shots[1:]):
        yield from (steadied(shot)(frame) for frame in shot[max(start - shot.start, 0) :])
        if following is not None and max(shot.stop, start) < following.start:
            first, last = steadied(shot)(shot[-1]), steadied(following)(following[0])
            own = [first, *meterings[shot.stop : following.start], last]
            between = _dissolved(own, *traces[shot[-1] : following[0] + 1, :2].T)
            yield from islice(between, max(start - shot.stop, 0), None)


def _cuts(novelty: Array) -> list[int]:
    """The frames after a cut. Each must stand out, since a time-lapse's clouds renew every one."""

    def usual(frame: int) -> float:
        nearby = [*novelty[max(frame - _NEARBY, 1) : frame], *novelty[frame + 1 :][:_NEARBY]]
        return float(np.median(nearby or [0]))

    candidates = (np.flatnonzero(novelty[1:] > _CUT_NOVELTY) + 1).tolist()
    return [frame for frame in candidates if novelty[frame] > min(usual(frame) + 0.3, 0.9)]


def _dissolved(
    meterings: list[Metering | None], levels: Array, drifts: Array
) -> Iterator[Metering]:
    """The meterings of a dissolve: a short average that meets the first and last, the shots'."""
    metered = [frame for frame, each in enumerate(meterings) if each is not None]
    known = [each for each in meterings if each is not None]
    # Not by the clock, since a far brighter shot takes over in the first few frames.
    progress = np.r_[0, drifts[1:].cumsum()] / drifts[1:].sum()
    for frame in range(1, len(meterings) - 1):
        distances = np.abs(progress[metered] - progress[frame]) / _DISSOLVE_SMOOTHING
        weights = np.exp(-0.5 * distances**2)
        weights[[0, -1]] *= len(known) * _DISSOLVE_SMOOTHING / (distances[[0, -1]] + 1e-6)
        yield blend(known, weights, levels[frame] - levels[metered])


def _steady_shot(
    meterings: list[Metering | None], shot: range, light: Array
) -> Callable[[int], Metering]:
    """A function from a frame of the shot to its metering, given each frame's log `light`.

    The meterings around it are averaged as if under one light, and then set for `_adapted_light`.
    """
    metered = {frame - shot.start: each for frame in shot if (each := meterings[frame]) is not None}
    places, known = np.array(list(metered)), list(metered.values())
    ends = np.log([(each.curve.white, each.curve.white / each.curve.lam) for each in known])
    movement = np.ptp(ends.T - light[places], axis=1).max()
    smoothing = _LEAST_SMOOTHING + _SMOOTHING_PER_UNIT * movement
    reach, adapted = int(4 * smoothing), _adapted_light(light)

    def metering_of(frame: int) -> Metering:
        place = frame - shot.start
        near = slice(*np.searchsorted(places, [place - reach, place + reach + 1]))
        weights = np.exp(-0.5 * ((places[near] - place) / smoothing) ** 2)
        return blend(known[near], weights, adapted[place] - light[places[near]])

    return metering_of


def _adapted_light(light: Array) -> Array:
    """The log light that each frame is exposed for: the shot's brightest, less part of any fall.

    It moves only while the light does, so the picture never brightens as the light falls.
    """
    light = _without_flashes(light)
    brightest = int(light.argmax())
    adapted = light[brightest] + _ADAPTATION * (light - light[brightest])
    for step, end in ((1, len(light)), (-1, -1)):
        for frame in range(brightest + step, end, step):
            fall = _ADAPTATION * max(light[frame - step] - light[frame], 0)
            lagging = adapted[frame - step] - min(fall, _FASTEST_ADAPTATION)
            adapted[frame] = max(adapted[frame], lagging)
    return adapted


def _without_flashes(light: Array) -> Array:
    """A morphological opening: it levels brief peaks, and keeps ramps and steps as they are."""
    # The middle of a short shot that fades in and out is no flash.
    longest = min(_LONGEST_FLASH, len(light) // 3)
    lows = sliding_window_view(np.pad(light, longest, "edge"), longest + 1).min(axis=1)
    return sliding_window_view(lows, longest + 1).max(axis=1)
