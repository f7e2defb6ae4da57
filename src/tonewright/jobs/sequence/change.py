"""What changes from frame to frame: the light on the scene, or the scene, by a cut or a dissolve.

In a dissolve no two frames in a row differ much. But structure that is followed through the motion
is gone after a while, although it has not left the view, and meanwhile its light keeps changing.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.tone.reduce import Reduced

# In pixels: the side of a block that is compared as one, and of a sketch.
_BLOCK = 16
_SIDE = 6 * _BLOCK
# In sketch pixels: how far the whole view may move, and how far a block may move on its own.
_PAN, _DRIFT = 24, 3
# In natural-log units: the faintest detail that is texture, and a change that counts as none.
_FAINTEST_TEXTURE, _SAME_LIGHT = 0.01, 0.05
# A block whose structure correlates by less than this with the frame before is new.
_SAME_STRUCTURE = 0.5
# Shares of the frame that, if unchanged, show the scene, and the light on it, to be the same.
_MOSTLY_STILL, _SIZEABLE = 0.65, 0.15

CALM_FRAMES = 4
"""A dissolve has at least this much of a shot on each side."""
# In frames: how often old structure is looked for, and at what ages.
_INTERVAL, _AGES = 4, (4, 8, 16, 32, 64, 128)
_LONGEST = 240  # frames of a dissolve
# Correlations of structure: under the first it is gone, and over the second it lasts.
_GONE, _PERSISTENT = 0.4, 0.6
# Shares of the frame, and of the energy of structure that has texture everywhere.
_LEAST_OVERLAP, _LEAST_TEXTURE = 0.2, 0.02
# A dissolve's drift is over this multiple of the shots' own, plus so many natural-log units.
_STANDS_OUT, _LEAST_DRIFT = 1.7, 0.001
# In natural-log units. Light that falls further below both shots is a fade through black.
_DEEPEST_DIP = 0.5
# In sketch pixels a frame. A sudden pan is this much faster than the shots, and drifts too.
_WHIP_PAN = 2.0
_OUTSIDE = -1e9


class Change(NamedTuple):
    log_gain: float
    """How much brighter the things that both frames show have become."""
    novelty: float
    """The share of the textured area whose structure is new."""


def sketch_of(scene: Reduced) -> Array:
    """A small square of log luminance, which is all that a comparison needs."""
    light = np.log(np.maximum(scene.luminance, np.finfo(np.float32).tiny))
    return cv2.resize(light, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def change_between(before: Array, after: Array) -> Change:
    """Compare the sketches of two frames in a row."""
    if np.array_equal(before, after):
        return Change(0.0, 0.0)
    old, new = _structure(before), _structure(after)
    scores = cv2.matchTemplate(new, old[_PAN:-_PAN, _PAN:-_PAN], cv2.TM_CCORR)
    right, down = (place - _PAN for place in cv2.minMaxLoc(scores)[3])
    # What moved may be the view, or only a subject in front of it.
    return min(
        (
            _aligned_change(*(_overlap(*pair, *shift) for pair in ((before, after), (old, new))))
            for shift in ((0, 0), (down, right))
        ),
        key=lambda spread_and_change: spread_and_change[0],
    )[1]


def _aligned_change(light: list[Array], structure: list[Array]) -> tuple[float, Change]:
    """For two aligned sketches and their structures: how uneven the change is, and the change."""
    gains = light[1] - light[0]
    gain = _median(gains)
    # Grain is new in every frame, so only larger forms can tell that the scene has changed.
    forms = _without_grain(gains)
    tolerance = _SAME_LIGHT + 0.5 * _median(np.abs(gains - forms))
    still = np.mean(np.abs(forms - gain) < tolerance) > _MOSTLY_STILL
    novelty = 0.0 if still else _novelty(*structure)
    bright, dark = light if gain < 0 else light[::-1]
    if novelty and _is_lost_in_grain(bright, dark, novelty):
        novelty = 0.0
    spread = _median(np.abs(gains - gain))
    # A lamp's spill can cover most of the frame. Noise alone never leaves this much unchanged.
    if np.mean(np.abs(gains) < abs(gain) / 4) > _SIZEABLE:
        gain = 0.0
    return spread, Change(gain, novelty)


def _median(plane: Array) -> float:
    """The upper of two middle values. NumPy's own takes several times as long."""
    return float(np.partition(plane, plane.size // 2, axis=None)[plane.size // 2])


def _without_grain(plane: Array) -> Array:
    return cv2.medianBlur(cv2.medianBlur(plane, 5), 5)


def _is_lost_in_grain(bright: Array, dark: Array, novelty: float) -> bool:
    """Whether `dark` is mostly grain, or is `bright` with more grain, as at the end of a fade."""
    bright_forms, dark_forms = _without_grain(bright), _without_grain(dark)
    grain = _median(np.abs(dark - dark_forms))
    if _median(np.abs(dark_forms - _median(dark_forms))) < 0.6 * grain:
        return True
    alike = cv2.matchTemplate(bright_forms, dark_forms, cv2.TM_CCOEFF_NORMED).item() > 0.85
    return bool(alike and novelty < 0.8 and grain > 1.2 * _median(np.abs(bright - bright_forms)))


def _structure(sketch: Array) -> Array:
    """The sketch's fine detail over its local strength, which is the same under any light."""
    detail = sketch - cv2.GaussianBlur(sketch, (0, 0), 2)
    return detail / (np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 2)) + _FAINTEST_TEXTURE)


