"""From two picture files to one, under the same record and replacement rules as `map`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tonewright.arrays import Floats
from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.quantise import Quantiser
from tonewright.image.rgb import is_hdr, linear_to_srgb
from tonewright.image.scene import Scene
from tonewright.io.read.reader import read
from tonewright.io.refusals import BASE_LAYER
from tonewright.io.write.writer import ALPHA_SUFFIXES
from tonewright.jobs.digest import digest
from tonewright.jobs.plan import Job
from tonewright.jobs.record import Record
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings
from tonewright.operators.diffusion.fusion import fuse
from tonewright.operators.diffusion.operator import DiffusionOperator
from tonewright.operators.registry import operator_files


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
        visible = _read_finished(job.source)
        alpha = visible.alpha if job.target.suffix.lower() in ALPHA_SUFFIXES else None
        try:
            with within_memory(job.source):
                unseen = _read_finished(infrared)
                pictures = _encoded(visible.rgb, alpha), _encoded(unseen.rgb, unseen.alpha)
                fused = fuse(*pictures, self.operator)
        except InputError as error:
            raise FileError(infrared, error) from error
        planes = [fused[..., channel] for channel in range(3)]
        planes += [] if alpha is None else [alpha.astype(np.float32)]
        quantise = Quantiser(np.dtype(f"uint{self.settings.depth}"), fused.shape[1])
        return claim.write(
            quantise(planes, slice(0, len(fused))),
            quality=self.settings.quality,
            source=visible,
            strip_metadata=self.settings.strip_metadata,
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
        name = "" if settings.strip_metadata else visible.name
        return Record(digest([visible, infrared]), recorded, name)


def _read_finished(path: Path) -> Scene:
    """As an ordinary screen shows it: without any gain map."""
    scene = read(path, layer=None if path.suffix.lower() in (".exr", ".sxr") else BASE_LAYER)
    if is_hdr(np.ascontiguousarray(scene)):
        raise FileError(path, "is an HDR image; make a picture of it with `tonewright map` first")
    return scene


def _encoded(rgb: Floats, alpha: Floats | None) -> Floats:
    linear: Floats = np.ascontiguousarray(rgb, np.float32)
    if alpha is not None:
        linear = linear / np.maximum(alpha, 1e-4, dtype=np.float32)[..., None]
    return linear_to_srgb(linear.clip(0, 1))
