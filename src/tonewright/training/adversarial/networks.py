"""The paper's U-Net and its ensemble of discriminators (section 3.2 and figure 4)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.tone.spec import FIXED_LAMBDA
from tonewright.training.adversarial.losses import at_scales

# The receptive field's radius is 107 pixels; tiles need it as a multiple of `SIDE_MULTIPLE`.
REACH = 128
# The square root's gradient is infinite at 0.
_ROOT_EPSILON = 1e-4


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate"),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1, padding_mode="replicate"),
        nn.ReLU(),
    )


class UNetGenerator(nn.Module):
    """Compressed luminance to display luma (Vinker et al. 2021, figure 4)."""

    def __init__(
        self, width: int, *, square_root: bool = True, square: bool = False, raw_input: bool = False
    ) -> None:
        """The figure shows no `square`, but the paper's 4.5 M parameters count its channels."""
        super().__init__()
        self.square_root, self.square, self.raw_input = square_root, square, raw_input
        widths = [width, 2 * width, 4 * width, 8 * width]
        self.down = nn.ModuleList(map(_block, [1, *widths[:-1]], widths))
        self.bottom = _block(widths[-1], widths[-1])
        self.unpool = nn.ModuleList(nn.ConvTranspose2d(each, each, 2, stride=2) for each in widths)
        joined = [(2 + square_root + square) * each for each in widths]
        self.up = nn.ModuleList(map(_block, joined, [width, *widths[:-1]]))
        self.head = nn.Conv2d(width, 1, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.xavier_normal_(layer.weight, gain=math.sqrt(2))
        # With its four taps equal, unpooling starts without a checkerboard.
        for layer in self.unpool.modules():
            if isinstance(layer, nn.ConvTranspose2d):
                layer.weight.data.copy_(layer.weight.data[..., :1, :1].clone())

    def forward(self, compressed: Tensor, coverage: Tensor, span: Tensor) -> Tensor:
        if self.raw_input:
            compressed = compressed * span / math.log1p(FIXED_LAMBDA)
        features = 4 * (compressed - 0.5)
        skips = []
        for block in self.down:
            skips.append(block(features))
            if self.training:  # Much faster in PyTorch, and of no use in an export.
                skips[-1] = skips[-1].contiguous(memory_format=torch.channels_last)
            features = F.max_pool2d(skips[-1], 2)
        features = self.bottom(features)
        for skip, unpool, block in reversed(list(zip(skips, self.unpool, self.up, strict=True))):
            roots = [(skip + _ROOT_EPSILON).sqrt()] if self.square_root else []
            squares = [skip * skip] if self.square else []
            features = block(torch.cat([unpool(features), skip, *roots, *squares], 1))
        return torch.sigmoid(self.head(features))


def _shallow(size: int) -> nn.Module:
    """The paper's discriminator: two convolutions, and a fully connected layer."""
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

    def __init__(self, kind: str, scales: int, size: int) -> None:
        super().__init__()
        judge = _shallow if kind == "shallow" else _dcgan
        self.judges = nn.ModuleList(judge(size >> scale) for scale in range(scales))

    def forward(self, luma: Tensor) -> Tensor:
        scaled = at_scales(4 * (luma - 0.5))[: len(self.judges)]
        return torch.cat([judge(each) for judge, each in zip(self.judges, scaled, strict=True)], 1)