def _overlap(before: Array, after: Array, down: int, right: int) -> list[Array]:
    """The parts of two sketches that show the same things, after the view moved so far."""

    def kept(shift: int) -> slice:
        return slice(max(shift, 0), _SIDE + min(shift, 0))

    return [before[kept(-down), kept(-right)], after[kept(down), kept(right)]]


def _novelty(old: Array, new: Array) -> float:
    """The share of the textured blocks of `old` that `new` does not show nearby."""
    padded = np.pad(new, _DRIFT)
    changed = []
    for top in range(0, len(old) - _BLOCK + 1, _BLOCK):
        for left in range(0, old.shape[1] - _BLOCK + 1, _BLOCK):
            block = old[top:, left:][:_BLOCK, :_BLOCK]
            around = padded[top:, left:][: _BLOCK + 2 * _DRIFT, : _BLOCK + 2 * _DRIFT]
            if any(cv2.meanStdDev(each)[1].item() > 0.3 for each in (block, around)):
                likeness = cv2.matchTemplate(around, block, cv2.TM_CCORR_NORMED).max()
                changed.append(likeness < _SAME_STRUCTURE)
    return float(np.mean(changed)) if changed else 0.0


class Trace(NamedTuple):
    """What following a frame's structure back in time shows."""

    level: float
    """The mean log luminance."""
    drift: float
    """How much the log luminance of the same things typically changed from the frame before."""
    likeness: float
    """The correlation of its structure with that frame's."""
    speed: float
    """How far things typically moved from there, in sketch pixels."""
    renewed_within: int
    """The least age, in frames, of structure that is gone. 0 if none is known to be."""


class Tracker:
    """Follows structure by optical flow. Call it with each sketch of a sequence, in order."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchSize(12)
        self._flow.setPatchStride(8)
        self._count = self._repeats = 0
        self._before: tuple[Array, Array, Array] | None = None
        # Earlier structures, newest first, each with where the newest one's pixels lay in it.
        self._earlier: deque[tuple[Array, Array]] = deque(maxlen=_AGES[-1] // _INTERVAL)
        self._in_newest: Array = np.empty(0)

    def __call__(self, sketch: Array) -> Trace:
        smooth = cv2.GaussianBlur(sketch, (0, 0), 1)
        is_repeat = self._before is not None and np.array_equal(smooth, self._before[0])
        self._repeats = self._repeats + 1 if is_repeat else 0
        if self._repeats > _INTERVAL:
            return Trace(float(sketch.mean()), 0.0, 1.0, 0.0, 0)
        structure = _structure(smooth)
        guide = cv2.convertScaleAbs(structure + 2.5, alpha=50)
        grid = np.dstack([*np.indices(sketch.shape, np.float32)[::-1]])
        drift, likeness, speed, renewed_within = 0.0, 1.0, 0.0, 0
        if self._before is not None:
            old_smooth, old_structure, old_guide = self._before
            flow = self._flow.calc(guide, old_guide, None)  # type: ignore[call-overload]
            places, speed = grid + flow, _median(np.abs(flow[::8, ::8]).sum(axis=2))
            moved = _sampled(old_smooth, places, cv2.BORDER_REPLICATE)
            drift = _median(np.abs(cv2.blur(smooth - moved, (7, 7))))
            likeness = _likeness(structure, old_structure, places) or 0.0
            self._in_newest = _sampled(self._in_newest, places)
        if self._count % _INTERVAL == 0:
            renewed_within = self._look_back(structure)
            self._earlier.appendleft((structure, grid))
            self._in_newest = grid
        self._before, self._count = (smooth, structure, guide), self._count + 1
        return Trace(float(sketch.mean()), drift, likeness, speed, renewed_within)

    def _look_back(self, structure: Array) -> int:
        """Carry the earlier structures to this frame, and find `Trace.renewed_within`."""
        for index, (old, places) in enumerate(list(self._earlier)):
            self._earlier[index] = (old, _sampled(places, self._in_newest))
        oldest = len(self._earlier) * _INTERVAL
        for age in sorted({min(age, oldest) for age in _AGES} - {0}):
            likeness = _likeness(structure, *self._earlier[age // _INTERVAL - 1])
            if likeness is not None and likeness < _GONE:
                return age
        return 0


def _sampled(plane: Array, places: Array, border: int = cv2.BORDER_CONSTANT) -> Array:
    """The plane's values at those places; by default, a large negative number outside it."""
    outside = (_OUTSIDE, _OUTSIDE)
    return cv2.remap(plane, places, None, cv2.INTER_LINEAR, None, border, outside)


