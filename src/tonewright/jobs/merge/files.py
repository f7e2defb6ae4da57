"""Write the brackets of a shoot, and its single photographs, as pictures or as radiance."""

from dataclasses import asdict, dataclass, replace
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
from tonewright.jobs.convert import Lock, Mapper
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job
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
        return self._scene(job) if job.frames or self.matching else job.source

    def map_file(self, job: Job, lock: Lock | None = None) -> bool:
        if (reference := _reference_of(job)) is not None:
            lock = lock or Lock({})
            named = {"reference": str(job.frames.index(reference))}
            lock = lock._replace(recorded=lock.recorded | named)
        if job.target.suffix.lower() in RADIANCE_SUFFIXES:
            return self._write_radiance(job, lock)
        return super().map_file(job, lock)

    def _scene(self, job: Job) -> Scene:
        """The merged bracket, or the single photograph in the brackets' unit."""
        settings = job.settings or self.settings
        how: dict[str, Any] = {"layer": settings.layer, "colorspace": settings.colorspace}
        if not job.frames:
            return in_common_unit(read(job.source, ocio=settings.input_ocio, **how))
        how |= asdict(settings.merging)
        return merge(job.frames, reference=_reference_of(job), ocio=settings.input_ocio, **how)

    def _write_radiance(self, job: Job, lock: Lock | None) -> bool:
        settings = job.settings or self.settings
        record = self.record_for(job.source, self.source_digest(job), settings)
        kept = {name: each for name, each in record.settings.items() if name in RADIANCE_SETTINGS}
        record = replace(record, settings=kept | (lock.recorded if lock else {}))
        if (claim := self.replacement.claim(job.target, record, named=job.named)) is None:
            return False
        scene = self._scene(job)
        for text in scene.metadata.get("notices", ()):
            notice(f"{job.target}: {text}")
        # A merged file is no longer a camera's raw file, so `map` would not correct its lens.
        if settings.geometry.lens:
            scene = reframe(defringed(scene), Geometry())
        return claim.write(scene, **settings.tag_options())


def _reference_of(job: Job) -> Path | None:
    return job.reference if isinstance(job, BracketJob) else None
