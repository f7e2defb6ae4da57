"""Tone-map one file after another with the same settings."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from tonewright.batch.plan import Job
from tonewright.batch.record import Record, digest
from tonewright.batch.replacement import Replacement
from tonewright.controls import Controls
from tonewright.errors import FileError
from tonewright.io.atomic import make_folder
from tonewright.io.reading import read
from tonewright.io.writing import ALPHA_SUFFIXES, write
from tonewright.operators import load_operator, model_path, tileable
from tonewright.pipeline import render, settle_panorama
from tonewright.scene import Scene


@dataclass(frozen=True)
class Settings:
    """Everything besides the source that decides an output's bytes."""

    operator: str = "natural"
    model: Path | None = None
    controls: Controls = field(default_factory=Controls)
    size: int | None = None
    depth: int = 8
    quality: int = 95
    panorama: bool | None = None
    full_size: bool = False
    layer: str | None = None
    colorspace: str | None = None
    strip_metadata: bool = False
    gain_map: float | None = None


class Mapper:
    """Holds the loaded operator and the replacement rules for one command."""

    def __init__(self, settings: Settings, replacement: Replacement) -> None:
        self._settings, self._replacement = settings, replacement
        self._operator = load_operator(settings.operator, settings.model)
        if settings.full_size:
            tileable(self._operator)
        self._recorded = _changed_from_default(settings)
        if (weights := model_path(settings.operator, settings.model)) is not None:
            self._recorded["model"] = digest([weights])[:16]

    def map_file(self, job: Job) -> bool:
        """Write the job's target. False if that was already done."""
        settings = self._settings
        load = partial(read, job.source, layer=settings.layer, colorspace=settings.colorspace)
        return self.map_scene([job.source], load, job.target, named=job.named)

    def map_scene(
        self, sources: Sequence[Path], load: Callable[[], Scene], target: Path, *, named: bool
    ) -> bool:
        """The same for a scene that `load` makes from several files."""
        settings = self._settings
        name = "" if settings.strip_metadata else sources[0].name
        record = Record(digest(sources), self._recorded, name)
        if not self._replacement.needs_writing(target, record, named=named):
            return False
        try:
            scene = settle_panorama(load(), settings.panorama)
            picture = render(
                scene,
                self._operator,
                settings.controls,
                size=settings.size,
                dtype=f"uint{settings.depth}",
                full_size=settings.full_size,
                keep_alpha=target.suffix.lower() in ALPHA_SUFFIXES,
            )
        except MemoryError as error:
            raise FileError(sources[0], "too large for this machine's memory") from error
        make_folder(target.parent)
        write(
            target,
            picture,
            quality=settings.quality,
            source=scene,
            strip_metadata=settings.strip_metadata,
            software=str(record),
            gain_map=settings.gain_map,
        )
        return True


def _changed_from_default(settings: Settings) -> dict[str, object]:
    """Leaving defaults out keeps a record short, and valid when later releases add settings."""

    def flat(each: Settings) -> dict[str, object]:
        values = asdict(each)
        return values.pop("controls") | values

    defaults = flat(Settings())
    changed = {name: value for name, value in flat(settings).items() if value != defaults[name]}
    return {"operator": settings.operator} | changed
