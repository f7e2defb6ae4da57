"""Merge one bracket after another into files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tonewright.brackets.merge import merge
from tonewright.io.write.writer import RADIANCE_SUFFIXES
from tonewright.jobs.batch.mapper import Mapper
from tonewright.jobs.digest import digest
from tonewright.jobs.plan import Job
from tonewright.jobs.record import Record
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings

RADIANCE_SETTINGS = frozenset({"strip_metadata", "layer", "colorspace", "ocio"})
"""The others decide only a picture."""


@dataclass(frozen=True)
class BracketJob(Job):
    frames: tuple[Path, ...] = ()
    reference: Path | None = None


class BracketMapper(Mapper):
    def __init__(
        self,
        settings: Settings,
        replacement: Replacement,
        device: str = "auto",
        *,
        align: bool,
        deghost: bool,
        deghost_strength: float = 1.0,
    ) -> None:
        super().__init__(settings, replacement, device)
        self._align, self._deghost, self._strength = align, deghost, deghost_strength

    def merge_job(self, job: BracketJob) -> bool:
        return self.merge_bracket(
            job.frames, job.target, named=job.named, settings=job.settings, reference=job.reference
        )

    def merge_bracket(
        self,
        frames: Sequence[Path],
        target: Path,
        *,
        named: bool,
        settings: Settings | None = None,
        reference: Path | None = None,
    ) -> bool:
        """Write `target` from `frames`. False if that was already done."""
        settings = settings or self.settings
        self.recorded = {"align": self._align, "deghost": self._deghost}
        if self._strength != 1:
            self.recorded["deghost_strength"] = self._strength
        if reference is not None:
            self.recorded["reference"] = frames.index(reference)
        load = partial(
            merge,
            frames,
            align=self._align,
            deghost=self._deghost,
            deghost_strength=self._strength,
            reference=reference,
            layer=settings.layer,
            colorspace=settings.colorspace,
            ocio=settings.ocio,
        )
        if target.suffix.lower() not in RADIANCE_SUFFIXES:
            return self.map_scene(frames, load, target, named=named, settings=settings)

        strip = settings.strip_metadata
        chosen = settings.changed() | self.file_digests(settings)
        changed = {name: chosen[name] for name in sorted(RADIANCE_SETTINGS) if chosen.get(name)}
        recorded = self.recorded | changed | {"strip_metadata": strip}
        record = Record(digest(frames), recorded, "" if strip else frames[0].name)
        if (claim := self.replacement.claim(target, record, named=named)) is None:
            return False
        return claim.write(load(), strip_metadata=strip)
