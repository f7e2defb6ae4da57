"""From a clip, or files of frames, to a finished video or its frames."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.development import Geometry
from tonewright.io.atomic import is_read_only, remove_leftovers
from tonewright.io.checksum import digest
from tonewright.io.refusals import BASE_LAYER
from tonewright.io.video.formats import CODECS, VIDEO_SUFFIXES, Timing, choose_codec
from tonewright.io.video.frame import Frame
from tonewright.io.video.reader import Clip
from tonewright.io.video.tags import Privacy, is_intact, read_additions, read_record
from tonewright.io.video.writer import TimedPicture, VideoSpec, encode
from tonewright.io.write.record import Output, Record, inspect_image
from tonewright.jobs.batch.outcomes import Outcome, lock_to
from tonewright.jobs.batch.workers import local_pool
from tonewright.jobs.convert import Lock, Mapper, backdrop
from tonewright.jobs.edits import with_saved_edits
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Outdated
from tonewright.jobs.settings import Settings
from tonewright.jobs.video.frames import FrameMapper, Series
from tonewright.jobs.video.plan import Pattern, VideoPlan, video_settings


def map_videos(
    mapper: Mapper, plan: VideoPlan, reference: Job | None, given: Collection[str] | None
) -> Iterator[Outcome]:
    """With a `reference`, every frame is exposed as that image.

    Unless `given` is None, a video takes the edit that is saved for its first frame's file.
    """
    match = None if reference is None else lock_to(reference, mapper)
    with local_pool(mapper, 1, len(plan.jobs)) as workers:
        for job in plan.jobs:
            if job.frames and given is not None:
                edited, problems = with_saved_edits([job], mapper.settings, given)
                if problems:
                    yield job, problems[0]
                    continue
                job = replace(job, settings=edited[0].settings)
            yield job, next(workers(_map_video, [(job, plan.fps, plan.codec, match)]))


def _map_video(
    mapper: Mapper, job: Job, fps: Fraction | None, codec: str | None, match: Lock | None
) -> bool:
    """Write the job's target. False if that was already done."""
    try:
        with within_memory(job.source):
            if job.target.suffix.lower() in VIDEO_SUFFIXES:
                return _to_video(mapper, job, fps, codec, match)
            return _to_frames(mapper, job, match)
    except InputError as error:
        raise FileError(job.source, error) from error


def _inspect_video(path: Path) -> Output | None:
    """Read a video's record, and check its tracks and tags. None if it has no record."""
    if (record := Record.parse(read_record(path))) is None:
        return None
    return Output(record, "intact" if is_intact(path) else "changed", read_additions(path))


def _to_video(
    mapper: Mapper, job: Job, fps: Fraction | None, codec: str | None, match: Lock | None
) -> bool:
    settings = video_settings(job.settings or mapper.settings)
    codec = choose_codec(job.target.suffix.lower(), codec)
    recorded = {"codec": codec} | (match.recorded if match else {})
    if fps is not None:
        series, timing = Series.of_files(job.frames, settings), Timing(1 / fps, fps)
        recorded["fps"] = str(fps)
    else:
        clip = _clip(job.source, settings)
        series, timing = Series.of_clip(clip), clip.timing
    record = mapper.record_for(job.source, digest(job.files), settings, Lock(recorded))
    claim = mapper.replacement.claim(job.target, record, named=job.named, inspect=_inspect_video)
    if claim is None:
        return False
    frames = _frame_mapper(mapper, job, settings)

    def pictures() -> Iterator[TimedPicture]:
        is_420 = CODECS[codec].pixel_format.startswith("yuv420")
        for number, (item, metering) in enumerate(
            series.steadied(frames, match and match.metering)
        ):
            picture = frames.render_for_video(item, metering, is_420=is_420)
            if isinstance(item.frame, Frame):
                yield TimedPicture(picture, item.frame.time, item.frame.duration)
            else:
                yield TimedPicture(picture, number)

    spec = VideoSpec(
        timing,
        codec,
        settings.quality,
        None if job.frames else job.source,
        Privacy(settings.strip_metadata, settings.strip_location),
        settings.copyright,
        str(record),
        claim.additions,
        is_reframed=replace(settings.geometry, lens=True) != Geometry(),
    )
    with claim.part_file() as partial:
        for part in encode(partial, pictures(), spec):
            notice(f"{job.source}: left out {part}")
    if (frame := _before_gap(job.frames)) is not None:
        notice(f"{job.target}: frames are missing after {frame.name}, and the video skips them")
    return claim.written


