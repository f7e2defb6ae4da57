"""The passes of a batch: on their own, matched to a reference, or as a sequence."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, repeat
from pathlib import Path

import cv2
import numpy as np

from tonewright.errors import FileError, TonewrightError
from tonewright.image.development import AUTO, Development, Geometry
from tonewright.io.read.reader import RAW_SUFFIXES
from tonewright.jobs.batch.workers import Result, Task, WorkerPool
from tonewright.jobs.convert import Lock, Mapper
from tonewright.jobs.plan import Job, counting_order
from tonewright.jobs.sequence.timeline import Survey, metering_interval, steady
from tonewright.jobs.settings import Settings
from tonewright.options import options_of
from tonewright.progress import report
from tonewright.tone.metering import Metering

Outcome = tuple[Job, bool | TonewrightError]
"""True if the job's target was written, and False if that was already done."""

# A larger step in a camera's exposure is a cut. A smaller one is spread with this deviation.
_LARGEST_STEP_STOPS, _RAMP_FRAMES = 1.5, 16
_METERED = {
    *options_of(Development),
    *options_of(Geometry),
    *("metering", "preset", "layer", "colorspace", "panorama"),
}


def separately(
    workers: WorkerPool, jobs: Sequence[Job], lock: Lock | None = None
) -> Iterator[Outcome]:
    """Map each job on its own, under the `lock` if there is one."""
    return zip(jobs, workers(Mapper.map_file, ((job, lock) for job in jobs)), strict=True)


def matched(
    workers: WorkerPool, mapper: Mapper, jobs: Sequence[Job], reference: Job
) -> Iterator[Outcome]:
    """Map every job with the reference's metering."""
    if not jobs:
        return iter(())
    return separately(workers, jobs, lock_to(reference, mapper))


def lock_to(reference: Job, mapper: Mapper) -> Lock:
    """Meter the reference, for other pictures to keep to."""
    if (survey := mapper.survey(reference)) is None:
        raise FileError(reference.source, "is all black, so there is nothing to match")
    name = _digest_of_metered({reference: mapper.source_digest(reference)}, mapper.settings)
    return Lock({"match": name}, survey.metering)


def in_sequences(
    workers: WorkerPool, mapper: Mapper, jobs: Sequence[Job], *, by_folder: bool
) -> Iterator[Outcome]:
    """Map each type of file as a steady sequence; with `by_folder`, each folder too."""
    sequences: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: frame_order(job.source)):
        key = (job.source.suffix.lower(), by_folder and job.source.parent)
        sequences.setdefault(key, []).append(job)
    for frames in sequences.values():
        if frames[0].source.suffix.lower() in RAW_SUFFIXES:
            found = workers(Mapper.camera_exposure, ((job,) for job in frames))
            gains = ramp_gains([each if isinstance(each, float) else None for each in found])
            frames = [replace(job, gain=gain) for job, gain in zip(frames, gains, strict=True)]
        yield from _in_sequence(workers, mapper, frames)


def ramp_gains(exposures: Sequence[float | None]) -> list[float]:
    """For each frame, the factor that turns the steps of a camera's exposure into a smooth ramp."""
    steps = np.diff(np.log2([each or np.nan for each in exposures]))
    stops = np.r_[0, np.where(np.abs(steps) <= _LARGEST_STEP_STOPS, steps, 0).cumsum()][None]
    ramp = cv2.GaussianBlur(stops, (0, 1), _RAMP_FRAMES, borderType=cv2.BORDER_REPLICATE)
    return np.exp2(ramp - stops)[0].tolist()


def _in_sequence(workers: WorkerPool, mapper: Mapper, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Survey every frame and then write them, so that the order of work changes nothing."""
    digests: dict[Job, str] = {}
    failures: dict[Job, TonewrightError] = {}

    def succeeded(
        task: Task[Result], stage: str, *columns: Iterable[object]
    ) -> Iterator[tuple[Job, Result]]:
        remaining = [job for job in jobs if job not in failures]
        results = workers(task, zip(remaining, *columns, strict=False))
        for done, (job, result) in enumerate(zip(remaining, results, strict=True), 1):
            report(stage, done, len(remaining))
            if isinstance(result, TonewrightError):
                failures[job] = result
                digests.pop(job, None)
            else:
                yield job, result

    def recorded() -> dict[str, str]:
        return {"sequence": _digest_of_metered(digests, mapper.settings)}

    digests.update(succeeded(Mapper.source_digest, "Checking"))
    lock = Lock(recorded())
    if not any(mapper.would_write(job, digest, lock) for job, digest in digests.items()):
        yield from separately(workers, jobs, lock)
        return

    levelling = (
        job for job in digests if (job.settings or mapper.settings).geometry.perspective == AUTO
    )
    levels = (next(workers(Mapper.level, [(job,)])) for job in levelling)
    level = next((each for each in levels if isinstance(each, Geometry)), None)

    # One frame of a panorama can miss being recognised, so the frames of each shape vote.
    votes: Counter[object] = Counter()
    shapes: list[object] = []

    levelled, interval = Lock({}, level=level), metering_interval(len(digests))
    surveyed: list[Job] = []

    def surveys() -> Iterator[Survey | None]:
        meters = (index % interval == 0 for index in count())
        for job, survey in succeeded(Mapper.survey, "Metering", repeat(levelled), meters):
            surveyed.append(job)
            shapes.append(survey and survey.shape)
            votes[shapes[-1]] += 1 if survey and survey.wraps else -1
            yield survey

    def meter(index: int) -> Metering:
        survey = next(workers(Mapper.survey, [(surveyed[index], levelled)]))
        if isinstance(survey, TonewrightError):
            raise survey
        if survey is None or survey.metering is None:
            raise FileError(surveyed[index].source, "the file changed while it was being read")
        return survey.metering

    meterings = steady(surveys(), meter)
    yield from failures.items()
    names = recorded()
    calls = (
        (job, Lock(names, metering, votes[shape] > 0 or None, level))
        for job, metering, shape in zip(digests, meterings, shapes, strict=True)
    )
    yield from zip(digests, workers(Mapper.map_file, calls), strict=True)


def _digest_of_metered(sources: Mapping[Job, str], settings: Settings) -> str:
    """A digest of the images, and of those of their settings that change what is metered."""
    running = hashlib.sha256()
    for job, source_digest in sources.items():
        changed = (job.settings or settings).changed()
        metered = {name: changed[name] for name in sorted(_METERED & changed.keys())}
        running.update(f"{source_digest}{metered}".encode())
    return running.hexdigest()[:16]


def frame_order(path: Path) -> list[list[str | int]]:
    """A sort key: by folder, and then by frame number."""
    return [counting_order(str(path.absolute().parent)), counting_order(path.stem.casefold())]
