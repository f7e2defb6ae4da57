"""Tone-map one file after another."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.geometry import AUTO, Geometry
from tonewright.image.scene import Scene
from tonewright.io.read.reader import colorspace_digest
from tonewright.jobs.convert import convert, level_file, reduce_file
from tonewright.jobs.digest import digest
from tonewright.jobs.plan import Job
from tonewright.jobs.record import Record
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.sequence.change import sketch_of
from tonewright.jobs.sequence.timeline import Survey
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Locked, Operator, lockable, tileable, untrimmed
from tonewright.operators.registry import VIEW, load_operator, operator_files
from tonewright.operators.view import find_view
from tonewright.tone.metering import Metering


class Lock(NamedTuple):
    """What a picture takes from other images, in a sequence or with --match."""

    recorded: dict[str, str]
    """Names those images in the picture's record."""
    metering: Metering | None = None
    panorama: bool | None = None
    level: Geometry | None = None
    """Its angles stand in for `--perspective auto`, so that frames do not wobble."""

    def onto(self, settings: Settings) -> Settings:
        if self.panorama is not None:
            settings = replace(settings, panorama=self.panorama)
        if self.level is None or settings.geometry.perspective != AUTO:
            return settings
        turn, tilt = self.level.straighten, self.level.perspective
        geometry = replace(settings.geometry, straighten=turn, perspective=tilt)
        return replace(settings, geometry=geometry)


class Mapper:
    """Holds the settings, the loaded operator and the replacement rules for one command.

    A copy that is sent to a worker loads the operator again.
    """

    def __init__(
        self,
        settings: Settings,
        replacement: Replacement,
        device: str = "auto",
        *,
        hashing: Mapping[Path, Future[str]] | None = None,
    ) -> None:
        """`hashing` has the digests of sources that are already under way."""
        self.settings, self.replacement, self.device = settings, replacement, device
        self._loaded: dict[object, Operator] = {}
        self._digests: dict[object, dict[str, str]] = {}
        self._hashing = dict(hashing or {})
        self.operator_for(settings)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}, "_digests": {}, "_hashing": {}}

    def load(self, job: Job) -> Path | Scene:
        """What the job's picture is made from. A file is left for `convert` to read or stream."""
        return job.source

    def map_file(self, job: Job, lock: Lock | None = None) -> bool:
        """Write the job's target. False if that was already done."""
        settings = job.settings or self.settings
        with _blaming(job.source):
            record = self.record_for(job.source, self.source_digest(job), settings, lock)
            if (claim := self.replacement.claim(job.target, record, named=job.named)) is None:
                return False
            operator = self.operator_for(settings)
            settings = lock.onto(settings) if lock else settings
            if lock is not None and lock.metering is not None:
                operator = Locked(lockable(operator), lock.metering)
            return convert(self.load(job), claim, operator, settings)

    def operator_for(self, settings: Settings) -> Operator:
        """Load the operator. Only the latest is kept, since saved edits may name many models."""
        ocio = settings.ocio if settings.operator == VIEW else None
        key = settings.operator, settings.model, settings.steps, settings.seed, settings.view, ocio
        if (operator := self._loaded.get(key)) is None:
            operator = load_operator(
                settings.operator,
                settings.model,
                steps=settings.steps,
                seed=settings.seed,
                device=self.device,
                view=settings.view,
                ocio=ocio,
            )
            self._loaded = {key: operator}
        if settings.full_size:
            tileable(operator)
        return operator

    def unload(self) -> None:
        """Free the operator's memory while workers do the work."""
        self._loaded = {}

    def file_digests(self, settings: Settings) -> dict[str, str]:
        """What a record holds in place of the paths of the model and the colour config."""
        key = (settings.operator, settings.model, settings.view, settings.colorspace, settings.ocio)
        if key not in self._digests:
            files = operator_files(settings.operator, settings.model)
            view = find_view(settings.view, settings.ocio) if settings.operator == VIEW else None
            self._digests[key] = {
                "model": digest(files)[:16] if files else "",
                "ocio": colorspace_digest(settings.colorspace, settings.input_ocio)
                + getattr(view, "digest", ""),
            }
        return self._digests[key]

    def record_for(
        self, source: Path, source_digest: str, settings: Settings, lock: Lock | None = None
    ) -> Record:
        # Leaving defaults out keeps a record short, and valid when later releases add settings.
        recorded = (
            {"operator": settings.operator} | settings.changed() | self.file_digests(settings)
        )
        recorded = {key: value for key, value in recorded.items() if value != "" and key != "name"}
        recorded |= lock.recorded if lock else {}
        return Record(source_digest, recorded, "" if settings.strip_metadata else source.name)

    def check_lockable(self) -> None:
        lockable(self.operator_for(self.settings))
        if self.settings.full_size:
            raise InputError("--full-size does not go with --sequence, --match or video")

    def source_digest(self, job: Job) -> str:
        early = self._hashing.pop(job.source, None)
        return early.result() if early else digest(job.files)

    def would_write(self, job: Job, source_digest: str, lock: Lock) -> bool:
        try:
            record = self.record_for(job.source, source_digest, job.settings or self.settings, lock)
            return self.replacement.claim(job.target, record, named=job.named) is not None
        except FileError:
            return False

    def level(self, job: Job) -> Geometry:
        with _blaming(job.source):
            return level_file(self.load(job), job.settings or self.settings)

    def survey(self, job: Job, lock: Lock | None = None) -> Survey | None:
        """Meter one image, for a sequence or for --match. None if it is all black."""
        settings = job.settings or self.settings
        settings = lock.onto(settings) if lock else settings
        with _blaming(job.source):
            operator = lockable(self.operator_for(settings))
            spec = untrimmed(operator.spec)
            scene = reduce_file(self.load(job), job.target.suffix, spec, settings)
        if not scene.coverage.any():
            return None
        return Survey(operator.meter(scene), sketch_of(scene), scene.wraps, scene.luminance.shape)


@contextmanager
def _blaming(source: Path) -> Iterator[None]:
    """A setting that does not suit one file, as from its saved edit, is that file's error."""
    try:
        with within_memory(source):
            yield
    except InputError as error:
        raise FileError(source, error) from error
