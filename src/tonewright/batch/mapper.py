"""Tone-map one file after another with the same settings."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from tonewright.batch.plan import Job
from tonewright.batch.record import Record, digest
from tonewright.batch.replacement import Replacement
from tonewright.convert import convert
from tonewright.errors import FileError
from tonewright.operators import load_operator, model_path, tileable
from tonewright.scene import Scene
from tonewright.settings import Settings


class Mapper:
    """Holds the loaded operator and the replacement rules for one command."""

    def __init__(self, settings: Settings, replacement: Replacement) -> None:
        self._settings, self._replacement = settings, replacement
        self._operator = load_operator(
            settings.operator, settings.model, steps=settings.steps, seed=settings.seed
        )
        if settings.full_size:
            tileable(self._operator)
        self._recorded = _changed_from_default(settings)
        if (weights := model_path(settings.operator, settings.model)) is not None:
            self._recorded["model"] = digest([weights])[:16]

    def map_file(self, job: Job) -> bool:
        """Write the job's target. False if that was already done."""
        return self.map_scene([job.source], lambda: job.source, job.target, named=job.named)

    def map_scene(
        self,
        sources: Sequence[Path],
        load: Callable[[], Scene | Path],
        target: Path,
        *,
        named: bool,
    ) -> bool:
        """The same for a scene that `load` makes from several files."""
        settings = self._settings
        name = "" if settings.strip_metadata else sources[0].name
        record = Record(digest(sources), self._recorded, name)
        if not self._replacement.needs_writing(target, record, named=named):
            return False
        try:
            convert(load(), target, self._operator, settings, str(record))
        except MemoryError as error:
            raise FileError(sources[0], "too large for this machine's memory") from error
        return True


def _changed_from_default(settings: Settings) -> dict[str, object]:
    """Leaving defaults out keeps a record short, and valid when later releases add settings."""

    def flat(each: Settings) -> dict[str, object]:
        values = asdict(each)
        return values.pop("controls") | values

    defaults = flat(Settings())
    changed = {name: value for name, value in flat(settings).items() if value != defaults[name]}
    return {"operator": settings.operator} | changed
