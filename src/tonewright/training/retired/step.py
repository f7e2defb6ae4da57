"""Train and export an earlier generator. Its meter no longer learns, and stays as it stands."""

from fractions import Fraction
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from tonewright.operators.onnx_model import (
    GLOBAL_NAMES,
    HELD_NAMES,
    INPUT_NAMES,
    OUTPUT_NAME,
    PRIOR_NAME,
)
from tonewright.training.adversarial.examples import Batch, Inputs
from tonewright.training.adversarial.step import AdversarialTraining
from tonewright.training.recipe import Recipe
from tonewright.training.retired.global_curve import GlobalCurveGenerator
from tonewright.training.retired.local_exposure import LocalExposureGenerator
from tonewright.training.retired.meter import KEY_RANGE
from tonewright.training.retired.tables import Held
from tonewright.training.tracing import ANY_SIDES, trace


def build_retired(recipe: Recipe) -> nn.Module:
    design = recipe.generator
    if design.kind == "global_curve":
        return GlobalCurveGenerator(design.width)
    view_scale = Fraction(recipe.data.view_size, design.working_size)
    generator = LocalExposureGenerator(design.width, design.night_members, view_scale)
    for part in (generator.meter, generator.night):
        part.requires_grad_(False)
    return generator


class RetiredTraining(AdversarialTraining):
    def _build_generator(self) -> nn.Module:
        return build_retired(self._recipe)

    def _render(self, inputs: Inputs, batch: Batch | None = None) -> Tensor:
        if batch is None or self._recipe.generator.kind == "global_curve":
            return self._generator(*inputs)
        # Each rendition takes a photograph's key, so no discriminator pulls on the meter.
        keys = batch.photographs.mean((2, 3))
        if self._recipe.loss.identity:
            counted = batch.easy_scenes.coverage + 1e-9
            keys = torch.cat([keys, (batch.easy_luma * counted).sum((2, 3)) / counted.sum((2, 3))])
        prior = torch.stack([keys.clamp(min=KEY_RANGE[0]), keys * 0 + 1, keys * 0], 1)
        return self._generator(*inputs, prior)


class _Holdable(nn.Module):
    """Gives the generator's global quantities to the runtime, and takes them from it."""

    def __init__(self, generator: Any) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        compressed, coverage, span, on, tables, scalars, *prior = inputs
        return self.generator.render(compressed, coverage, span, Held(on, tables, scalars), *prior)


def trace_retired(generator: Any, example: list[Tensor]) -> onnx.ModelProto:
    _, *quantities = generator.render(*example)
    held = dict(zip(HELD_NAMES, [torch.zeros(1), *map(torch.zeros_like, quantities)], strict=True))
    if isinstance(generator, LocalExposureGenerator):
        held[PRIOR_NAME] = torch.zeros(1, 3, 1)
    shapes = ((ANY_SIDES, ANY_SIDES, None, *[None] * len(held)),)
    names = [*INPUT_NAMES, *held], [OUTPUT_NAME, *GLOBAL_NAMES]
    return trace(_Holdable(generator), [*example, *held.values()], shapes, *names)
