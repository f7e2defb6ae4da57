"""What the sections of every recipe are made of."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr

from tonewright.tone.spec import MAX_WORKING_SIZE, SIDE_MULTIPLE

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Side = Annotated[int, Field(ge=SIDE_MULTIPLE, le=MAX_WORKING_SIZE)]
# A wider network would fill the memory before it could be refused.
Width = Annotated[int, Field(ge=1, le=256)]
Precision = Literal["float32", "bfloat16"]


def _in_order(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError("the lower limit must come first")
    return limits


Limits = Annotated[tuple[Weight, Weight], AfterValidator(_in_order)]
Factors = Annotated[tuple[Positive, Positive], AfterValidator(_in_order)]


class Section(BaseModel):
    """A table of a recipe, which refuses unknown settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


class ViewsRecipe(Section):
    """How an adversarial run cuts and divides its images."""

    view_size: Annotated[Side, Field(multiple_of=SIDE_MULTIPLE)] = 256
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    nights: tuple[str, ...] = ()


class StartingRecipe(Section):
    """A recipe that can name weights to start from."""

    seed: Seed = 0
    start: str | None = None
    _folder: Path = PrivateAttr(Path())
    """Where its file lies, which the paths in it count from. No model or checkpoint holds this."""

    def beside(self, name: str) -> Path:
        return self._folder / name
