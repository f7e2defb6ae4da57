"""The meter and the generator together, as a model file holds them."""

import json
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.operators.onnx_model import METADATA_KEY
from tonewright.operators.weights import load_part, read_weights
from tonewright.tone.spec import OperatorSpec
from tonewright.training.natural.generator import Generator
from tonewright.training.natural.meter import Meter


class NaturalModel(nn.Module):
    """Its `key` and `render` are those of `operators.natural.Networks`, run by PyTorch."""

    def __init__(self, generator: nn.Module, meter: nn.Module) -> None:
        super().__init__()
        self.generator, self.meter = generator, meter

    def forward(
        self, thumbnails: Tensor, light: Tensor, ranks: Tensor, aim: Tensor, stars: Tensor
    ) -> tuple[Tensor, ...]:
        return self.meter(thumbnails, ranks, stars), *self.generator(light, ranks, aim)

    @torch.no_grad()
    def key(self, thumbnails: Array, ranks: Array, stars: Array) -> float:
        return self.meter(*self._tensors(thumbnails, ranks, stars)).item()

    @torch.no_grad()
    def render(self, light: Array, ranks: Array, aim: Array) -> tuple[Array, float]:
        luma, contrast = self.generator(*self._tensors(light, ranks, aim))
        return luma.cpu().numpy(), contrast.item()

    def _tensors(self, *arrays: Array) -> list[Tensor]:
        device = next(self.parameters()).device
        return [torch.from_numpy(each).to(device) for each in arrays]


def load_natural(path: Path) -> tuple[NaturalModel, OperatorSpec]:
    """The networks of a model file, in PyTorch, and the way to run them."""
    weights, notes = read_weights(path), onnx.load(path, load_external_data=False).metadata_props
    try:
        described = json.loads({each.key: each.value for each in notes}[METADATA_KEY])
        model = NaturalModel(Generator(described["recipe"]["generator"]["widths"]), Meter())
        if all(load_part(part, name, weights) for name, part in model.named_children()):
            return model.eval().requires_grad_(False), OperatorSpec(**described["operator"])
    except (KeyError, TypeError, ValueError):
        pass
    raise FileError(path, "not a `natural` model of version 3 or later")
