"""Write the brackets of a shoot, and its single photographs, as pictures or as radiance."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tonewright.brackets.merge import in_common_unit, merge
from tonewright.brackets.settings import Merging
from tonewright.image.development import Geometry
from tonewright.image.fringes import defringed
from tonewright.image.reframe import reframe
from tonewright.image.scene import Scene
from tonewright.io.read.reader import read
from tonewright.io.write.writer import RADIANCE_SUFFIXES
from tonewright.jobs.batch.mapper import Lock, Mapper
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job
from tonewright.jobs.record import Record
from tonewright.jobs.settings import Settings
from tonewright.options import options_of

RADIANCE_SETTINGS = frozenset(
    {*options_of(Merging), *Settings().tag_options(), "layer", "colorspace", "ocio", "lens"}
)
"""The settings that decide a radiance file. The others are for pictures."""


@dataclass(frozen=True)
class BracketJob(Job):
    reference: Path | None = None
    """The one of `frames` that the user named as the reference."""


class BracketMapper(Mapper):
    """A mapper that first merges each job that has frames."""

    matching = False
    """Bring single photographs into the brackets' unit, so that all can share one metering."""

    def load(self, job: Job) -> Path | Scene:
        if job.frames:
            return self._merged(job)
        if self.matching:
            return in_common_unit(read(job.source, **self._reading(job)))
        return job.source

    def map_file(self, job: Job, lock: Lock | None = None) -> bool:
        if (reference := _reference_of(job)) is not None:
            lock = lock or Lock({})
            named = {"reference": str(job.frames.index(reference))}
            lock = lock._replace(recorded=lock.recorded | named)
        if job.target.suffix.lower() in RADIANCE_SUFFIXES:
            return self._write_radiance(job, lock)
        return super().map_file(job, lock)

    def _merged(self, job: Job) -> Scene:
        merging = asdict((job.settings or self.settings).merging)
        return merge(job.frames, reference=_reference_of(job), **merging, **self._reading(job))

    def _reading(self, job: Job) -> dict[str, Any]:
        settings = job.settings or self.settings
        return {
            "layer": settings.layer,
            "colorspace": settings.colorspace,
            "ocio": settings.input_ocio,
        }

    def _write_radiance(self, job: Job, lock: Lock | None) -> bool:
        settings = job.settings or self.settings
        chosen = settings.changed() | self.file_digests(settings)
        recorded = {key: value for key, value in chosen.items() if key in RADIANCE_SETTINGS}
        recorded = {key: value for key, value in recorded.items() if value != ""}
        name = "" if settings.strip_metadata else job.source.name
        record = Record(self.source_digest(job), recorded | (lock.recorded if lock else {}), name)
        if (claim := self.replacement.claim(job.target, record, named=job.named)) is None:
            return False
        scene = self._merged(job)
        for text in scene.metadata.get("notices", ()):
            notice(f"{job.target}: {text}")
        # A merged file is no longer a camera's raw file, so `map` would not correct its lens.
        if settings.geometry.lens:
            scene = reframe(defringed(scene), Geometry())
        return claim.write(scene, **settings.tag_options())


def _reference_of(job: Job) -> Path | None:
    return job.reference if isinstance(job, BracketJob) else None
