"""The training loop, and the run folder that it keeps."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from accelerate import Accelerator, DistributedDataParallelKwargs

from tonewright.errors import FileError, TonewrightError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.write.writer import write
from tonewright.training.batches import batches, spare_cores
from tonewright.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from tonewright.training.data import OnProgress
from tonewright.training.diffusion.recipe import DiffusionRecipe
from tonewright.training.methods import ONNX_MODEL, Method, prepare_method
from tonewright.training.recipe import AnyRecipe
from tonewright.training.validation import validate

CHECKPOINT, LOG, SAMPLES = "checkpoint.safetensors", "log.jsonl", "samples"


def train(
    recipe: AnyRecipe,
    hdr_folder: Path | None,
    ldr_folder: Path,
    run_folder: Path,
    *,
    on_progress: OnProgress = lambda stage, done, total: None,
    on_message: Callable[[str], None] = lambda message: None,
) -> Path | None:
    """Train, or go on from the folder's checkpoint. The main process returns the model's path."""
    # Each stage of diffusion leaves some of the weights out.
    staged = isinstance(recipe, DiffusionRecipe)
    accelerator = Accelerator(
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=staged)]
    )
    method = prepare_method(recipe, hdr_folder, ldr_folder, accelerator, on_progress)
    data, training = method.data, method.training
    resuming = _claim(run_folder, method)
    state = RunState(recipe, data.digest())
    accelerator.wait_for_everyone()
    if resuming:
        state = restore_checkpoint(run_folder / CHECKPOINT, training, state)
    else:
        method.begin()
    model = run_folder / method.model_name
    # Without a checksum, the checkpoint is no more to be trusted than the model that it led to.
    keep_model = not state.verified and state.step == method.steps and model.exists()
    if accelerator.is_main_process:
        if not resuming:
            save_checkpoint(run_folder / CHECKPOINT, training, state)
        on_message(
            f"{'Resuming' if resuming else 'Starting'} at step {state.step} on "
            f"{accelerator.num_processes} x {accelerator.device.type}: {data.summary()}"
        )

    schedule, total = recipe.schedule, method.steps
    recent: list[dict[str, float]] = []
    remaining = range(state.step, total)
    for batch in batches(data, remaining, accelerator.process_index, spare_cores(accelerator)):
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
        validating = state.step % schedule.validate_every == 0 or state.step == total
        if validating or state.step % schedule.checkpoint_every == 0:
            losses = {name: fmean(row[name] for row in recent if name in row) for name in losses}
            recent.clear()
            scores = _validate(method, run_folder, state.step) if validating else {}
            figures = ", ".join(f"{name} {value:.4f}" for name, value in (losses | scores).items())
            state.history.append({"step": state.step, **losses, **scores})
            with atomic_path(run_folder / LOG) as partial:
                partial.write_text("".join(json.dumps(row) + "\n" for row in state.history))
            save_checkpoint(run_folder / CHECKPOINT, training, state)
            on_message(f"step {state.step}/{total}: {figures}")

    accelerator.end_training()
    if not accelerator.is_main_process:
        return None
    if not keep_model:
        on_progress("Exporting", total, total)
        method.export(model)
    return model


def _claim(run_folder: Path, method: Method) -> bool:
    """Make the folder, and say whether it holds a run to resume."""
    if (run_folder / CHECKPOINT).exists():
        return True
    for name in (method.model_name, ONNX_MODEL, *method.snapshots.values(), LOG, SAMPLES):
        if (run_folder / name).exists():
            raise FileError(run_folder / name, "would be replaced; choose a new folder")
    # Data that cannot give a batch is refused before it ties the folder to this recipe.
    method.data.batch(0)
    make_folder(run_folder)
    return False


def _validate(method: Method, run_folder: Path, step: int) -> dict[str, float]:
    scores, sheet = validate(method.operator, method.data.validation)
    (run_folder / SAMPLES).mkdir(exist_ok=True)
    write(run_folder / SAMPLES / f"step_{step:06}.jpg", sheet)
    return scores
