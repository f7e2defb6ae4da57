"""Which of a command's inputs and outputs are videos, and what is made from what."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Self

from tonewright.errors import FileError, InputError
from tonewright.extras import needs_extra
from tonewright.io.read.reader import INPUT_SUFFIXES, find_images
from tonewright.io.video.formats import (
    CLIP_SUFFIXES,
    VIDEO_SUFFIXES,
    choose_codec,
    codec_named,
    default_suffix,
    frame_rate,
)
from tonewright.io.write.record import Record
from tonewright.jobs.batch.outcomes import frame_order
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job, gather, names_a_file, output_suffix, plan
from tonewright.jobs.settings import Settings

_FOR_PICTURES_ONLY = {"depth", "gain_map", "gamut", "max_bytes"}
_LAST_PLACEHOLDER = re.compile(r"(.*)(?:(?<!#)(#+)|%(0\d{1,2})?d)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Pattern:
    """A name such as shot.####.exr or shot.%04d.exr, which stands for numbered frames."""

    folder: Path
    before: str
    digits: int
    after: str

    @classmethod
    def of(cls, path: Path) -> Self | None:
        """None if the name has no place for a number."""
        if (found := _LAST_PLACEHOLDER.fullmatch(path.name)) is None:
            return None
        before, hashes, digits, after = found.groups()
        return cls(path.parent, before, len(hashes) if hashes else int(digits or 1), after)

    def frame(self, number: int) -> Path:
        return self.folder / f"{self.before}{number:0{self.digits}d}{self.after}"

    def existing(self) -> dict[int, Path]:
        """The frames on the disk, in order. Any padding will do."""
        name = re.compile(f"{re.escape(self.before)}([0-9]+){re.escape(self.after)}")
        try:
            matches = filter(None, map(name.fullmatch, sorted(os.listdir(self.folder))))  # noqa: PTH208
        except OSError as error:
            raise FileError(self.folder, error.strerror) from error
        frames: dict[int, Path] = {}
        for found in matches:
            number, path = int(found[1]), self.folder / found[0]
            if number not in frames or path == self.frame(number):
                frames[number] = path
        return dict(sorted(frames.items()))


@dataclass
class VideoPlan:
    """The videos and frames that a command makes, and the inputs that it leaves to pictures."""

    fps: Fraction | None
    codec: str | None
    output: str | None
    """With `extension`, what the command's options mean for `pictures`."""
    extension: str | None
    pictures: list[Path] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    """A target that is no video is a pattern of frames. A source with no frames is a clip."""
    left_out: list[Path] = field(default_factory=list)
    """The clips in folders that were not asked for."""
    problems: list[FileError] = field(default_factory=list)

    @property
    def sources(self) -> list[Path]:
        return [*self.left_out, *(path for job in self.jobs for path in job.files)]


def plan_videos(
    inputs: Sequence[Path],
    output: str | None,
    extension: str | None,
    settings: Settings,
    *,
    videos: bool,
    fps: str | None,
    codec: str | None,
    recursive: bool,
) -> VideoPlan:
    """Plan the part of `map` that concerns videos. With `videos`, the clips in folders count."""
    rate, codec = None if fps is None else frame_rate(fps), codec and codec_named(codec)
    named = Path(output).suffix.lower() if output is not None and names_a_file(output) else None
    asked = None if extension is None else "." + extension.lower().lstrip(".")
    if named and asked and named != asked and {named, asked} & VIDEO_SUFFIXES:
        raise InputError(f"--format {extension} does not match the output's name, {output}")
    wanted = named or asked
    wants_video = wanted in VIDEO_SUFFIXES
    suffix = wanted if wanted and wants_video else default_suffix(codec)
    choose_codec(suffix, codec)
    result = VideoPlan(rate, codec, output, extension)
    if wants_video:
        result.output, result.extension = None if named else output, None

    roots = inputs if recursive else ()
    if rate is not None:
        if wanted and not wants_video:
            raise InputError(f"--fps makes a video, not {wanted} files")
        shots = _find_shots(inputs, suffix, recursive, result.problems)
        if named and shots:
            shots = {next(iter(shots)): [frame for frames in shots.values() for frame in frames]}
        jobs = plan(list(shots), output, suffix, roots=roots, name=settings.name)
        result.jobs = [_with_frames(job, shots[job.source]) for job in jobs]
    else:
        clips = _sort_inputs(result, inputs, videos, wants_video, recursive)
        if wants_video and result.pictures and (named or not videos):
            raise InputError("to make a video from frames, give its rate, such as --fps 24")
        if named and clips and len(clips) + len(result.pictures) > 1:
            raise InputError(f"there are several inputs, so -o must be a folder, not {output}")
        if clips and wanted and not wants_video and (named or not videos):
            suffix = output_suffix(output, extension, settings.depth)
            result.jobs = _to_frames(clips, output, suffix, settings.name)
        else:
            result.jobs = plan(clips, output, suffix, roots=roots, name=settings.name)

    makes_video = any(job.target.suffix.lower() in VIDEO_SUFFIXES for job in result.jobs)
    if codec is not None and not (makes_video or videos or result.problems):
        raise InputError("--codec is for videos")
    unused = _FOR_PICTURES_ONLY & settings.changed().keys()
    if makes_video and unused and not result.pictures:
        raise InputError(f"--{min(unused).replace('_', '-')} is for pictures, not videos")
    return result


