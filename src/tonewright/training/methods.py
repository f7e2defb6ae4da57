"""What the one training loop needs of a method, and each method in that form."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from accelerate import Accelerator

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.operators.base import Operator
from tonewright.operators.diffusion.design import COMPACT
from tonewright.operators.natural import NaturalOperator
from tonewright.operators.registry import load_operator
from tonewright.training.checkpoint import Training
from tonewright.training.data import Folders, OnProgress
from tonewright.training.diffusion.recipe import DiffusionRecipe
from tonewright.training.natural.recipe import NaturalRecipe
from tonewright.training.recipe import AnyRecipe, Recipe
from tonewright.training.validation import as_operator

ONNX_MODEL = "model.onnx"
DIFFUSION_MODEL, STAGE_1_MODEL = "model.safetensors", "stage1.safetensors"


class Data(Protocol):
    @property
    def validation(self) -> list[Floats]: ...

    def batch(self, step: int, process: int = 0) -> Any: ...

    def digest(self) -> str: ...

    def summary(self) -> str: ...


@dataclass(frozen=True)
class Method:
    data: Data
    training: Training
    steps: int
    operator: Operator
    """Runs the averaged weights, as they are at the time."""
    export: Callable[[Path], None]
    """Writes them as a model file."""
    model_name: str
    snapshots: dict[int, str] = field(default_factory=dict)
    """The names of models to export on the way, by step."""
    begin: Callable[[], object] = lambda: None
    """Loads the weights that a new run starts from."""


def prepare_method(
    recipe: AnyRecipe,
    hdr_folder: Path | None,
    ldr_folder: Path,
    accelerator: Accelerator,
    on_progress: OnProgress,
) -> Method:
    """Read the images and build the untrained networks."""
    if isinstance(recipe, DiffusionRecipe):
        return _diffusion(recipe, hdr_folder, ldr_folder, accelerator, on_progress)
    if hdr_folder is None:
        raise InputError("this recipe needs a folder of HDR images")
    if isinstance(recipe, NaturalRecipe):
        return _natural(recipe, Folders(hdr_folder, ldr_folder), accelerator, on_progress)
    return _adversarial(recipe, hdr_folder, ldr_folder, accelerator, on_progress)


def _natural(
    recipe: NaturalRecipe, folders: Folders, accelerator: Accelerator, on_progress: OnProgress
) -> Method:
    with needs_extra("train"):
        from tonewright.training.export import export_model
        from tonewright.training.natural.examples import load_natural_data
        from tonewright.training.natural.model import NaturalModel
        from tonewright.training.natural.step import NaturalTraining

    data = load_natural_data(recipe, folders, accelerator.device, on_progress)
    training = NaturalTraining(recipe, data, accelerator)
    model = NaturalModel(training.average, training.meter)
    return Method(
        data,
        training,
        recipe.schedule.steps,
        NaturalOperator(model, recipe.generator.spec),
        lambda path: export_model(model, recipe, path),
        ONNX_MODEL,
        begin=lambda: training.begin(on_progress),
    )


def _adversarial(
    recipe: Recipe,
    hdr_folder: Path,
    ldr_folder: Path,
    accelerator: Accelerator,
    on_progress: OnProgress,
) -> Method:
    with needs_extra("train"):
        from tonewright.training.adversarial.examples import load_data
        from tonewright.training.adversarial.step import AdversarialTraining
        from tonewright.training.export import export_model
        from tonewright.training.retired.step import RetiredTraining

    data = load_data(recipe, hdr_folder, ldr_folder, on_progress)
    kind = AdversarialTraining if recipe.generator.kind == "unet" else RetiredTraining
    training = kind(recipe, accelerator)
    return Method(
        data,
        training,
        recipe.schedule.pretrain_steps + recipe.schedule.steps,
        as_operator(training.average, recipe.generator.spec),
        lambda path: export_model(training.average, recipe, path),
        ONNX_MODEL,
        begin=lambda: training.start_from(recipe),
    )


def _diffusion(
    recipe: DiffusionRecipe,
    hdr_folder: Path | None,
    ldr_folder: Path,
    accelerator: Accelerator,
    on_progress: OnProgress,
) -> Method:
    with needs_extra("diffusion"):
        from tonewright.operators.diffusion.operator import DiffusionOperator
        from tonewright.operators.diffusion.weights import TorchModel, save_model
        from tonewright.training.diffusion.crops import load_crop_data
        from tonewright.training.diffusion.step import DiffusionTraining
    with needs_extra("train"):
        from tonewright.training.diffusion.export import export_diffusion

    def export(path: Path) -> None:
        save_model(training.average, recipe.model_dump(), path)
        if recipe.model.base == COMPACT and path.name == DIFFUSION_MODEL:
            export_diffusion(training.average, recipe.model_dump(), path.with_name(ONNX_MODEL))

    data = load_crop_data(recipe, hdr_folder, ldr_folder, on_progress)
    training = DiffusionTraining(recipe, accelerator)
    stage_1_end = recipe.schedule.autoencoder_steps + recipe.schedule.control_steps
    return Method(
        data,
        training,
        stage_1_end + recipe.schedule.refinement_steps,
        DiffusionOperator(TorchModel(training.average), load_operator),
        export,
        DIFFUSION_MODEL,
        {stage_1_end: STAGE_1_MODEL},
    )