def _before_gap(frames: Sequence[Path]) -> Path | None:
    """The first frame whose successor's number is further on than is usual in the series."""
    numbers = [int((re.findall("[0-9]+", frame.stem) or ["0"])[-1]) for frame in frames]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    usual = min((step for step in steps if step > 0), default=0)
    return next((frame for frame, step in zip(frames, steps, strict=False) if step > usual), None)


def _to_frames(mapper: Mapper, job: Job, match: Lock | None) -> bool:
    """Frames that are already there are skipped, so an interrupted run goes on."""
    settings, pattern = mapper.settings, Pattern.of(job.target)
    assert pattern is not None
    series, source_digest = Series.of_clip(_clip(job.source, settings)), digest([job.source])
    frames, written = _frame_mapper(mapper, job, settings), False
    refusals: list[FileError] = []
    for number, steadied in enumerate(series.steadied(frames, match and match.metering), 1):
        lock = Lock({"frame": str(number)} | (match.recorded if match else {}))
        record = mapper.record_for(job.source, source_digest, settings, lock)
        try:
            claim = mapper.replacement.claim(pattern.frame(number), record, named=False)
        except Outdated:
            raise
        except FileError as refusal:
            refusals.append(refusal)
            continue
        if claim is not None:
            picture, scene = frames.render(*steadied, f"uint{settings.depth}")
            written |= claim.write(picture, source=scene, **settings.write_options())
    remove_leftovers(map(pattern.frame, range(1, series.count + 1)))
    _clear_tail(pattern, series.count, overwrite=mapper.replacement.overwrite)
    if refusals:
        # The usual advice, to name the file with -o, does not fit one frame of a clip.
        frame, cause = refusals[0].args
        others = f", as are {len(refusals) - 1} more" if refusals[1:] else ""
        raise FileError(frame, f"{cause.partition(';')[0]}; it is kept{others}, until moved away")
    return written


def _clear_tail(pattern: Pattern, count: int, *, overwrite: bool) -> None:
    """Deal with frames beyond a clip's last, which would play as part of it.

    `overwrite` removes the untouched ones that a longer clip left. Any others are named.
    """
    tail = {number: path for number, path in pattern.existing().items() if number > count}
    removed = 0
    for number, path in list(tail.items()) if overwrite else []:
        output = inspect_image(path)
        if output is None or output.condition != "intact" or output.additions:
            continue
        if output.record.settings.get("frame") == str(number) and not is_read_only(path):
            with suppress(OSError):
                path.unlink()
                del tail[number]
                removed += 1
    if removed:
        notice(f"{pattern.folder}: removed {removed} old frames beyond this clip's {count}")
    if tail:
        first, more = tail[min(tail)], f", with {len(tail) - 1} more" if len(tail) > 1 else ""
        notice(f"{first}: lies beyond this clip's {count} frames{more}, and is left alone")


def _clip(path: Path, settings: Settings) -> Clip:
    if settings.layer not in (None, BASE_LAYER):
        raise FileError(path, f"a clip has no layer {settings.layer!r}")
    return Clip(path, settings.colorspace, settings.input_ocio)


def _frame_mapper(mapper: Mapper, job: Job, settings: Settings) -> FrameMapper:
    behind = backdrop(job.target.suffix, settings)
    return FrameMapper(mapper.operator_for(settings), settings, behind)
