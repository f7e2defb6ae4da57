"""Recipes: every setting of a training run, as versioned TOML. docs/training.md explains each."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from tonewright.errors import FileError, InputError
from tonewright.operators.diffusion.model_file import COMPACT, Design
from tonewright.tone.spec import SIDE_MULTIPLE, Compression, OperatorSpec
from tonewright.training.adversarial.networks import REACH
from tonewright.training.natural.recipe import NaturalRecipe
from tonewright.training.sections import (
    Count,
    Decay,
    Factors,
    Limits,
    Positive,
    Precision,
    Section,
    Seed,
    Share,
    Side,
    StartingRecipe,
    ViewsRecipe,
    Weight,
    Width,
)

FORMAT_VERSION = 3
SHIPPED_RECIPES = Path(__file__).parent.parent / "recipes"


class GeneratorSection(Section):
    kind: Literal["natural", "global_curve", "unet"] = "natural"
    """The first two are the retired generators of versions 2 and 1."""
    width: Width = 24
    night_members: Width = 1
    working_size: Side = 512
    lambda_factor: Annotated[float, Field(ge=1, le=1000)] = 25.5
    compression: Compression = "adaptive"
    stretch: bool = False
    square_root: bool = True
    square: bool = False

    @property
    def spec(self) -> OperatorSpec:
        reach = REACH if self.kind == "unet" else None
        spec = OperatorSpec(
            self.working_size, self.lambda_factor, self.compression, self.stretch, reach
        )
        return replace(spec, stated=True, colour="scene") if self.kind == "natural" else spec


class DiscriminatorSection(Section):
    kind: Literal["shallow", "dcgan"] = "shallow"
    scales: Annotated[int, Field(ge=1, le=3)] = 3


class DataSection(ViewsRecipe):
    range_power: Limits = (1.0, 1.0)
    opening_share: Share = 0.0
    noise_share: Share = 0.0
    halves: bool = False
    undone_share: Share = 0.0
    photo_mean: Limits = (0, 255)
    photo_contrast: Limits = (0, 255)


class LossSection(Section):
    adversarial: Weight = 1.0
    structure: Weight = 1.0
    structure_epsilon: Positive = 1e-5
    highlights: Weight = 0.0
    identity: Weight = 0.0
    noise: Weight = 0.0


class ScheduleSection(Section):
    steps: Count = 3000
    pretrain_steps: Annotated[int, Field(ge=0)] = 500
    meter_batch_size: Count = 32
    """Has no effect now, but stored recipes name it."""
    warm_start: bool = False
    batch_size: Count = 8
    learning_rate: Positive = 1e-4
    discriminator_rate_factor: Positive = 1.5
    halve_rate_every: Count = 500
    average_decay: Decay = 0.995
    precision: Precision = "float32"
    checkpoint_every: Count = 100
    validate_every: Count = 500


class AdversarialRecipe(StartingRecipe):
    format_version: Literal[2]
    generator: GeneratorSection = GeneratorSection()
    discriminator: DiscriminatorSection = DiscriminatorSection()
    data: DataSection = DataSection()
    loss: LossSection = LossSection()
    schedule: ScheduleSection = ScheduleSection()


class CropSection(Section):
    crop_size: Annotated[int, Field(ge=32, multiple_of=32)] = 96
    zoom: Factors = (1.0, 1.0)
    photo_contrast: Limits = (0, 255)
    even_contrast: Annotated[float, Field(ge=0, le=64)] = 0.0
    flattening: Factors = (1.0, 1.0)
    structure_gain: Factors = (1.0, 1.0)
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.005


class StagesSection(Section):
    autoencoder_steps: Annotated[int, Field(ge=0)] = 2000
    control_steps: Count = 8000
    refinement_steps: Annotated[int, Field(ge=0)] = 2000
    batch_size: Annotated[int, Field(ge=2)] = 8
    learning_rate: Positive = 2e-3
    refinement_rate_factor: Positive = 1.0
    anneal: bool = True
    weighting: Literal["noise", "velocity"] = "velocity"
    precision: Precision = "float32"
    average_decay: Decay = 0.995
    checkpoint_every: Count = 250
    validate_every: Count = 5000


class DiffusionRecipe(Section):
    format_version: Literal[1]
    method: Literal["diffusion"]
    seed: Seed = 0
    model: Design = Design()
    data: CropSection = CropSection()
    schedule: StagesSection = StagesSection()

    @model_validator(mode="after")
    def _fits_its_base(self) -> Self:
        if (self.model.base == COMPACT) != (self.schedule.autoencoder_steps > 0):
            raise ValueError("the compact base needs autoencoder_steps, and any other needs 0")
        if self.model.base != COMPACT and self.data.crop_size % SIDE_MULTIPLE:
            raise ValueError(f"crop_size must be a multiple of {SIDE_MULTIPLE} on this base")
        return self


Recipe = AdversarialRecipe | NaturalRecipe | DiffusionRecipe


def parse_recipe(settings: dict[str, Any]) -> Recipe:
    """Check the settings against their method's. A recipe that names no method is adversarial."""
    if "method" in settings:
        kind = NaturalRecipe if settings["method"] == "natural" else DiffusionRecipe
        return kind.model_validate(settings)
    generator = settings.get("generator", {})
    if settings.get("format_version") == 1 and isinstance(generator, dict):
        # What version 1 called the natural generator is now global_curve.
        if generator.get("kind", "natural") == "natural":
            generator = generator | {"kind": "global_curve"}
        settings = settings | {"format_version": 2, "generator": generator}
    return AdversarialRecipe.model_validate(settings)


def load_recipe(name_or_path: str) -> Recipe:
    """Read a recipe file, or the shipped recipe of that name."""
    shipped = {path.stem: path for path in sorted(SHIPPED_RECIPES.glob("*.toml"))}
    path = shipped.get(name_or_path, Path(name_or_path))
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        cause = f"{error.strerror}; the shipped recipes are: {', '.join(shipped)}"
        raise FileError(path, cause) from error
    except ValueError as error:
        raise FileError(path, f"not a TOML file in UTF-8: {error}") from error
    version = settings.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise FileError(path, "made for a newer Tonewright; upgrade to open it")
    try:
        recipe = parse_recipe(settings)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, each['loc'])) or 'settings'}: {each['msg']}"
            for each in error.errors()
        )
        raise FileError(path, "; ".join(problems)) from error
    if isinstance(recipe, StartingRecipe):
        recipe._folder = path.parent
    return recipe


def on_base(recipe: Recipe, base: str) -> DiffusionRecipe:
    """The recipe on another Stable Diffusion checkpoint, which its model finds from anywhere."""
    if not isinstance(recipe, DiffusionRecipe) or COMPACT in (recipe.model.base, base) or not base:
        raise InputError("--base names a Stable Diffusion checkpoint, for a recipe such as zhu2024")
    name = str(Path(base).resolve()) if Path(base).is_dir() else base
    return recipe.model_copy(update={"model": replace(recipe.model, base=name)})
