"""What the one training loop needs of a method, and each method in that form."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.operators.base import Operator
from tonewright.operators.diffusion.model_file import COMPACT
from tonewright.operators.diffusion.operator import DiffusionOperator
from tonewright.operators.natural import NaturalOperator
from tonewright.operators.network import NetworkOperator
from tonewright.operators.registry import load_operator
from tonewright.training import export
from tonewright.training.adversarial.examples import load_data
from tonewright.training.adversarial.step import AdversarialTraining
from tonewright.training.data import Data, Folders, OnProgress
from tonewright.training.diffusion.crops import load_crop_data
from tonewright.training.natural.examples import load_natural_data
from tonewright.training.natural.model import NaturalModel
from tonewright.training.natural.step import NaturalTraining
from tonewright.training.recipe import AdversarialRecipe, DiffusionRecipe, NaturalRecipe, Recipe
from tonewright.training.step import Training

ONNX_MODEL = "model.onnx"
DIFFUSION_MODEL, STAGE_1_MODEL = "model.safetensors", "stage1.safetensors"


@dataclass(frozen=True)
class Method:
    data: Data
    training: Training
    steps: int
    operator: Operator
    """Runs the averaged weights, as they are at the time."""
    export: Callable[[Path], None]
    """Writes them as a model file."""
    begin: Callable[[], object] = lambda: None
    """Loads the weights that a new run starts from."""
    model_name: str = ONNX_MODEL
    snapshots: dict[int, str] = field(default_factory=dict)
    """The names of models to export on the way, by step."""


def prepare_method(
    recipe: Recipe, hdr: Path | None, ldr: Path, accelerator: Accelerator, on_progress: OnProgress
) -> Method:
    """Read the two folders of images, and build the untrained networks."""
    if isinstance(recipe, DiffusionRecipe):
        return _diffusion(recipe, hdr, ldr, accelerator, on_progress)
    if hdr is None:
        raise InputError("this recipe needs a folder of HDR images")
    if isinstance(recipe, NaturalRecipe):
        return _natural(recipe, Folders(hdr, ldr), accelerator, on_progress)
    return _adversarial(recipe, load_data(recipe, hdr, ldr, on_progress), accelerator)


def _natural(
    recipe: NaturalRecipe, folders: Folders, accelerator: Accelerator, on_progress: OnProgress
) -> Method:
    data = load_natural_data(recipe, folders, accelerator.device, on_progress)
    training = NaturalTraining(recipe, data, accelerator)
    model = NaturalModel(training.average, training.meter)
    operator = NaturalOperator(model, recipe.generator.spec)
    save, begin = partial(export.export_model, model, recipe), partial(training.begin, on_progress)
    return Method(data, training, recipe.schedule.steps, operator, save, begin)


def _adversarial(recipe: AdversarialRecipe, data: Data, accelerator: Accelerator) -> Method:
    training = AdversarialTraining(recipe, accelerator)

    def network(*inputs: Array) -> Array:
        tensors = (torch.from_numpy(each).to(accelerator.device) for each in inputs)
        return training.average(*tensors).cpu().numpy()

    steps = recipe.schedule.pretrain_steps + recipe.schedule.steps
    operator = NetworkOperator(network, recipe.generator.spec)
    save = partial(export.export_model, training.average, recipe)
    return Method(data, training, steps, operator, save, partial(training.start_from, recipe))


def _diffusion(
    recipe: DiffusionRecipe,
    hdr: Path | None,
    ldr: Path,
    accelerator: Accelerator,
    on_progress: OnProgress,
) -> Method:
    with needs_extra("diffusion"):
        from tonewright.operators.diffusion.model import save_model
        from tonewright.training.diffusion.export import export_diffusion
        from tonewright.training.diffusion.step import DiffusionTraining

    def save(path: Path) -> None:
        save_model(training.average, recipe.model_dump(), path)
        if recipe.model.base == COMPACT and path.name == DIFFUSION_MODEL:
            export_diffusion(training.average, recipe.model_dump(), path.with_name(ONNX_MODEL))

    data = load_crop_data(recipe, hdr, ldr, on_progress)
    training = DiffusionTraining(recipe, accelerator)
    stage_1_end = recipe.schedule.autoencoder_steps + recipe.schedule.control_steps
    steps, snapshots = stage_1_end + recipe.schedule.refinement_steps, {stage_1_end: STAGE_1_MODEL}
    operator = DiffusionOperator(training.average, load_operator)
    return Method(data, training, steps, operator, save, lambda: None, DIFFUSION_MODEL, snapshots)
