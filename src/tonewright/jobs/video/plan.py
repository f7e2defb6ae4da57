"""Which of a command's inputs and outputs are videos, and what is made from what."""

import os
import re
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
from tonewright.jobs.batch.outcomes import frame_order
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job, gather, names_a_file, output_suffix, plan
from tonewright.jobs.record import Record
from tonewright.jobs.settings import Settings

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


@dataclass(frozen=True)
class VideoOptions:
    videos: bool = False
    """Take the clips in folders too."""
    fps: Fraction | None = None
    codec: str | None = None

    @classmethod
    def of(cls, videos: bool, fps: str | None, codec: str | None) -> "VideoOptions":
        return cls(videos, None if fps is None else frame_rate(fps), codec and codec_named(codec))


@dataclass
class VideoPlan:
    options: VideoOptions
    pictures: list[Path]
    """The inputs that are left to be mapped as pictures, with `output` and `extension`."""
    output: str | None
    extension: str | None
    jobs: list[Job] = field(default_factory=list)
    """A target that is no video is a pattern of frames. A source with no frames is a clip."""
    left_out: list[Path] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)

    @property
    def sources(self) -> list[Path]:
        return [*self.left_out, *(path for job in self.jobs for path in job.files)]


def plan_videos(
    inputs: Sequence[Path],
    output: str | None,
    extension: str | None,
    options: VideoOptions,
    settings: Settings,
    *,
    recursive: bool,
) -> VideoPlan:
    named = Path(output).suffix.lower() if output is not None and names_a_file(output) else None
    asked = None if extension is None else "." + extension.lower().lstrip(".")
    if named and asked and named != asked and {named, asked} & VIDEO_SUFFIXES:
        raise InputError(f"--format {extension} does not match the output's name, {output}")
    wanted = named or asked
    wants_video = wanted in VIDEO_SUFFIXES
    suffix = wanted if wanted and wants_video else default_suffix(options.codec)
    choose_codec(suffix, options.codec)
    result = VideoPlan(
        options, [], None if named and wants_video else output, None if wants_video else extension
    )

    if options.fps is not None:
        if wanted and not wants_video:
            raise InputError(f"--fps makes a video, not {wanted} files")
        _plan_frames(result, inputs, output, suffix, settings.name, recursive=recursive)
    else:
        clips = _sort_inputs(result, inputs, options, wants_video=wants_video, recursive=recursive)
        if wants_video and result.pictures and (named or not options.videos):
            raise InputError("to make a video from frames, give its rate, such as --fps 24")
        if named and clips and len(clips) + len(result.pictures) > 1:
            raise InputError(f"there are several inputs, so -o must be a folder, not {output}")
        roots = inputs if recursive else ()
        if clips and wanted and not wants_video and (named or not options.videos):
            result.jobs = _to_frames(
                clips, output, output_suffix(output, extension, settings.depth), settings.name
            )
        else:
            result.jobs = plan(clips, output, suffix, roots=roots, name=settings.name)

    makes_video = any(job.target.suffix.lower() in VIDEO_SUFFIXES for job in result.jobs)
    if options.codec is not None and not (makes_video or options.videos or result.problems):
        raise InputError("--codec is for videos")
    if makes_video and not result.pictures and (other := _for_pictures_only(settings)):
        raise InputError(f"--{other[0].replace('_', '-')} is for pictures, not videos")
    return result


def video_settings(settings: Settings) -> Settings:
    """Without those that only pictures take."""
    defaults = Settings()
    return replace(
        settings, **{name: getattr(defaults, name) for name in _for_pictures_only(settings)}
    )


def _for_pictures_only(settings: Settings) -> list[str]:
    return [
        name for name in ("depth", "gain_map", "gamut", "max_bytes") if name in settings.changed()
    ]


def _sort_inputs(
    result: VideoPlan,
    inputs: Sequence[Path],
    options: VideoOptions,
    *,
    wants_video: bool,
    recursive: bool,
) -> list[Path]:
    """The clips to map. The rest goes to `result`."""
    clips: list[Path] = []
    for path in inputs:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            found = _listed(path, CLIP_SUFFIXES, recursive)
            if not found or _listed(path, INPUT_SUFFIXES, recursive):
                result.pictures.append(path)
            elif not options.videos:
                result.problems.append(
                    FileError(path, "the folder holds only videos; add --videos")
                )
            if options.videos and found:
                clips += _without_outputs(found)
            else:
                result.left_out += found
        elif (suffix := path.suffix.lower()) in CLIP_SUFFIXES or (
            wants_video and suffix not in INPUT_SUFFIXES
        ):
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
    """Whoever gathers the pictures names a folder that cannot be listed."""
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
    if output is not None and names_a_file(output):
        if Pattern.of(Path(output)) is None:
            example = Path(output).with_suffix(f".####{suffix}")
            raise InputError(f"a clip has many frames; number them, as in -o '{example}'")
        return [Job(clips[0], Path(output))]
    jobs = plan(clips, output, suffix, name=name)
    # Thousands of frames do not belong beside the clip.
    folders = [
        job.target.parent / job.target.stem if output is None else job.target.parent for job in jobs
    ]
    return [
        Job(job.source, folder / f"{job.target.stem}.####{suffix}")
        for job, folder in zip(jobs, folders, strict=True)
    ]


def _plan_frames(
    result: VideoPlan,
    inputs: Sequence[Path],
    output: str | None,
    suffix: str,
    name: str | None,
    *,
    recursive: bool,
) -> None:
    """A video for each folder and each series of names; or the one that `output` names."""
    shots: dict[Path, list[Path]] = {}
    is_named = output is not None and names_a_file(output)
    for path in inputs:
        if os.path.isdir(path):  # noqa: PTH112
            found, problems = gather([path], recursive=recursive)
            # Tonewright's own pictures are frames too, if the folder holds no others.
            if not found and (found := _listed(path, INPUT_SUFFIXES, recursive)):
                problems = []
            result.problems += problems
            for frame in found:
                folder = (
                    frame.parent if frame.parent.name not in ("", "..") else frame.parent.resolve()
                )
                shots.setdefault(Path(f"{folder}{suffix}"), []).append(frame)
        elif path.suffix.lower() in CLIP_SUFFIXES:
            raise InputError(f"--fps is for frames; a clip such as {path} keeps its own timestamps")
        else:
            for frame in _expanded(path, result.problems):
                stem = frame.stem.rstrip("0123456789").rstrip("._- ") or "frames"
                shots.setdefault(frame.with_name(stem + suffix), []).append(frame)
    if is_named and shots:
        shots = {next(iter(shots)): [frame for frames in shots.values() for frame in frames]}
    for job in plan(list(shots), output, suffix, roots=inputs if recursive else (), name=name):
        frames = sorted(set(shots[job.source]), key=frame_order)
        if len(kinds := sorted({frame.suffix.lower() for frame in frames})) > 1:
            raise InputError(
                f"the frames are {' and '.join(kinds)} files; "
                f"name one kind, as in shot.####{kinds[0]}"
            )
        result.jobs.append(replace(job, source=frames[0], frames=tuple(frames)))
