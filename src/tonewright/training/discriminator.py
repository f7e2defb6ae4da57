"""The ensemble of shallow discriminators (Vinker et al. 2021, section 3.2)."""

import torch
from torch import Tensor, nn

from tonewright.training.losses import at_scales
from tonewright.training.recipe import DiscriminatorRecipe


def _shallow(size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 4, stride=2, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(16, 32, 4, stride=2, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(32, 1, 1),
        nn.Flatten(),
        _Verdict((size // 4) ** 2),
    )


def _dcgan(size: int) -> nn.Module:
    """The deep alternative of the paper's ablation (Radford et al. 2016): it halves down to 4x4."""
    layers: list[nn.Module] = [nn.Conv2d(1, 16, 4, stride=2, padding=1), nn.LeakyReLU(0.2)]
    width, size = 16, size // 2
    while size >= 8:
        halving = nn.Conv2d(width, 2 * width, 4, stride=2, padding=1)
        # Batch norm would mix photographs with renditions, which share a batch.
        layers += [halving, nn.GroupNorm(1, 2 * width), nn.LeakyReLU(0.2)]
        width, size = 2 * width, size // 2
    return nn.Sequential(*layers, nn.Conv2d(width, 1, size), nn.Flatten(), nn.Sigmoid())


class _Verdict(nn.Module):
    """The fully connected layer and sigmoid. It starts as a mean, since no place is special."""

    def __init__(self, places: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(places, 1))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, evidence: Tensor) -> Tensor:
        return torch.sigmoid(8 * evidence @ self.weight / len(self.weight) + self.bias)


class DiscriminatorEnsemble(nn.Module):
    """Square luma crops to a verdict for each scale: 1 is a photograph."""

    def __init__(self, recipe: DiscriminatorRecipe, size: int) -> None:
        super().__init__()
        judge = _shallow if recipe.kind == "shallow" else _dcgan
        self.judges = nn.ModuleList(judge(size >> scale) for scale in range(recipe.scales))

    def forward(self, luma: Tensor) -> Tensor:
        scaled = at_scales(4 * (luma - 0.5))[: len(self.judges)]
        return torch.cat([judge(each) for judge, each in zip(self.judges, scaled, strict=True)], 1)
