"""The training loop, and the run folder that it keeps."""

import json
import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from PIL import Image
from torch.utils.data import DataLoader

from tonewright.arrays import Array
from tonewright.errors import FileError, TonewrightError
from tonewright.image.scene import Scene
from tonewright.image.strips import thread_count
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.write.writer import write
from tonewright.metrics.guards import horizon_scene, measure_sky
from tonewright.metrics.tmqi import MIN_SIDE, Tmqi, tmqi
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from tonewright.training.data import Data, OnProgress
from tonewright.training.methods import ONNX_MODEL, Method, prepare_method
from tonewright.training.recipe import DiffusionRecipe, Recipe

CHECKPOINT, LOG, SAMPLES = "checkpoint.safetensors", "log.jsonl", "samples"
_TILE_WIDTH, _TILE_HEIGHT, _TILES_ACROSS = 640, 320, 3


def train(
    recipe: Recipe,
    hdr_folder: Path | None,
    ldr_folder: Path,
    run_folder: Path,
    *,
    on_progress: OnProgress = lambda stage, done, total: None,
    on_message: Callable[[str], None] = lambda message: None,
) -> Path | None:
    """Train, or go on from the folder's checkpoint. The main process returns the model's path."""
    # Each stage of diffusion leaves some of the weights out.
    sharing = DistributedDataParallelKwargs(find_unused_parameters=type(recipe) is DiffusionRecipe)
    accelerator = Accelerator(kwargs_handlers=[sharing])
    method = prepare_method(recipe, hdr_folder, ldr_folder, accelerator, on_progress)
    data, training, total = method.data, method.training, method.steps
    checkpoint, model = run_folder / CHECKPOINT, run_folder / method.model_name
    if not (resuming := checkpoint.exists()):
        _make_run_folder(run_folder, method)
    state = RunState(recipe, data.digest())
    accelerator.wait_for_everyone()
    if resuming:
        state = restore_checkpoint(checkpoint, training, state)
    else:
        method.begin()
    # Without a checksum, the checkpoint is no more to be trusted than the model that it led to.
    keep_model = not state.verified and state.step == total and model.exists()
    if accelerator.is_main_process:
        if not resuming:
            save_checkpoint(checkpoint, training, state)
        on_message(
            f"{'Resuming' if resuming else 'Starting'} at step {state.step} on "
            f"{accelerator.num_processes} x {accelerator.device.type}: {data.summary()}"
        )

    recent: list[dict[str, float]] = []
    # A GPU leaves the other cores idle, so they make its batches.
    is_cpu = accelerator.device.type == "cpu"
    workers = 0 if is_cpu else max(thread_count() // accelerator.num_processes - 1, 0)
    for batch in batches(data, range(state.step, total), accelerator.process_index, workers):
        losses = training.step(state.step, batch)
        state.step += 1
        if not all(map(math.isfinite, losses.values())):
            raise TonewrightError(f"training diverged at step {state.step}; lower learning_rate")
        if not accelerator.is_main_process:
            continue
        on_progress("Training", state.step, total)
        recent.append(losses)
        if state.step in method.snapshots:
            method.export(run_folder / method.snapshots[state.step])
        validating = state.step % recipe.schedule.validate_every == 0 or state.step == total
        if validating or state.step % recipe.schedule.checkpoint_every == 0:
            figures = {name: fmean(row[name] for row in recent if name in row) for name in losses}
            recent.clear()
            if validating:
                figures |= _validate(method, run_folder / SAMPLES / f"step_{state.step:06}.jpg")
            state.history.append({"step": state.step, **figures})
            with atomic_path(run_folder / LOG) as log:
                log.write_text("".join(json.dumps(row) + "\n" for row in state.history))
            save_checkpoint(checkpoint, training, state)
            summary = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
            on_message(f"step {state.step}/{total}: {summary}")

    accelerator.end_training()
    if accelerator.is_main_process and not keep_model:
        on_progress("Exporting", total, total)
        method.export(model)
    return model if accelerator.is_main_process else None


def batches(data: Data, steps: Any, process: int, workers: int) -> Iterable[Any]:
    """The batches of a range of steps. Any number of workers makes the same ones."""
    if workers and steps:
        # What the data caches is then made once, and not in each worker.
        data.batch(steps[0], process)
    return DataLoader(
        steps,
        batch_size=None,
        collate_fn=partial(data.batch, process=process),
        num_workers=workers,
        worker_init_fn=_use_one_thread,
        # Or it would draw a seed from the training's own random numbers.
        generator=torch.Generator(),
    )


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(0)


def _make_run_folder(run_folder: Path, method: Method) -> None:
    """Make a new run's folder, unless the run would replace something in it."""
    for name in (method.model_name, ONNX_MODEL, *method.snapshots.values(), LOG, SAMPLES):
        if (run_folder / name).exists():
            raise FileError(run_folder / name, "would be replaced; choose a new folder")
    # Data that cannot give a batch is refused before it ties the folder to this recipe.
    method.data.batch(0)
    make_folder(run_folder)


def _validate(method: Method, sheet: Path) -> dict[str, float]:
    """Render the scenes set aside as users would, write them as one sheet, and give mean scores."""
    scenes = [*method.data.validation, horizon_scene(sky_noise=0.02)]
    pictures = [render(Scene(rgb), method.operator, Controls()) for rgb in scenes]
    sheet.parent.mkdir(exist_ok=True)
    write(sheet, _contact_sheet(pictures))
    pairs, sky = zip(method.data.validation, pictures, strict=False), measure_sky(pictures[-1])
    rows = [tmqi(rgb, picture) for rgb, picture in pairs if min(rgb.shape[:2]) >= MIN_SIDE]
    means = dict(zip(Tmqi._fields, np.mean(rows, axis=0).tolist(), strict=True)) if rows else {}
    return means | {"halo": sky.halo, "sky_noise": sky.noise}


def _contact_sheet(pictures: list[Array]) -> Array:
    rows = math.ceil(len(pictures) / _TILES_ACROSS)
    sheet = Image.new("RGB", (_TILES_ACROSS * _TILE_WIDTH, rows * _TILE_HEIGHT))
    for index, tile in enumerate(map(Image.fromarray, pictures)):
        row, column = divmod(index, _TILES_ACROSS)
        tile.thumbnail((_TILE_WIDTH, _TILE_HEIGHT))
        sheet.paste(tile, (column * _TILE_WIDTH, row * _TILE_HEIGHT))
    return np.array(sheet)
