"""Save and open a PyTorch model as one safetensors file that describes itself, and run it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import safe_open, save
from torch import nn

from tonewright.arrays import Floats, Pixels
from tonewright.errors import FileError
from tonewright.io.checksum import (
    BLANK_CHECKSUM,
    check_version,
    verify_checksum,
    write_with_checksum,
)
from tonewright.operators.diffusion.design import Design
from tonewright.operators.diffusion.loading import METADATA_KEY
from tonewright.operators.diffusion.model import StructureDiffusion

FORMAT_VERSION = 2


@dataclass(frozen=True)
class TorchModel:
    """A PyTorch model, as sampling runs it."""

    network: StructureDiffusion

    @property
    def design(self) -> Design:
        return self.network.design

    @property
    def signal_shares(self) -> Floats:
        return np.asarray(self.network.signal_shares.cpu())

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int]:
        shrink = self.network.autoencoder.shrink
        return self.network.denoiser.config.in_channels, height // shrink, width // shrink

    @torch.inference_mode()
    def run(self, part: str, *inputs: Pixels) -> list[Floats]:
        device = self.network.signal_shares.device
        outputs = self.network(part, *(torch.from_numpy(each).to(device) for each in inputs))
        return [np.asarray(each.cpu()) for each in outputs]


def save_model(model: StructureDiffusion, recipe: dict[str, Any], path: Path) -> None:
    tensors = model.own_parts().state_dict()
    if model.prompt is not None:
        tensors["prompt"] = model.prompt
    tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
    described = {
        "checksum": BLANK_CHECKSUM,
        "format_version": FORMAT_VERSION,
        "design": asdict(model.design),
        "recipe": recipe,
    }
    write_with_checksum(path, save(tensors, {METADATA_KEY: json.dumps(described)}))


def load_model(path: Path, device: str = "cpu") -> TorchModel:
    """Open a model file. It holds only settings and weights, so none of its code runs."""
    has_checksum = verify_checksum(path)
    try:
        with safe_open(path, "pt") as file:
            described = json.loads(file.metadata()[METADATA_KEY])
            version = described["format_version"]
            check_version(path, version, FORMAT_VERSION, has_checksum=has_checksum)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        design = Design(**described["design"])
        # Building a network draws weights from the random numbers that the caller uses too.
        with torch.random.fork_rng(devices=[]):
            model = StructureDiffusion(design, tensors.pop("prompt", None))
        model.own_parts().load_state_dict(tensors)
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise FileError(path, "not a Tonewright diffusion model, or damaged") from error
    if not all(each.isfinite().all() for each in tensors.values()):
        raise FileError(path, "the model is damaged: some weights are not numbers")
    _make_rounding_independent_of_threads(model)
    return TorchModel(model.eval().requires_grad_(False).to(device))


def _make_rounding_independent_of_threads(model: nn.Module) -> None:
    """Dilate the 1x1 kernels, which changes nothing but the routine that PyTorch picks for them.

    Undilated, they round differently on one thread, as in a cluster's worker, than on several.
    """
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
            layer.dilation = (2, 2)
