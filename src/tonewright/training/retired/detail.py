"""The edge-aware detail layers that the retired generators rescale."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.operators import layers

# Three layers compare a pixel with its surroundings at about 2, 8 and 32 pixels.
# Differences well over these, in natural-log units, are edges and stay out of the layer.
_EDGE_SCALES = (0.7, 0.8, 1.05)
LAYERS = len(_EDGE_SCALES) + 1
# The same for the regions of local exposure, which compare at about 100 pixels.
_REGION_EDGE_SCALE = 1.13
# In cells of the grid.
_WIDE_BLUR, _REGION_BLUR = 2.5, 6.0
_ACCENT_LEVEL = 3
_STRONGEST_ACCENT = 1.5
_PERIOD = 17.0
_TERMS = 12
CELL, _GRID_LEVELS = 8, 96


def halve(planes: Tensor) -> Tensor:
    """Blur with (1, 3, 3, 1) / 8 and drop every other row and column."""
    channels = int(planes.shape[1])
    taps = torch.tensor([1.0, 3.0, 3.0, 1.0], device=planes.device) / 8
    kernel = torch.outer(taps, taps).expand(channels, 1, 4, 4)
    padded = F.pad(planes, (1, 1, 1, 1), mode="replicate")
    return F.conv2d(padded, kernel, stride=2, groups=channels)


def enlarge(planes: Tensor, factor: int) -> Tensor:
    return F.interpolate(planes, scale_factor=factor, mode="bilinear")


def neighbours(planes: Tensor) -> Callable[[int, int], Tensor]:
    """A function that gives each pixel's neighbour so far down and to the right, up to 2."""
    padded = F.pad(planes, (2, 2, 2, 2), mode="replicate")
    return lambda y, x: padded[..., 2 + y : y - 2 or None, 2 + x : x - 2 or None]


def blur(planes: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur. More halvings would alias, and draw a plaid on steep gradients."""
    return layers.blur(planes, sigma, int(3 * sigma))


def _accents(light: Tensor) -> Tensor:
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
    no detail to amplify and cannot get a halo. For the two wide layers, a sine series of that
    function turns the filter into plain blurs. They give a coarse grid over place and light, in
    which each pixel looks itself up.
    """

    def __init__(self, *, regions: bool = False) -> None:
        super().__init__()
        self._blurs = [_WIDE_BLUR, _REGION_BLUR] if regions else [_WIDE_BLUR]
        edge_scales = [*_EDGE_SCALES[1:], _REGION_EDGE_SCALE][: 1 + len(self._blurs)]
        frequencies = 2 * math.pi / _PERIOD * torch.arange(1, _TERMS + 1)
        scaled = torch.outer(torch.tensor(edge_scales), frequencies)
        amplitudes = scaled * torch.exp(-0.5 * scaled**2)
        amplitudes /= (amplitudes @ frequencies).unsqueeze(1)
        phase = torch.outer(frequencies, torch.linspace(0, _PERIOD, _GRID_LEVELS + 1))
        series = torch.cat([phase.sin(), -phase.cos()]) * amplitudes.repeat(1, 2).unsqueeze(2)
        self.frequencies = nn.Buffer(frequencies.view(1, -1, 1, 1), persistent=False)
        self.series = nn.Buffer(series, persistent=False)

    def log_range_scale(self, light: Tensor) -> Tensor:
        """The series repeats along the light, so a longer range is divided by this Bx1x1 to fit."""
        extent = light.amax((2, 3)) - light.amin((2, 3))
        return (extent[..., None] / (_PERIOD - 3.5 * max(_EDGE_SCALES))).clamp(min=1)

    def forward(self, light: Tensor, range_scale: Tensor) -> list[Tensor]:
        """Log luminance, Bx1xHxW, to three layers of detail, finest first, and the accents.

        With `regions`, each pixel's difference from its region comes before the accents.
        """
        scaled = light / range_scale
        phase = scaled[..., ::2, ::2] * self.frequencies
        near = halve(halve(torch.cat([phase.cos(), phase.sin()], 1)))
        blurred = [near, *(blur(near, sigma) for sigma in self._blurs)]
        grids = [
            F.pad(waves, (1, 1, 1, 1), mode="replicate").flatten(2).mT @ series
            for waves, series in zip(blurred, self.series, strict=True)
        ]
        details = [_finest(scaled), *_slice(grids, scaled)]
        return [*(each * range_scale for each in details), _accents(light)]


def _finest(light: Tensor) -> Tensor:
    """The filter taken directly, over the twelve nearest pixels."""
    unit = _EDGE_SCALES[0] * math.sqrt(2)
    scaled = light / unit
    moved = neighbours(scaled)
    terms = []
    for down, right in itertools.product(range(-2, 3), repeat=2):
        if 0 < abs(down) + abs(right) <= 2:
            step = scaled - moved(down, right)
            terms.append(step / (step * step).exp())
    return sum(terms[1:], terms[0]) * (unit / len(terms))


def _slice(grids: list[Tensor], light: Tensor) -> list[Tensor]:
    """Interpolate each B x cells x levels grid, with its border of one cell, at every pixel."""
    height, width = light.shape[2:]
    # A cell is the mean of its even pixels, so its centre is at the fourth pixel.
    rows, columns = (
        (torch.arange(side, device=light.device) - 3) / CELL + 1 for side in (height, width)
    )
    turns = light / _PERIOD
    levels = (turns - turns.floor()).clamp(max=0.99999) * _GRID_LEVELS
    places = [rows.unsqueeze(1), columns, levels]
    strides = [(width // CELL + 2) * (_GRID_LEVELS + 1), _GRID_LEVELS + 1, 1]
    fractions = [place - place.floor() for place in places]
    row, column, level = (place.long() for place in places)
    first = (row * strides[0] + column * strides[1] + level).flatten(1)

    def between(grid: Tensor, index: Tensor, axis: int) -> Tensor:
        if axis == len(places):
            return grid.gather(1, index).view_as(light)
        low, high = (between(grid, each, axis + 1) for each in (index, index + strides[axis]))
        return low + (high - low) * fractions[axis]

    return [between(grid.flatten(1), first, 0) for grid in grids]
