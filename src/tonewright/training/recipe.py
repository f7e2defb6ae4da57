"""Recipe files: every setting of a training run, as versioned TOML."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from tonewright.errors import FileError
from tonewright.tone.spec import Compression, OperatorSpec
from tonewright.training.adversarial.networks import REACH
from tonewright.training.diffusion.recipe import DiffusionRecipe
from tonewright.training.natural.recipe import NaturalRecipe
from tonewright.training.sections import (
    Count,
    Decay,
    Limits,
    Positive,
    Precision,
    Section,
    Share,
    Side,
    StartingRecipe,
    ViewsRecipe,
    Weight,
    Width,
)

FORMAT_VERSION = 3
SHIPPED_RECIPES = Path(__file__).parent.parent / "recipes"


class GeneratorRecipe(Section):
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


class DiscriminatorRecipe(Section):
    kind: Literal["shallow", "dcgan"] = "shallow"
    scales: Annotated[int, Field(ge=1, le=3)] = 3


class DataRecipe(ViewsRecipe):
    range_power: Limits = (1.0, 1.0)
    opening_share: Share = 0.0
    noise_share: Share = 0.0
    halves: bool = False
    undone_share: Share = 0.0
    photo_mean: Limits = (0, 255)
    photo_contrast: Limits = (0, 255)


class LossRecipe(Section):
    adversarial: Weight = 1.0
    structure: Weight = 1.0
    structure_epsilon: Positive = 1e-5
    highlights: Weight = 0.0
    identity: Weight = 0.0
    noise: Weight = 0.0


class ScheduleRecipe(Section):
    steps: Count = 3000
    pretrain_steps: Annotated[int, Field(ge=0)] = 500
    meter_batch_size: Count = 32
    warm_start: bool = False
    batch_size: Count = 8
    learning_rate: Positive = 1e-4
    discriminator_rate_factor: Positive = 1.5
    halve_rate_every: Count = 500
    average_decay: Decay = 0.995
    precision: Precision = "float32"
    checkpoint_every: Count = 100
    validate_every: Count = 500


class Recipe(StartingRecipe):
    format_version: Literal[2]
    generator: GeneratorRecipe = GeneratorRecipe()
    discriminator: DiscriminatorRecipe = DiscriminatorRecipe()
    data: DataRecipe = DataRecipe()
    loss: LossRecipe = LossRecipe()
    schedule: ScheduleRecipe = ScheduleRecipe()


AnyRecipe = Recipe | NaturalRecipe | DiffusionRecipe


def parse_recipe(settings: dict[str, Any]) -> AnyRecipe:
    """A recipe that names no method is adversarial."""
    if settings.get("method") == "natural":
        return NaturalRecipe.model_validate(settings)
    if "method" in settings:
        return DiffusionRecipe.model_validate(settings)
    return Recipe.model_validate(_migrated(settings))


def _migrated(settings: dict[str, Any]) -> dict[str, Any]:
    """What version 1 called the natural generator is now global_curve."""
    generator = settings.get("generator", {})
    if settings.get("format_version") != 1 or not isinstance(generator, dict):
        return settings
    if generator.get("kind", "natural") == "natural":
        generator = generator | {"kind": "global_curve"}
    return settings | {"format_version": 2, "generator": generator}


def load_recipe(name_or_path: str) -> AnyRecipe:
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
