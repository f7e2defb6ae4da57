"""Find the brackets and single photographs that a command names, and plan a job for each."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tonewright.brackets.grouping import Shot, group
from tonewright.brackets.merge import as_bracket, find_frame, in_name_order
from tonewright.errors import FileError, InputError
from tonewright.io.read.reader import RAW_SUFFIXES, read_exif
from tonewright.io.write.record import Record
from tonewright.io.write.writer import RADIANCE_SUFFIXES
from tonewright.jobs.edits import SavedEdits, with_one_operator
from tonewright.jobs.merge.files import BracketJob
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job, gather, names_a_file, plan
from tonewright.jobs.settings import Settings
from tonewright.jobs.sidecar import BRACKET_ENDING

_MERGED_SUFFIXES = frozenset({".exr", ".sxr", ".hdr", ".pic", ".rgbe", ".xyze", ".pfm"})
# A camera starts a new folder, such as DCIM/101CANON, even in the middle of a bracket.
_CAMERA_FOLDER = re.compile(r"DCIM/\d{3}\w{5}")


@dataclass
class Shoot:
    brackets: list[list[Path]] = field(default_factory=list)
    """Each in name order."""
    singles: list[Path] = field(default_factory=list)
    """Photographs in a folder that belong to no bracket."""
    photographs: list[Path] = field(default_factory=list)
    """All of them, used or not."""
    problems: list[FileError] = field(default_factory=list)
    roots: list[Path] = field(default_factory=list)
    """The folders whose layout the outputs keep."""

    def add(self, other: "Shoot") -> None:
        self.brackets += other.brackets
        self.singles += other.singles
        self.problems += other.problems

    def jobs(
        self, output: str, suffix: str, name: str | None, references: Sequence[Path]
    ) -> list[Job]:
        """A job for each bracket and, where there is a picture to make of it, for each single."""
        one_output, singles = names_a_file(output), self.singles
        if one_output and len(self.brackets) > 1:
            count = len(self.brackets)
            raise InputError(f"there are {count} brackets, so -o must be a folder, not {output}")
        if suffix in RADIANCE_SUFFIXES or (one_output and self.brackets):
            for single in singles:
                notice(f"{single}: in no bracket, left out")
            singles = []
        frames = {bracket[0]: tuple(bracket) for bracket in self.brackets}
        chosen = dict(zip(frames, _references_of(self.brackets, references), strict=True))
        planned = plan(sorted([*frames, *singles]), output, suffix, roots=self.roots, name=name)
        return [
            BracketJob(
                job.source, job.target, job.named, None, frames[job.source], chosen[job.source]
            )
            if job.source in frames
            else job
            for job in planned
        ]

    def job_to_match(self, wanted: Path, jobs: Sequence[Job], suffix: str) -> Job:
        """The job that holds this frame or its RAW twin, or else one that stands for the image."""
        with suppress(InputError):
            frame = find_frame(wanted, self.photographs)
            twins = {path for path in self.photographs if _stem(path) == _stem(frame)}
            for files in ({frame}, set(without_twins([*twins]))):
                for job in (each for each in jobs if files.intersection(each.files)):
                    return job
        return Job(wanted, Path(f"reference{suffix}"))

    def with_edits(
        self, jobs: Sequence[Job], match: Job | None, settings: Settings, given: Collection[str]
    ) -> tuple[list[Job], Job | None]:
        """The jobs, and the one to match, with their saved edits. The `given` settings win."""
        saved, edited = SavedEdits(), []
        for job in jobs:
            try:
                edited.append(replace(job, settings=saved.settings_for(job.files, settings, given)))
            except FileError as error:
                if error.args[0] not in {problem.args[0] for problem in self.problems}:
                    self.problems.append(error)
        if match is not None:
            match = replace(match, settings=saved.settings_for(match.files, settings, given))
            *edited, match = with_one_operator([*edited, match], settings)
        for line in saved.remarks():
            notice(line)
        return edited, match

    def matchable(self, jobs: Sequence[Job], match: Job) -> list[Job]:
        """The jobs in the unit of `match`: all have an exposure in EXIF, or none has."""
        if is_merged(match.source):
            return list(jobs)
        wanted = _has_exposure(match.files)
        kept = [job for job in jobs if _has_exposure(job.files) == wanted]
        cause = f"cannot be matched to {match.source}, since only one of them has its EXIF exposure"
        self.problems += [FileError(job.source, cause) for job in jobs if job not in kept]
        return kept


def find_brackets(
    inputs: Sequence[Path],
    *,
    one_output: bool,
    frames: int | None = None,
    saved: SavedEdits | None = None,
    recursive: bool = False,
    output: str | None = None,
) -> Shoot:
    """The files that are named make one bracket, and each folder is grouped by itself.

    A number of `frames` overrules EXIF and the `saved` groups, and also divides the named files.
    """
    folders = {os.path.realpath(path): path for path in inputs if os.path.isdir(path)}  # noqa: PTH112
    named = [path for path in inputs if os.path.realpath(path) not in folders]
    shoot = Shoot(photographs=list(named), roots=list(folders.values()) if recursive else [])
    if len(named) == 1 and not os.path.lexists(named[0]):
        shoot.problems.append(FileError(named[0], "no such file or folder"))
    elif named and frames and frames != len(named):
        if len(named) % frames:
            raise InputError(f"{len(named)} files do not make brackets of {frames} frames")
        shoot.add(group_files(named, frames))
    elif named:
        shoot.brackets.append(as_bracket(named))

    files, problems = gather(list(folders.values()), recursive=recursive, output=output)
    shoot.problems += problems
    rolls = defaultdict(list)
    for path in files:
        on_card = _CAMERA_FOLDER.fullmatch("/".join(path.absolute().parent.parts[-2:]))
        rolls[path.parent.parent if on_card else path.parent].append(path)
    for roll in rolls.values():
        photographs = [path for path in roll if not is_merged(path)]
        shoot.photographs += photographs
        shoot.add(_group_roll(photographs, one_output, frames, None if frames else saved))
    if not (shoot.photographs or shoot.problems):
        shoot.problems.append(FileError(inputs[0], "holds only merged files, and no photographs"))
    return shoot


def group_files(files: Sequence[Path], frames: int | None = None) -> Shoot:
    """The brackets that EXIF shows among some files. A camera's JPEG gives way to its RAW twin."""
    found, shots = Shoot(), {}
    for path in without_twins(files):
        try:
            shots[path] = Shot.of(read_exif(path))
        except FileError as error:
            found.problems.append(error)
    if frames and found.problems:
        # Without that frame, every later bracket would be counted wrongly.
        return found
    found.brackets = [in_name_order(bracket) for bracket in group(shots, frames)]
    found.singles = sorted(shots.keys() - {path for each in found.brackets for path in each})
    return found


