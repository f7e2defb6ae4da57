"""A run's batches, made ahead on the cores that a GPU leaves idle."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, Dataset

from tonewright.image.strips import thread_count
from tonewright.training.methods import Data

_MOST_WORKERS = 16


@dataclass(frozen=True)
class _BySteps(Dataset[Any]):
    data: Data
    process: int

    def __getitem__(self, step: int) -> Any:
        return self.data.batch(step, self.process)


def batches(data: Data, steps: range, process: int, workers: int) -> Iterable[Any]:
    """The same for any number of workers, since a batch depends on its step alone."""
    if workers and steps:
        # What the data caches is then made once, and not in each worker.
        data.batch(steps[0], process)
    return DataLoader(
        _BySteps(data, process),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        collate_fn=_as_it_is,
        worker_init_fn=_use_one_thread,
        # Or it would draw a seed from the training's own random numbers.
        generator=torch.Generator(),
    )


def spare_cores(accelerator: Accelerator) -> int:
    if accelerator.device.type == "cpu":
        return 0
    return min(max(thread_count() // accelerator.num_processes - 1, 0), _MOST_WORKERS)


def _as_it_is(batch: Any) -> Any:
    return batch


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
