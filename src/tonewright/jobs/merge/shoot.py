"""Which brackets a command's arguments stand for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tonewright.brackets.grouping import Shot, group
from tonewright.brackets.merge import as_bracket, find_frame, in_name_order
from tonewright.errors import FileError, InputError
from tonewright.io.read.reader import RAW_SUFFIXES, read_exif
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.plan import gather
from tonewright.jobs.record import Record
from tonewright.jobs.sidecar import BRACKET_ENDING

_MERGED_SUFFIXES = frozenset({".exr", ".sxr", ".hdr", ".pic", ".rgbe", ".xyze", ".pfm"})


@dataclass
class Shoot:
    brackets: list[list[Path]] = field(default_factory=list)
    """Each in name order."""
    singles: list[Path] = field(default_factory=list)
    """Photographs in a folder that belong to no bracket."""
    photographs: list[Path] = field(default_factory=list)
    """All of them, used or not."""
    problems: list[FileError] = field(default_factory=list)

    def add(self, other: "Shoot") -> None:
        self.brackets += other.brackets
        self.singles += other.singles
        self.problems += other.problems


def find_brackets(
    inputs: Sequence[Path],
    *,
    one_output: bool,
    frames: int | None = None,
    saved: SavedEdits | None = None,
) -> Shoot:
    """The files that are named make one bracket, and each folder is grouped by itself.

    A number of `frames` overrules EXIF and the `saved` groups, and also divides the named files.
    """
    folders = {os.path.realpath(path): path for path in inputs if os.path.isdir(path)}  # noqa: PTH112
    named = [path for path in inputs if os.path.realpath(path) not in folders]
    shoot = Shoot(photographs=list(named))
    if len(named) == 1 and not os.path.lexists(named[0]):
        shoot.problems.append(FileError(named[0], "no such file or folder"))
    elif named and frames and frames != len(named):
        if len(named) % frames:
            raise InputError(f"{len(named)} files do not make brackets of {frames} frames")
        shoot.add(group_files(named, frames))
    elif named:
        shoot.brackets.append(as_bracket(named))
    for folder in folders.values():
        _add_folder(shoot, folder, one_output, frames, None if frames else saved)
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


def references_of(brackets: Sequence[Sequence[Path]], wanted: Sequence[Path]) -> list[Path | None]:
    """For each bracket, the one of `wanted` that it holds."""
    chosen = {find_frame(each, [path for paths in brackets for path in paths]) for each in wanted}
    held = [[path for path in bracket if path in chosen] for bracket in brackets]
    for first, second, *_ in (each for each in held if len(each) > 1):
        raise InputError(f"a bracket has one reference, not both {first} and {second}")
    return [each[0] if each else None for each in held]


def _add_folder(
    shoot: Shoot, folder: Path, one_output: bool, frames: int | None, saved: SavedEdits | None
) -> None:
    files, problems = gather([folder])
    files = [path for path in files if not is_merged(path)]
    shoot.photographs += files
    chosen = saved.brackets(folder) if saved else []
    taken = {path.stem for bracket in chosen for path in bracket}
    found = group_files([path for path in files if path.stem not in taken], frames)
    if saved:
        split = [bracket for bracket in found.brackets if saved.is_split(bracket)]
        found.brackets = sorted(chosen + [each for each in found.brackets if each not in split])
        found.singles = sorted(found.singles + [path for bracket in split for path in bracket])
        lost = saved.unreadable(folder)
        problems += [error for error in lost if str(error.args[0]).endswith(BRACKET_ENDING)]
    if not found.brackets:
        every, found.singles = without_twins(files), []
        if one_output and not frames and len(every) > 1:
            found = Shoot([in_name_order(every)])
        elif not problems and not found.problems:
            cause = "EXIF shows no bracket here; name the frames of one, or give --frames"
            problems.append(
                FileError(folder, f"holds no run of {frames} frames" if frames else cause)
            )
    shoot.problems += problems
    shoot.add(found)


def without_twins(files: Sequence[Path]) -> list[Path]:
    raws = {path.with_suffix("") for path in files if path.suffix.lower() in RAW_SUFFIXES}
    return [
        path
        for path in files
        if path.suffix.lower() in RAW_SUFFIXES or path.with_suffix("") not in raws
    ]


def is_merged(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _MERGED_SUFFIXES or (suffix == ".dng" and Record.carried_by(path) is not None)
