"""Sort a shoot into its brackets, by EXIF alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from tonewright.brackets.shot import Shot

# In seconds. Dialling in the next exposure by hand takes up to the first.
_LONGEST_PAUSE, _SHORT_PAUSE = 60, 4
_RHYTHM_BREAK = 5
# In stops.
_SAME_EXPOSURE, _LEAST_SPAN = 0.15, 0.55
_AUTOMATIC = 0


def group(shots: Mapping[Path, Shot]) -> list[list[Path]]:
    """The brackets, each in the order it was taken. Frames that belong to none are left out."""
    rolls = defaultdict(list)
    for path, shot in shots.items():
        if shot.exposure is not None:
            rolls[shot.camera, path.suffix.lower(), shot.taken is None].append(path)
    brackets = []
    for roll in rolls.values():
        roll.sort(key=lambda path: (shots[path].taken or 0, _counting_order(path)))
        for run in _runs([shots[path] for path in roll]):
            stops = [_stops(shots[path]) for path in roll[run]]
            if max(stops) - min(stops) >= _LEAST_SPAN:
                brackets.append(roll[run])
    return sorted(brackets)


def _runs(shots: Sequence[Shot]) -> Iterator[slice]:
    gaps = [(after.taken or 0) - (before.taken or 0) for before, after in pairwise(shots)]
    start = 0
    for index, (before, shot) in enumerate(pairwise(shots)):
        # Noise reduction keeps a camera busy for as long again as the exposure.
        pause = gaps[index] - 2 * max(before.seconds or 0, shot.seconds or 0)
        rhythm = min(gaps[max(index - 1, 0) : index + 2])
        if (
            pause > min(_LONGEST_PAUSE, _SHORT_PAUSE + _RHYTHM_BREAK * rhythm)
            or shot.mode != before.mode
            or not math.isclose(shot.focal_length or 0, before.focal_length or 0, rel_tol=0.02)
            or _starts_again(shot, shots[start : index + 1])
        ):
            yield slice(start, index + 1)
            start = index + 1
    yield slice(start, len(shots))


def _starts_again(shot: Shot, run: Sequence[Shot]) -> bool:
    """A bracket never repeats a step."""
    biases = {each.bias for each in run}
    # Where the camera meters, the step is the compensation: the exposure also follows the light.
    if shot.bias is not None and (shot.mode == _AUTOMATIC or len(biases) > 1):
        return shot.bias in biases
    return any(abs(_stops(shot) - _stops(each)) < _SAME_EXPOSURE for each in run)


def _stops(shot: Shot) -> float:
    return math.log2(shot.exposure or 1)


def _counting_order(path: Path) -> tuple[int, str]:
    """Puts 9.jpg before 10.jpg."""
    return len(path.name), path.name
