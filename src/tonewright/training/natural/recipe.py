"""The settings of a `natural` run. docs/training.md explains each."""

from typing import Annotated, Literal

from pydantic import Field

from tonewright.tone.spec import OperatorSpec
from tonewright.training.sections import (
    Count,
    Decay,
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


class GeneratorSection(Section):
    widths: Annotated[tuple[Width, ...], Field(min_length=2, max_length=6)] = (16, 16, 32, 32, 48)
    working_size: Side = 512
    downscale: Literal[1, 2] = 1
    lambda_factor: Annotated[float, Field(ge=1, le=1000)] = 25.5

    @property
    def spec(self) -> OperatorSpec:
        return OperatorSpec(
            self.working_size,
            self.lambda_factor,
            "robust",
            stated=True,
            colour="scene",
            noise_floor=True,
            downscale=self.downscale,
        )


class MeterSection(Section):
    backbone: str = "timm/mobilenetv3_large_100.ra_in1k"
    examples: Annotated[int, Field(ge=0)] = 12000


class DataSection(ViewsRecipe):
    photo_contrast: Weight = 15.0
    window_share: Share = 0.3


class LossSection(Section):
    adversarial: Weight = 1.0
    structure: Weight = 1.5
    slopes: Weight = 50.0
    even: Weight = 110.0
    highlights: Weight = 4.0
    noise: Weight = 20.0
    identity: Weight = 8.0
    aim: Weight = 3.0
    backdrop: Weight = 10.0
    contours: Weight = 250.0
    glow: Weight = 80.0
    surroundings: Weight = 20.0
    view: Weight = 2.0


class ScheduleSection(Section):
    steps: Annotated[int, Field(ge=0)] = 3000
    batch_size: Count = 16
    learning_rate: Positive = 1e-3
    precision: Precision = "float32"
    average_decay: Decay = 0.997
    checkpoint_every: Count = 500
    validate_every: Count = 5000


class NaturalRecipe(StartingRecipe):
    format_version: Literal[3]
    method: Literal["natural"]
    generator: GeneratorSection = GeneratorSection()
    meter: MeterSection = MeterSection()
    data: DataSection = DataSection()
    loss: LossSection = LossSection()
    schedule: ScheduleSection = ScheduleSection()
