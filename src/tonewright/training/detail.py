"""The edge-aware detail layers that the default generator rescales."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Each layer compares a pixel with its surroundings at 2^level pixels.
LEVELS = (1, 3, 5)
# Differences well over this, in natural-log units, are edges and stay out of every layer.
_EDGE_SCALE = 0.7
_PERIOD = 16.0
_TERMS = 12


def halve(planes: Tensor) -> Tensor:
    """Blur with (1, 3, 3, 1) / 8 and drop every other row and column."""
    channels = int(planes.shape[1])
    taps = torch.tensor([1.0, 3.0, 3.0, 1.0], device=planes.device) / 8
    kernel = torch.outer(taps, taps).expand(channels, 1, 4, 4)
    padded = F.pad(planes, (1, 1, 1, 1), mode="replicate")
    return F.conv2d(padded, kernel, stride=2, groups=channels)


def enlarge(planes: Tensor, factor: int) -> Tensor:
    return F.interpolate(planes, scale_factor=factor, mode="bilinear")


class DetailLayers(nn.Module):
    """Unnormalised bilateral detail: the local mean of d exp(-d^2 / 2 s^2), d = pixel - neighbour.

    Equal neighbours and those across a strong edge both give 0, so a flat area beside an edge has
    no detail to amplify and cannot get a halo. Expanding the function as a sine series turns the
    filter into plain blurs, whose cost does not depend on the radius.
    """

    frequencies: Tensor
    amplitudes: Tensor

    def __init__(self) -> None:
        super().__init__()
        frequencies = 2 * math.pi / _PERIOD * torch.arange(1, _TERMS + 1)
        amplitudes = frequencies * torch.exp(-0.5 * (frequencies * _EDGE_SCALE) ** 2)
        amplitudes /= amplitudes @ frequencies
        self.register_buffer("frequencies", frequencies.view(1, -1, 1, 1), persistent=False)
        self.register_buffer("amplitudes", amplitudes.view(1, -1, 1, 1), persistent=False)

    def forward(self, light: Tensor) -> Tensor:
        """Log luminance, Bx1xHxW, to one channel of detail for each of `LEVELS`."""
        # The series repeats, so a range longer than its period is squeezed to fit.
        extent = light.amax((2, 3), keepdim=True) - light.amin((2, 3), keepdim=True)
        squeeze = (extent / (_PERIOD - 4 * _EDGE_SCALE)).clamp(min=1)
        phase = light / squeeze * self.frequencies
        sines, cosines = phase.sin(), phase.cos()
        near_sines, near_cosines = sines, cosines
        layers = []
        for level in range(1, LEVELS[-1] + 1):
            near_sines, near_cosines = halve(near_sines), halve(near_cosines)
            if level in LEVELS:
                terms = sines * enlarge(near_cosines * self.amplitudes, 2**level)
                terms = terms - cosines * enlarge(near_sines * self.amplitudes, 2**level)
                layers.append(terms.sum(1, keepdim=True))
        return torch.cat(layers, 1) * squeeze
