from dataclasses import replace

import cv2
import numpy as np
import pytest

from tonewright.metrics.guards import octave_noise
from tonewright.operators.diffusion.model_file import Design
from tonewright.operators.diffusion.sampling import Sampling
from tonewright.operators.registry import load_operator


@pytest.fixture(scope="session")
def quick():
    """Makes an operator of the shipped weights, at a size and step count that cost little."""

    def make(working_size=192, tile_size=512, **sampling):
        shipped = load_operator("diffusion")
        model = shipped.model
        design = replace(model.design, working_size=working_size, tile_size=tile_size)
        sampling = Sampling(**{"steps": 4} | sampling)
        return replace(shipped, model=replace(model, design=design), sampling=sampling)

    return make


@pytest.fixture
def network():
    """A small model in PyTorch, with random weights in place of every zero."""
    import torch

    from tonewright.operators.diffusion.model import StructureDiffusion

    torch.manual_seed(0)
    model = StructureDiffusion(Design(widths=(8, 8), working_size=128)).requires_grad_(False)
    for weight in model.parameters():
        weight += 0.05 * torch.randn_like(weight)
    return model.eval()


@pytest.fixture(scope="session")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    rng = np.random.default_rng(0)
    for index in range(4):
        photograph = (120 + 45 * octave_noise(100, 130, rng)).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(folder / f"{index}.png"), photograph)
    return folder
