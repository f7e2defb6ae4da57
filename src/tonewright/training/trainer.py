"""The training loop, and the run folder that it keeps."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from accelerate import Accelerator

from tonewright.errors import FileError, TonewrightError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.writing import write
from tonewright.training.adversarial import AdversarialTraining
from tonewright.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from tonewright.training.data import OnProgress, TrainingData, load_data
from tonewright.training.export import export_model
from tonewright.training.recipe import Recipe
from tonewright.training.validation import as_operator, validate

CHECKPOINT, MODEL, LOG, SAMPLES = "checkpoint.safetensors", "model.onnx", "log.jsonl", "samples"


def train(
    recipe: Recipe,
    hdr_folder: Path,
    ldr_folder: Path,
    run_folder: Path,
    *,
    on_progress: OnProgress = lambda stage, done, total: None,
    on_message: Callable[[str], None] = lambda message: None,
) -> Path | None:
    """Train, or go on from the folder's checkpoint. The main process returns the model's path."""
    accelerator = Accelerator()
    data = load_data(recipe, hdr_folder, ldr_folder, on_progress)
    # Data that cannot give a batch is refused before it ties the folder to this recipe.
    data.batch(0)
    resuming = _claim(run_folder)
    training = AdversarialTraining(recipe, accelerator)
    state = RunState(recipe, data.digest())
    accelerator.wait_for_everyone()
    if resuming:
        state = restore_checkpoint(run_folder / CHECKPOINT, training, state)
    if accelerator.is_main_process:
        save_checkpoint(run_folder / CHECKPOINT, training, state)
        on_message(
            f"{'Resuming' if resuming else 'Starting'} at step {state.step} on "
            f"{accelerator.num_processes} x {accelerator.device.type}: {len(data.scenes)} scenes, "
            f"{len(data.validation)} set aside, {len(data.photographs)} photographs"
        )

    schedule = recipe.schedule
    total = schedule.pretrain_steps + schedule.steps
    recent: list[dict[str, float]] = []
    while state.step < total:
        losses = training.step(state.step, data.batch(state.step, accelerator.process_index))
        state.step += 1
        if not all(map(math.isfinite, losses.values())):
            raise TonewrightError(f"training diverged at step {state.step}; lower learning_rate")
        if not accelerator.is_main_process:
            continue
        on_progress("Training", state.step, total)
        recent.append(losses)
        validating = state.step % schedule.validate_every == 0 or state.step == total
        if validating or state.step % schedule.checkpoint_every == 0:
            losses = {name: fmean(row[name] for row in recent if name in row) for name in losses}
            recent.clear()
            scores = _validate(training, data, run_folder, state.step) if validating else {}
            figures = ", ".join(f"{name} {value:.4f}" for name, value in (losses | scores).items())
            state.history.append({"step": state.step, **losses, **scores})
            with atomic_path(run_folder / LOG) as partial:
                partial.write_text("".join(json.dumps(row) + "\n" for row in state.history))
            save_checkpoint(run_folder / CHECKPOINT, training, state)
            on_message(f"step {state.step}/{total}: {figures}")

    accelerator.end_training()
    if not accelerator.is_main_process:
        return None
    on_progress("Exporting", total, total)
    export_model(training.average, recipe, run_folder / MODEL)
    return run_folder / MODEL


def _claim(run_folder: Path) -> bool:
    """Make the folder, and say whether it holds a run to resume."""
    make_folder(run_folder)
    if (run_folder / CHECKPOINT).exists():
        return True
    for name in (MODEL, LOG, SAMPLES):
        if (run_folder / name).exists():
            raise FileError(run_folder / name, "would be replaced; choose a new folder")
    return False


def _validate(
    training: AdversarialTraining, data: TrainingData, run_folder: Path, step: int
) -> dict[str, float]:
    operator = as_operator(training.average, data.recipe.generator.spec)
    scores, sheet = validate(operator, data.validation)
    (run_folder / SAMPLES).mkdir(exist_ok=True)
    write(run_folder / SAMPLES / f"step_{step:06}.jpg", sheet)
    return scores
