"""The settings of a diffusion run."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tonewright.errors import InputError
from tonewright.operators.diffusion.design import COMPACT, Design
from tonewright.tone.spec import SIDE_MULTIPLE
from tonewright.training.sections import Count, Limits, Positive, Section, in_order

_Factors = Annotated[tuple[Positive, Positive], AfterValidator(in_order)]


class CropRecipe(Section):
    crop_size: Annotated[int, Field(ge=32, multiple_of=32)] = 96
    zoom: _Factors = (1.0, 1.0)
    photo_contrast: Limits = (0, 255)
    even_contrast: Annotated[float, Field(ge=0, le=64)] = 0.0
    """The levels to which the photographs' fine texture is brought, area by area. 0 leaves it."""
    flattening: _Factors = (1.0, 1.0)
    """The luma condition has this many times less texture than the photograph."""
    structure_gain: _Factors = (1.0, 1.0)
    """The structure condition is that of the photograph at this many times its contrast."""
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.005


class StagesRecipe(Section):
    autoencoder_steps: Annotated[int, Field(ge=0)] = 2000
    control_steps: Count = 8000
    refinement_steps: Annotated[int, Field(ge=0)] = 2000
    batch_size: Annotated[int, Field(ge=2)] = 8
    learning_rate: Positive = 2e-3
    refinement_rate_factor: Positive = 1.0
    anneal: bool = True
    weighting: Literal["noise", "velocity"] = "velocity"
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the denoiser and the control branch while they train."""
    average_decay: Annotated[float, Field(ge=0, lt=1)] = 0.995
    checkpoint_every: Count = 250
    validate_every: Count = 5000


class DiffusionRecipe(Section):
    format_version: Literal[1]
    method: Literal["diffusion"]
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    model: Design = Design()
    data: CropRecipe = CropRecipe()
    schedule: StagesRecipe = StagesRecipe()

    @model_validator(mode="after")
    def _fits_its_base(self) -> Self:
        if (self.model.base == COMPACT) != (self.schedule.autoencoder_steps > 0):
            raise ValueError("the compact base needs autoencoder_steps, and any other needs 0")
        if self.model.base != COMPACT and self.data.crop_size % SIDE_MULTIPLE:
            raise ValueError(f"crop_size must be a multiple of {SIDE_MULTIPLE} on this base")
        return self


def on_base(recipe: Section, base: str) -> DiffusionRecipe:
    """The recipe on another Stable Diffusion checkpoint, which its model finds from anywhere."""
    if not isinstance(recipe, DiffusionRecipe) or COMPACT in (recipe.model.base, base) or not base:
        raise InputError("--base names a Stable Diffusion checkpoint, for a recipe such as zhu2024")
    name = str(Path(base).resolve()) if Path(base).is_dir() else base
    return recipe.model_copy(update={"model": replace(recipe.model, base=name)})
