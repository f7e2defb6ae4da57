"""The edge-aware detail layers that the default generator rescales."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Three layers compare a pixel with its surroundings at about 2, 8 and 32 pixels.
# Differences well over these, in natural-log units, are edges and stay out of the layer.
_EDGE_SCALES = (0.7, 0.8, 1.05)
LAYERS = len(_EDGE_SCALES) + 1
_ACCENT_LEVEL = 3
_STRONGEST_ACCENT = 1.5
_PERIOD = 17.0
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


def _blur(planes: Tensor) -> Tensor:
    """As wide as two more halvings, whose aliasing would draw a plaid on steep gradients."""
    channels = int(planes.shape[1])
    taps = torch.exp(-0.5 * (torch.arange(-7.0, 8.0, device=planes.device) / 2.5) ** 2)
    across = (taps / taps.sum()).expand(channels, 1, 1, -1)
    padded = F.pad(planes, (7, 7, 7, 7), mode="replicate")
    return F.conv2d(F.conv2d(padded, across, groups=channels), across.mT, groups=channels)


def accents(light: Tensor) -> Tensor:
    """Thin lines and glints of any contrast: how far a pixel lies beyond its area's deviation.

    Only a minority can lie that far from the mean, so neither side of a straight edge does.
    """
    moments = torch.cat([light, light * light], 1)
    for _ in range(_ACCENT_LEVEL):
        moments = halve(moments)
    mean, square = enlarge(moments, 2**_ACCENT_LEVEL).split(1, 1)
    margin = 1.1 * (F.relu(square - mean * mean) + 0.02).sqrt()
    beyond = F.relu(light - mean - margin) - F.relu(mean - light - margin)
    return _STRONGEST_ACCENT * torch.tanh(2 * beyond / _STRONGEST_ACCENT)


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
        scaled = torch.outer(torch.tensor(_EDGE_SCALES), frequencies)
        amplitudes = scaled * torch.exp(-0.5 * scaled**2)
        amplitudes /= (amplitudes @ frequencies).unsqueeze(1)
        self.register_buffer("frequencies", frequencies.view(1, -1, 1, 1), persistent=False)
        self.register_buffer("amplitudes", amplitudes[..., None, None], persistent=False)

    def forward(self, light: Tensor) -> Tensor:
        """Log luminance, Bx1xHxW, to three channels of detail, finest first, and `accents`."""
        # The series repeats, so a range longer than its period is squeezed to fit.
        extent = light.amax((2, 3), keepdim=True) - light.amin((2, 3), keepdim=True)
        squeeze = (extent / (_PERIOD - 3.5 * max(_EDGE_SCALES))).clamp(min=1)
        phase = light / squeeze * self.frequencies
        if self.training:  # Twice as fast in PyTorch, and of no use in an export.
            phase = phase.contiguous(memory_format=torch.channels_last)
        sines, cosines = phase.sin(), phase.cos()

        def surroundings(waves: Tensor) -> list[Tensor]:
            half = halve(waves)
            eighth = halve(halve(half))
            return [half, eighth, _blur(eighth)]

        layers = [
            (
                sines * enlarge(near_cosines * amplitudes, factor)
                - cosines * enlarge(near_sines * amplitudes, factor)
            ).sum(1, keepdim=True)
            for near_sines, near_cosines, amplitudes, factor in zip(
                surroundings(sines), surroundings(cosines), self.amplitudes, (2, 8, 8), strict=True
            )
        ]
        return torch.cat([torch.cat(layers, 1) * squeeze, accents(light)], 1)
