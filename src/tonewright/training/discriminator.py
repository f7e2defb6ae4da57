"""The ensemble of shallow discriminators (Vinker et al. 2021, section 3.2)."""

import torch
from torch import Tensor, nn

from tonewright.training.losses import SCALES, at_scales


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


class _Verdict(nn.Module):
    """The fully connected layer and sigmoid. It starts as a mean, since no place is special."""

    def __init__(self, places: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(places, 1))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, evidence: Tensor) -> Tensor:
        return torch.sigmoid(8 * evidence @ self.weight / len(self.weight) + self.bias)


class DiscriminatorEnsemble(nn.Module):
    """Square luma crops to Bx3 verdicts, one for each scale: 1 is a photograph."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.judges = nn.ModuleList(_shallow(size >> scale) for scale in range(SCALES))

    def forward(self, luma: Tensor) -> Tensor:
        scaled = at_scales(4 * (luma - 0.5))
        return torch.cat([judge(each) for judge, each in zip(self.judges, scaled, strict=True)], 1)
