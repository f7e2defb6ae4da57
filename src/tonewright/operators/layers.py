"""Building blocks that several of the PyTorch networks share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def blur(image: Tensor, sigma: float, radius: int | None = None) -> Tensor:
    """A Gaussian blur of an NxCxHxW tensor, with the edges repeated."""
    radius = radius or math.ceil(3 * sigma)
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1) / sigma) ** 2).to(image)
    # As the channels of one image, the planes take PyTorch's fast depthwise path.
    planes = F.pad(image.flatten(0, 1)[None], [radius] * 4, mode="replicate")
    count = planes.shape[1]
    across = (taps / taps.sum()).repeat(count, 1, 1, 1)
    for kernel in (across, across.transpose(2, 3)):
        planes = F.conv2d(planes, kernel, groups=count)
    return planes.reshape(image.shape)


def zeroed(layer: nn.Module) -> nn.Module:
    """The layer with all its weights at zero, so that it has no effect until it is trained."""
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def interpolate(tables: Tensor, places: Tensor) -> Tensor:
    """Each image's table, a row of `tables`, read linearly at `places` short of its last entry."""
    before = places.floor()
    index, rises = before.long().flatten(1), tables[:, 1:] - tables[:, :-1]
    start, rise = (each.gather(1, index).view_as(places) for each in (tables, rises))
    return start + rise * (places - before)
