"""How `tonewright map` goes through its inputs."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from tonewright.cli.console import checking_usage, note
from tonewright.cli.jobs import report_outcomes
from tonewright.cli.video import left_out_remark, video_outcomes
from tonewright.errors import InputError, TonewrightError
from tonewright.extras import needs_extra
from tonewright.image.strips import limit_threads, thread_count
from tonewright.jobs.batch.edited import with_one_operator, with_saved_edits
from tonewright.jobs.batch.mapper import Mapper
from tonewright.jobs.batch.outcomes import in_sequences, matched, separately
from tonewright.jobs.batch.workers import WorkerPool, attempt, local_pool
from tonewright.jobs.notices import noticing
from tonewright.jobs.plan import Job, gather, plan, report_leftovers
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings
from tonewright.jobs.video.plan import VideoPlan

_CORES_PER_JOB = 4


@dataclass(frozen=True)
class Batch:
    overwrite: bool
    recursive: bool
    sequence: bool
    match: Path | None
    jobs: int | None
    scheduler: str | None
    device: str
    edits: bool
    given: frozenset[str]
    """The settings on the command line, which win over saved edits."""

    def __post_init__(self) -> None:
        if self.sequence and self.match is not None:
            raise InputError("--match fixes what --sequence would steady; give one of them")
        if self.jobs is not None and self.scheduler is not None:
            raise InputError("--jobs is for this machine; on a cluster, the workers decide")

    def run(
        self,
        inputs: Sequence[Path],
        output: str | None,
        suffix: str,
        settings: Settings,
        clips: VideoPlan,
        hashing: Mapping[Path, Future[str]],
    ) -> NoReturn:
        with checking_usage(), noticing(note):
            sources, unread = gather(clips.pictures, recursive=self.recursive, output=output)
            roots = inputs if self.recursive else ()
            planned = plan(sources, output, suffix, roots=roots, name=settings.name)
            report_leftovers(planned, settings.name)
            if self.scheduler is not None:
                planned, settings = list(map(_from_any_folder, planned)), settings.absolute()
            at_once = max(1, min(self.jobs or thread_count() // _CORES_PER_JOB, len(planned)))
            limit_threads(-(-thread_count() // at_once))
            protected = sources if self.match is None else [*sources, self.match]
            replacement = Replacement([*protected, *clips.sources], overwrite=self.overwrite)
            mapper = Mapper(settings, replacement, self.device, hashing=hashing)
            if self.sequence or self.match is not None or clips.jobs:
                mapper.check_lockable()

        refusals = {job: attempt(replacement.protect_inputs, job.target) for job in planned}
        jobs = [job for job, refusal in refusals.items() if refusal is None]
        problems: list[TonewrightError] = [
            *unread,
            *clips.problems,
            *filter(None, refusals.values()),
        ]
        with noticing(note):
            jobs, reference = self._edited(jobs, settings, suffix, problems)
        videos = video_outcomes(clips, mapper, reference, self.given if self.edits else None)
        with self._workers(mapper, at_once, len(jobs)) as workers, closing(videos):
            if self.sequence:
                outcomes = in_sequences(workers, mapper, jobs, by_folder=self.recursive)
            elif reference is not None:
                outcomes = matched(workers, mapper, jobs, reference)
            else:
                outcomes = separately(workers, jobs)
            outcomes, total = itertools.chain(outcomes, videos), len(jobs) + len(clips.jobs)
            report_outcomes("Mapping", outcomes, total, problems, left_out_remark(clips))

    def _edited(
        self, jobs: list[Job], settings: Settings, suffix: str, problems: list[TonewrightError]
    ) -> tuple[list[Job], Job | None]:
        """The jobs with their saved edits, and a job that stands for the image to match."""
        # The target's format decides how alpha is metered.
        references = [] if self.match is None else [Job(self.match, Path(f"reference{suffix}"))]
        if self.edits:
            references, unusable = with_saved_edits(references, settings, self.given)
            if unusable:
                raise unusable[0]
            jobs, unusable = with_saved_edits(jobs, settings, self.given)
            problems += unusable
            if self.sequence or references:
                both = with_one_operator([*jobs, *references], settings)
                jobs, references = both[: len(jobs)], both[len(jobs) :]
        return jobs, next(iter(references), None)

    def _workers(
        self, mapper: Mapper, at_once: int, files: int
    ) -> AbstractContextManager[WorkerPool]:
        if files > 1:
            mapper.unload()
        if self.scheduler is None:
            return local_pool(mapper, at_once, files)
        with needs_extra("cluster"):
            from tonewright.jobs.batch.cluster import cluster_pool
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        return cluster_pool(mapper, self.scheduler, note)


def _from_any_folder(job: Job) -> Job:
    """The job with absolute paths, since workers have their own working folders."""
    return replace(job, source=job.source.absolute(), target=job.target.absolute())