def video_settings(settings: Settings) -> Settings:
    """The settings, with those that only pictures take at their defaults."""
    return replace(settings, **{name: getattr(Settings(), name) for name in _FOR_PICTURES_ONLY})


def _sort_inputs(
    result: VideoPlan, inputs: Sequence[Path], videos: bool, wants_video: bool, recursive: bool
) -> list[Path]:
    """The clips to map. The rest goes to `result`."""
    clips: list[Path] = []
    for path in inputs:
        suffix = path.suffix.lower()
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            found = _listed(path, CLIP_SUFFIXES, recursive)
            if not found or _listed(path, INPUT_SUFFIXES, recursive):
                result.pictures.append(path)
            elif not videos:
                cause = "the folder holds only videos; add --videos"
                result.problems.append(FileError(path, cause))
            if videos and found:
                clips += _without_outputs(found)
            else:
                result.left_out += found
        elif suffix in CLIP_SUFFIXES or (wants_video and suffix not in INPUT_SUFFIXES):
            clips.append(path)
        else:
            result.pictures += _expanded(path, result.problems)
    # A second `map *` also names what the first one wrote.
    if len(clips) > 1 and (sources := _without_outputs(clips)) and sources != clips:
        notice(f"left out {len(clips) - len(sources)} of the named videos, which Tonewright made")
        clips = sources
    unique = {os.path.realpath(clip): clip for clip in clips}
    result.left_out = [path for path in result.left_out if os.path.realpath(path) not in unique]
    return list(unique.values())


def _listed(folder: Path, suffixes: frozenset[str], recursive: bool) -> list[Path]:
    """The folder's files of these kinds. If it cannot be listed, `gather` reports that."""
    return find_images(folder, recursive=recursive, on_error=lambda _: None, suffixes=suffixes)


def _without_outputs(clips: list[Path]) -> list[Path]:
    """The clips that Tonewright did not make."""
    with needs_extra("video"):
        from tonewright.io.video.tags import read_record
    return [clip for clip in clips if Record.parse(read_record(clip)) is None]


def _expanded(path: Path, problems: list[FileError]) -> list[Path]:
    """The frames that a pattern stands for. A file that has such a name is itself."""
    if os.path.lexists(path) or (pattern := Pattern.of(path)) is None:
        return [path]
    try:
        if frames := pattern.existing():
            return list(frames.values())
        problems.append(FileError(path, "no such file, and no frames are numbered like this"))
    except FileError as error:
        problems.append(error)
    return []


def _to_frames(clips: list[Path], output: str | None, suffix: str, name: str | None) -> list[Job]:
    """A job for each clip, whose target is a pattern of frames."""
    if output is not None and names_a_file(output):
        if Pattern.of(Path(output)) is None:
            example = Path(output).with_suffix(f".####{suffix}")
            raise InputError(f"a clip has many frames; number them, as in -o '{example}'")
        return [Job(clips[0], Path(output))]
    jobs = []
    for job in plan(clips, output, suffix, name=name):
        # Thousands of frames do not belong beside the clip.
        folder = job.target.with_suffix("") if output is None else job.target.parent
        jobs.append(Job(job.source, folder / f"{job.target.stem}.####{suffix}"))
    return jobs


def _find_shots(
    inputs: Sequence[Path], suffix: str, recursive: bool, problems: list[FileError]
) -> dict[Path, list[Path]]:
    """The frames of each folder and of each series of names, under a name for their video."""
    shots = defaultdict(list)
    for path in inputs:
        if os.path.isdir(path):  # noqa: PTH112
            found, unread = gather([path], recursive=recursive)
            # Tonewright's own pictures are frames too, if the folder holds no others.
            if found or not (found := _listed(path, INPUT_SUFFIXES, recursive)):
                problems += unread
            for frame in found:
                folder = frame.parent.resolve() if frame.parent.name in ("", "..") else frame.parent
                shots[Path(f"{folder}{suffix}")].append(frame)
        elif path.suffix.lower() in CLIP_SUFFIXES:
            raise InputError(f"--fps is for frames; a clip such as {path} keeps its own timestamps")
        else:
            for frame in _expanded(path, problems):
                stem = frame.stem.rstrip("0123456789").rstrip("._- ") or "frames"
                shots[frame.with_name(stem + suffix)].append(frame)
    return shots


def _with_frames(job: Job, frames: Sequence[Path]) -> Job:
    """The job with these frames, each once and in order."""
    frames = sorted(set(frames), key=frame_order)
    if len(kinds := sorted({frame.suffix.lower() for frame in frames})) > 1:
        advice = f"name one kind, as in shot.####{kinds[0]}"
        raise InputError(f"the frames are {' and '.join(kinds)} files; {advice}")
    return replace(job, source=frames[0], frames=tuple(frames))
