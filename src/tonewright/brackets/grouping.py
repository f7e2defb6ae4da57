"""Sort a shoot into its brackets, by EXIF alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path

from PIL.ExifTags import Base

from tonewright.io.metadata.exposure import camera_exposure, number, shot_tags

# In seconds. Dialling in the next exposure by hand takes up to the first.
_LONGEST_PAUSE, _SHORT_PAUSE = 60, 4
_RHYTHM_BREAK = 5
# In stops.
_SAME_EXPOSURE, _LEAST_SPAN, _UNEVEN_STEP = 0.15, 0.55, 0.4
_AUTOMATIC = 0


@dataclass(frozen=True)
class Shot:
    """What the camera recorded about one frame."""

    camera: tuple[str, ...] = ()
    taken: float | None = None
    """In seconds, by the camera's clock."""
    seconds: float | None = None
    f_number: float | None = None
    iso: float | None = None
    focal_length: float | None = None
    bias: float | None = None
    """Exposure compensation, in stops."""
    mode: float | None = None
    """EXIF's exposure mode: 0 automatic, 1 manual, 2 automatic bracketing."""
    orientation: float | None = None

    @property
    def exposure(self) -> float | None:
        """Time, aperture and ISO as one number, to which the pixels' values are proportional."""
        if self.seconds is None:
            return None
        return camera_exposure(self.seconds, self.f_number, self.iso)

    @classmethod
    def of(cls, exif: bytes) -> "Shot":
        tags = shot_tags(exif)

        def text(tag: int) -> str:
            return tags[tag].text.strip() if tag in tags else ""

        return cls(
            camera=(text(Base.Make), text(Base.Model), text(Base.BodySerialNumber)),
            taken=_timestamp(text(Base.DateTimeOriginal), text(Base.SubsecTimeOriginal)),
            seconds=number(tags, Base.ExposureTime),
            f_number=number(tags, Base.FNumber),
            iso=number(tags, Base.ISOSpeedRatings),
            focal_length=number(tags, Base.FocalLength),
            bias=number(tags, Base.ExposureBiasValue, above=-100),
            mode=number(tags, Base.ExposureMode, above=-1),
            orientation=number(tags, Base.Orientation),
        )


def group(shots: Mapping[Path, Shot], frames: int | None = None) -> list[list[Path]]:
    """The brackets, each in the order it was taken. Frames that belong to none are left out.

    If the number of `frames` in a bracket is known, exposures play no part.
    """
    rolls = defaultdict(list)
    for path, shot in shots.items():
        if frames or shot.exposure is not None:
            rolls[shot.camera, path.suffix.lower(), shot.taken is None].append(path)
    brackets = []
    for roll in rolls.values():
        roll.sort(key=lambda path: (shots[path].taken or 0, _counting_order(path)))
        taken = [shots[path] for path in roll]
        runs = (
            _runs_by_count(taken, frames)
            if frames
            else filter(partial(_spans_a_bracket, taken), _runs_by_exposure(taken))
        )
        brackets += [roll[run] for run in runs]
    return sorted(brackets)


def _runs_by_count(shots: Sequence[Shot], frames: int) -> Iterator[slice]:
    """Cut into runs of `frames`. If that is uneven, start afresh after each long pause."""
    starts = [0]
    if len(shots) % frames:
        starts += [at + 1 for at, pause in enumerate(_pauses(shots)) if pause > _LONGEST_PAUSE]
    for start, end in pairwise([*starts, len(shots)]):
        yield from (slice(at, at + frames) for at in range(start, end - frames + 1, frames))


def _spans_a_bracket(shots: Sequence[Shot], run: slice) -> bool:
    stops = [_stops(shot) for shot in shots[run]]
    return max(stops) - min(stops) >= _LEAST_SPAN


def _runs_by_exposure(shots: Sequence[Shot]) -> Iterator[slice]:
    """Cut into runs that may be brackets. A pause ends one, unless even steps go on across it."""
    pauses = _pauses(shots)
    gaps = [(after.taken or 0) - (before.taken or 0) for before, after in pairwise(shots)]
    start = 0
    while start < len(shots):
        end, hesitations = start + 1, []
        while end < len(shots) and pauses[end - 1] <= _LONGEST_PAUSE:
            if _camera_was_reset(*shots[end - 1 : end + 1]) or _repeats_a_step(
                shots[end], shots[start:end]
            ):
                break
            rhythm = min(gaps[max(end - 2, 0) : end + 1])
            if pauses[end - 1] > _SHORT_PAUSE + _RHYTHM_BREAK * rhythm:
                hesitations.append(end)
            end += 1
        ends = [*hesitations, end]
        end = max((each for each in ends if _has_even_steps(shots[start:each])), default=ends[0])
        yield slice(start, end)
        start = end


def _pauses(shots: Sequence[Shot]) -> list[float]:
    """The idle seconds between shots. Noise reduction takes as long again as the exposure."""
    return [
        (after.taken or 0) - (before.taken or 0) - 2 * max(before.seconds or 0, after.seconds or 0)
        for before, after in pairwise(shots)
    ]


def _camera_was_reset(before: Shot, after: Shot) -> bool:
    """Whether the exposure mode or the focal length changed between two shots."""
    lengths = before.focal_length or 0, after.focal_length or 0
    return after.mode != before.mode or not math.isclose(*lengths, rel_tol=0.02)


def _has_even_steps(run: Sequence[Shot]) -> bool:
    """Even steps, in one of a camera's orders: rising, falling, or with the middle one first."""
    stops = [_stops(shot) for shot in run]
    ladder = sorted(stops)
    steps = [higher - lower for lower, higher in pairwise(ladder)]
    is_centred = len(run) % 2 == 1 and stops[0] == ladder[len(run) // 2]
    in_order = is_centred or stops in (ladder, ladder[::-1])
    return len(run) > 2 and in_order and max(steps) - min(steps) < max(_UNEVEN_STEP, min(steps) / 2)


def _repeats_a_step(shot: Shot, run: Sequence[Shot]) -> bool:
    """Whether `shot` has an exposure that `run` has already, and so starts a new bracket."""
    biases = {each.bias for each in run}
    # Where the camera meters, the step is the compensation: the exposure also follows the light.
    if shot.bias is not None and (shot.mode == _AUTOMATIC or len(biases) > 1):
        return shot.bias in biases
    return any(abs(_stops(shot) - _stops(each)) < _SAME_EXPOSURE for each in run)


def _stops(shot: Shot) -> float:
    return math.log2(shot.exposure or 1)


def _counting_order(path: Path) -> tuple[Path, int, str]:
    """Puts 9.jpg before 10.jpg, and a camera's folder 100 before its 101."""
    return path.parent, len(path.name), path.name


def _timestamp(date: str, fraction: str) -> float | None:
    try:
        whole = datetime.strptime(date[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
    return whole + (float(f"0.{fraction}") if fraction.isdecimal() else 0)
