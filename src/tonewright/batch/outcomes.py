"""The passes of a batch: on their own, matched to a reference, or as a sequence."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tonewright.batch.crew import Crew, Result, Task
from tonewright.batch.mapper import Lock, Mapper
from tonewright.batch.plan import Job
from tonewright.errors import FileError, TonewrightError
from tonewright.progress import report
from tonewright.sequence.timeline import Survey, steady

Outcome = tuple[Job, bool | TonewrightError]
"""True if the job's target was written, and False if that was already done."""


def separately(crew: Crew, jobs: Sequence[Job], lock: Lock | None = None) -> Iterator[Outcome]:
    return zip(jobs, crew(Mapper.map_file, ((job, lock) for job in jobs)), strict=True)


def matched(crew: Crew, mapper: Mapper, jobs: Sequence[Job], reference: Path) -> Iterator[Outcome]:
    if not jobs:
        return iter(())
    # The target's format decides how alpha is metered.
    job = Job(reference, jobs[0].target)
    if (survey := mapper.survey(job)) is None:
        raise FileError(reference, "is all black, so there is nothing to match")
    return separately(crew, jobs, Lock({"match": mapper.source_digest(job)[:16]}, survey.metering))


def in_sequence(crew: Crew, mapper: Mapper, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Every frame is surveyed before any is written, so the order of work changes nothing."""
    jobs = sorted(jobs, key=lambda job: frame_order(job.source))
    digests = list(_each(crew, Mapper.source_digest, jobs, "Checking"))
    readable = {job: each for job, each in zip(jobs, digests, strict=True) if isinstance(each, str)}
    lock = Lock({"sequence": hashlib.sha256("".join(readable.values()).encode()).hexdigest()[:16]})
    if not any(mapper.would_write(job, each, lock) for job, each in readable.items()):
        yield from separately(crew, jobs, lock)
        return

    failures: dict[Job, TonewrightError] = {}

    def surveys() -> Iterator[Survey | None]:
        for job, result in zip(jobs, _each(crew, Mapper.survey, jobs, "Metering"), strict=True):
            if isinstance(result, TonewrightError):
                failures[job] = result
            else:
                yield result

    meterings = steady(surveys())
    yield from failures.items()
    good = [job for job in jobs if job not in failures]
    calls = ((job, lock._replace(metering=each)) for job, each in zip(good, meterings, strict=True))
    yield from zip(good, crew(Mapper.map_file, calls), strict=True)


def frame_order(path: Path) -> list[list[str | int]]:
    """Numbers count as numbers. A camera's raw files and its JPEGs are not interleaved."""
    return [
        [int(run) if place % 2 else run for place, run in enumerate(re.split(r"(\d+)", part))]
        for part in (str(path.absolute().parent), path.suffix.lower(), path.stem.casefold())
    ]


def _each(
    crew: Crew, task: Task[Result], jobs: Sequence[Job], stage: str
) -> Iterator[Result | TonewrightError]:
    for done, result in enumerate(crew(task, ((job,) for job in jobs)), 1):
        report(stage, done, len(jobs))
        yield result