def _references_of(brackets: Sequence[Sequence[Path]], wanted: Sequence[Path]) -> list[Path | None]:
    """For each bracket, the one of `wanted` that it holds."""
    chosen = {find_frame(each, [path for paths in brackets for path in paths]) for each in wanted}
    held = [[path for path in bracket if path in chosen] for bracket in brackets]
    for first, second, *_ in (each for each in held if len(each) > 1):
        raise InputError(f"a bracket has one reference, not both {first} and {second}")
    return [each[0] if each else None for each in held]


def _group_roll(
    files: Sequence[Path], one_output: bool, frames: int | None, saved: SavedEdits | None
) -> Shoot:
    """Group the files of one folder, or of one card, keeping to what the studio saved there."""
    folders = sorted({path.parent for path in files})
    chosen = [each for folder in folders for each in saved.brackets(folder)] if saved else []
    taken = {_stem(path) for bracket in chosen for path in bracket}
    found = group_files([path for path in files if _stem(path) not in taken], frames)
    if saved:
        split = [bracket for bracket in found.brackets if saved.is_split(bracket)]
        found.brackets = sorted(chosen + [each for each in found.brackets if each not in split])
        found.singles = sorted(found.singles + [path for bracket in split for path in bracket])
        lost = (error for folder in folders for error in saved.unreadable(folder))
        found.problems += [error for error in lost if str(error.args[0]).endswith(BRACKET_ENDING)]
    if found.brackets or len(found.singles) < 2:
        return found
    if one_output and not frames:
        return Shoot([in_name_order(without_twins(files))], problems=found.problems)
    # Without EXIF these may well be brackets, which must not be delivered frame by frame.
    if frames or not any(_has_exposure([path]) for path in found.singles):
        cause = "EXIF shows no bracket here; name the frames of one, or give --frames"
        cause = f"holds no run of {frames} frames" if frames else cause
        return Shoot(problems=[*found.problems, FileError(folders[0], cause)])
    return found


def _has_exposure(files: Sequence[Path]) -> bool:
    """Whether EXIF gives the exposure of them all."""
    return all(Shot.of(read_exif(path)).exposure is not None for path in files)


def _stem(path: Path) -> Path:
    return path.with_suffix("")


def without_twins(files: Sequence[Path]) -> list[Path]:
    """The files, less each JPEG that the camera saved beside a RAW file."""
    raws = {_stem(path) for path in files if path.suffix.lower() in RAW_SUFFIXES}
    return [
        path for path in files if path.suffix.lower() in RAW_SUFFIXES or _stem(path) not in raws
    ]


def is_merged(path: Path) -> bool:
    """Whether the file holds radiance, and so is not one exposure."""
    suffix = path.suffix.lower()
    return suffix in _MERGED_SUFFIXES or (suffix == ".dng" and Record.carried_by(path) is not None)
