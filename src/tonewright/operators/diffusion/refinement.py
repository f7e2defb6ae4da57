"""The decomposition inside the networks, where gradients must pass through it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from tonewright.operators.diffusion.decomposition import LEAST_VARIANCE, STABILISER, WINDOW


def blur(image: Tensor, sigma: float, radius: int | None = None) -> Tensor:
    """A Gaussian blur, with the edges repeated."""
    radius = radius or math.ceil(3 * sigma)
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1) / sigma) ** 2).to(image)
    # As the channels of one image, the planes take PyTorch's fast depthwise path.
    planes = functional.pad(image.flatten(0, 1)[None], [radius] * 4, mode="replicate")
    count = planes.shape[1]
    across = (taps / taps.sum()).repeat(count, 1, 1, 1)
    for kernel in (across, across.transpose(2, 3)):
        planes = functional.conv2d(planes, kernel, groups=count)
    return planes.reshape(image.shape)


def restructure(image: Tensor, structure: Tensor, gamma: float | Tensor = 1.0) -> Tensor:
    """The image's tone with another structure: lines 5 and 6, or 13 and 14, of Algorithm 1."""
    centred = image - 0.5
    mean, square = blur(torch.cat([centred, centred**2]), *WINDOW).chunk(2)
    deviation = (square - mean**2).clamp(min=LEAST_VARIANCE).sqrt() + STABILISER
    return mean + 0.5 + gamma * deviation * structure
