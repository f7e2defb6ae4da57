"""`tonewright map`."""

import logging
import sys
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from tonewright.brackets.settings import Merging
from tonewright.cli.console import checking_usage, note, report_outcomes
from tonewright.cli.options import DEVICE, NO_EDITS, argument, option, output_option, with_settings
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.io.checksum import digest_ahead
from tonewright.io.video.formats import CODECS, VIDEO_SUFFIXES
from tonewright.jobs.settings import Settings
from tonewright.options import options_of

_CORES_PER_JOB = 4
_batch, _video = partial(option, panel="Batches"), partial(option, panel="Video")


@with_settings(Settings().flat().keys() - options_of(Merging))
def command(
    settings: Settings,
    given: set[str],
    inputs: list[Path] = argument("Images, clips or folders.", metavar="INPUT..."),
    output: str | None = output_option(
        None, "A file, or a folder. Default: NAME_toned.jpg beside the input.", "--output", "-o"
    ),
    device: str = DEVICE,
    extension: str | None = output_option(
        None,
        "jpg, png, tif, webp, avif; mp4, mov, mkv, webm; cube, for a LUT. "
        "Default: jpg (png at 16 bits), mp4.",
        "--format",
    ),
    overwrite: bool = output_option(
        False, "Replace outputs made from other sources or settings.", "--overwrite"
    ),
    no_edits: bool = NO_EDITS,
    recursive: bool = _batch(
        False, "Take subfolders too, and keep their layout.", "--recursive", "-r"
    ),
    sequence: bool = _batch(False, "Keep the frames steady, as one shot.", "--sequence"),
    match: Path | None = _batch(None, "Expose every image as this one.", metavar="REFERENCE"),
    at_once: int | None = _batch(
        None, "Images at once. Default: one for every four cores.", "--jobs", min=1, max=256
    ),
    scheduler: str | None = _batch(None, "Run on this Dask cluster.", metavar="ADDRESS"),
    videos: bool = _video(False, "Map the clips in folders too.", "--videos"),
    fps: str | None = _video(
        None,
        "Make a video at this rate from a folder of frames, or a pattern: shot.####.exr.",
        metavar="RATE",
    ),
    codec: str | None = _video(None, f"One of {', '.join(CODECS)}. Default: h264; av1 in WebM."),
) -> None:
    """Tone-map HDR images and clips into ordinary pictures and videos."""
    # Hashing does not hold Python's lock, so a lone image is hashed while the libraries load.
    is_lone = len(inputs) == 1 and not scheduler and inputs[0].suffix.lower() not in VIDEO_SUFFIXES
    hashing = {inputs[0]: digest_ahead(inputs[0])} if is_lone else {}

    from tonewright.image.strips import limit_threads, thread_count
    from tonewright.jobs.batch.outcomes import in_sequences, matched, separately
    from tonewright.jobs.batch.workers import attempt, local_pool
    from tonewright.jobs.convert import Mapper, check_output
    from tonewright.jobs.edits import with_one_operator, with_saved_edits
    from tonewright.jobs.plan import Job, gather, output_suffix, plan, report_leftovers
    from tonewright.jobs.replacement import Replacement
    from tonewright.jobs.video.plan import plan_videos

    with checking_usage():
        if sequence and match is not None:
            raise InputError("--match fixes what --sequence would steady; give one of them")
        if at_once is not None and scheduler is not None:
            raise InputError("--jobs is for this machine; on a cluster, the workers decide")
        clips = plan_videos(
            inputs,
            output,
            extension,
            settings,
            videos=videos,
            fps=fps,
            codec=codec,
            recursive=recursive,
        )
        suffix = output_suffix(clips.output, clips.extension, settings.depth, lut=True)
        check_output(suffix, settings)
        sources, unread = gather(clips.pictures, recursive=recursive, output=clips.output)
        roots = inputs if recursive else ()
        jobs = plan(sources, clips.output, suffix, roots=roots, name=settings.name)
        report_leftovers(jobs, settings.name)
        if scheduler is not None:
            # Workers have their own working folders.
            jobs = [
                replace(job, source=job.source.absolute(), target=job.target.absolute())
                for job in jobs
            ]
            settings = settings.absolute()
        at_once = max(1, min(at_once or thread_count() // _CORES_PER_JOB, len(jobs)))
        limit_threads(-(-thread_count() // at_once))
        protected = [*sources, *clips.sources, *filter(None, [match])]
        replacement = Replacement(protected, overwrite=overwrite)
        mapper = Mapper(settings, replacement, device, hashing=hashing)
        if sequence or match is not None or clips.jobs:
            mapper.check_lockable()

    # A file that cannot be mapped is reported, and the others go on.
    refusals = {job: attempt(replacement.protect_inputs, job.target) for job in jobs}
    jobs = [job for job, refusal in refusals.items() if refusal is None]
    problems = [*unread, *clips.problems, *filter(None, refusals.values())]
    # The target's format decides how alpha is metered.
    references = [] if match is None else [Job(match, Path(f"reference{suffix}"))]
    if not no_edits:
        references, unusable = with_saved_edits(references, settings, given)
        if unusable:
            raise unusable[0]
        jobs, unusable = with_saved_edits(jobs, settings, given)
        problems += unusable
        if sequence or references:
            both = with_one_operator([*jobs, *references], settings)
            jobs, references = both[: len(jobs)], both[len(jobs) :]
    reference = next(iter(references), None)

    if clips.jobs:
        with needs_extra("video"):
            from tonewright.jobs.video.convert import map_videos
    if len(jobs) > 1:
        mapper.unload()
    if scheduler is None:
        pool = local_pool(mapper, at_once, len(jobs))
    else:
        with needs_extra("cluster"):
            from tonewright.jobs.batch.cluster import cluster_pool
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        pool = cluster_pool(mapper, scheduler, note)

    def all_outcomes() -> Generator:
        if sequence:
            yield from in_sequences(workers, mapper, jobs, by_folder=recursive)
        elif reference is not None:
            yield from matched(workers, mapper, jobs, reference)
        else:
            yield from separately(workers, jobs)
        if clips.jobs:
            # The pictures, which shared the cores, are done by now.
            limit_threads(sys.maxsize)
            yield from map_videos(mapper, clips, reference, None if no_edits else given)

    count = len(clips.left_out)
    remark = f"{count} video{'s' * (count > 1)} left out (add --videos)" if count else ""
    with pool as workers, closing(all_outcomes()) as outcomes:
        report_outcomes("Mapping", outcomes, len(jobs) + len(clips.jobs), problems, remark)
