"""From two picture files to one, under the same record and replacement rules as `map`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.kernels.loop import as_float32
from tonewright.image.quantise import Quantiser
from tonewright.image.rgb import luminance
from tonewright.image.rows import Rows, whole
from tonewright.io.checksum import digest
from tonewright.io.write import ALPHA_SUFFIXES
from tonewright.io.write.record import Record
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings
from tonewright.metrics.pictures import read_finished, srgb_rows
from tonewright.operators.diffusion.fusion import fuse
from tonewright.operators.diffusion.operator import DiffusionOperator
from tonewright.operators.registry import operator_files

_FLOAT = np.dtype(np.float32)


@dataclass(frozen=True)
class Fuser:
    operator: DiffusionOperator
    settings: Settings
    replacement: Replacement

    def fuse_files(self, job: Job, infrared: Path) -> bool:
        """Write the job's target from its visible source. False if that was already done."""
        record = self._record(job.source, infrared)
        if (claim := self.replacement.claim(job.target, record, named=job.named)) is None:
            return False
        with within_memory(job.source):
            unseen = _read_luma(infrared)
            visible = read_finished(job.source)
            alpha = visible.alpha if job.target.suffix.lower() in ALPHA_SUFFIXES else None
            try:
                fused = fuse(srgb_rows(visible.rgb, alpha, _FLOAT), unseen, self.operator)
            except InputError as error:
                raise FileError(infrared, error) from error
        dtype = np.dtype(f"uint{self.settings.depth}")
        quantise = Quantiser(dtype, fused.shape[1])

        def stored(rows: slice) -> Array:
            opacity = [] if alpha is None else [as_float32(alpha[rows])]
            return quantise([*np.moveaxis(fused[rows], 2, 0), *opacity], rows)

        return claim.write(
            Rows((*unseen.shape, 3 if alpha is None else 4), dtype, stored),
            quality=self.settings.quality,
            source=visible,
            **self.settings.tag_options(),
        )

    def _record(self, visible: Path, infrared: Path) -> Record:
        settings, sampling = self.settings, self.operator.sampling
        recorded = {
            "operator": "fuse",
            "model": digest(operator_files("diffusion", settings.model))[:16],
            "steps": sampling.steps,
            "seed": sampling.seed,
            "depth": settings.depth,
            "quality": settings.quality,
            "strip_metadata": settings.strip_metadata,
        }
        # Left out at their defaults, these keep the records of earlier releases valid.
        recorded |= {name: value for name, value in settings.tag_options().items() if value}
        name = "" if settings.strip_metadata else visible.name
        return Record(digest([visible, infrared]), recorded, name)


def _read_luma(path: Path) -> Array:
    scene = read_finished(path)
    rgb = srgb_rows(scene.rgb, scene.alpha, _FLOAT)
    return whole(Rows(rgb.shape[:2], rgb.dtype, lambda rows: luminance(rgb[rows])))