def _likeness(structure: Array, old: Array, places: Array) -> float | None:
    """The correlation with an old structure at those places. None if too little is in view."""
    old = _sampled(old, places)
    shared = old > -10
    if shared.mean() < _LEAST_OVERLAP:
        return None
    new, old = structure[shared], old[shared]
    energies = np.mean(new * new), np.mean(old * old)
    if min(energies) < _LEAST_TEXTURE:
        return None
    return float(np.mean(new * old) / np.sqrt(energies[0] * energies[1]))


def find_dissolves(traces: Array, cuts: list[int]) -> list[slice]:
    """The frames that lie between two shots, given each frame's `Trace` as a row.

    A dissolve into a far brighter shot begins like a cut, so cuts are candidates too.
    """
    level, drift, likeness, speed, ages = traces.T
    renewals = [(int(ages[frame]), frame) for frame in np.flatnonzero(ages).tolist()]
    is_cut, taken = np.zeros((2, len(traces)), bool)
    is_cut[cuts] = True
    found = []
    for age, frame in sorted([(1, cut) for cut in cuts] + renewals):
        window = slice(max(frame - age + 1, 1), frame + 1)
        if frame < 1 or taken[window].any() or (age > 1 and is_cut[window].any()):
            continue
        if (run := _run_of_high_drift(drift, window)) is None:
            continue
        # Drift is that of the step into a frame, so the run's last frame is the new shot's first.
        before, after = run.start - 1, run.stop - 1
        sides = slice(before - CALM_FRAMES + 1, run.start), slice(run.stop, after + CALM_FRAMES)
        whole = slice(sides[0].start, sides[1].stop)
        if (
            whole.start >= 0
            and whole.stop <= len(traces)
            and max(2, age / 4) <= after - before <= _LONGEST
            and not taken[whole].any()
            and not any(is_cut[side].any() for side in sides)
            and all(np.median(likeness[side]) > _PERSISTENT for side in sides)
            and np.median(speed[run]) < max(np.median(speed[side]) for side in sides) + _WHIP_PAN
            and level[run].min() > min(level[before], level[after]) - _DEEPEST_DIP
        ):
            taken[run] = True
            found.append(slice(run.start, after))
    return sorted(found, key=lambda frames: frames.start)


def _run_of_high_drift(drift: Array, window: slice) -> slice | None:
    """The frames around the window's largest drift, for as long as it stands out."""
    peak = window.start + int(drift[window].argmax())
    ends = []
    for side in (drift[max(peak - _LONGEST, 1) : peak][::-1], drift[peak + 1 :][:_LONGEST]):
        if (length := next(_settling_times(side, drift[peak]), None)) is None:
            return None
        ends.append(length)
    return slice(peak - ends[0], peak + ends[1] + 1)


def _settling_times(side: Array, peak: float) -> Iterator[int]:
    """The distances from the peak at which the drift is that of a calm shot."""
    if len(side) < CALM_FRAMES - 1:
        return iter(())
    lasting = np.median(np.lib.stride_tricks.sliding_window_view(side, CALM_FRAMES - 1), axis=1)
    limit = _STANDS_OUT * np.quantile(lasting, 0.1) + _LEAST_DRIFT
    calm = (side[: len(lasting)] < limit) & (lasting < limit) & (peak > _STANDS_OUT * limit)
    return iter(np.flatnonzero(calm).tolist())
