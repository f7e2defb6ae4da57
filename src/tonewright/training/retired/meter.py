"""The light meter and the night detector of version 2's `natural`, which no longer learn."""

from fractions import Fraction
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.arrays import smoothstep
from tonewright.tone.spec import SIDE_MULTIPLE
from tonewright.training.retired.detail import CELL, neighbours
from tonewright.training.retired.tables import between, knots, plain_exposure, total

KEY_RANGE = (0.1, 0.8)
# A plain exposure with about this mean luma or more is likely to fit a display as it is.
_FITS = 0.37
_SIDE = 64
_BANDS = 4
# In natural-log units. Less texture than this in the thumbnail is a sky or a bare wall.
_EVEN = 0.06
_RANKS = (0.0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1.0)
_LEVELS = (-6.0, -4.0, -2.0, 0.0)
_FEATURES = len(_RANKS) - 1 + 4 * _BANDS + 2 * len(_LEVELS) + 2


class KeyMeter(nn.Module):
    """Gives the mean luma to aim for. A scene that already fits a display can keep its own.

    It sees the histogram, and how light and texture lie from top to bottom.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = nn.Sequential(
            nn.Linear(_FEATURES, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.choose = nn.Linear(width, 3)

    def forward(self, light: Tensor, coverage: Tensor, share: Tensor) -> Tensor:
        """`light` is log luminance over white, and `share` its histogram. The result is Bx1x1."""
        plain_mean = total(share * plain_exposure(knots(share), *share.new_tensor([30, 0])))
        # A photograph's highlights end at its white, and a scene's go on.
        over = (F.relu(light).square() * coverage).sum((2, 3)) / (coverage.sum((2, 3)) + 1e-6)
        overall = [6 * plain_mean - 2.5, torch.log(over + 1e-5).unsqueeze(2) / 2 + 4]
        features = [_rank_means(share) / 2 + 1.5, *overall, *_layout(light, coverage)]
        gate, key, trim = self.choose(self.read(torch.cat(features, 2))).split(1, 2)
        gate = torch.sigmoid(3 * torch.tanh(gate) + 16 * (_FITS - plain_mean))
        own = plain_mean * (1 + 0.12 * torch.tanh(trim))
        return (own + gate * (between(*KEY_RANGE, key) - own)).clamp(KEY_RANGE[0], 0.93)


def _rank_means(share: Tensor) -> Tensor:
    """The mean light between each two of `_RANKS`."""
    ranks = torch.tensor(_RANKS, device=share.device).view(1, -1, 1)
    above = share.cumsum(2)
    inside = F.relu(
        torch.minimum(above, ranks[:, 1:]) - torch.maximum(above - share, ranks[:, :-1])
    )
    return (total(inside * knots(share)) / (total(inside) + 1e-6)).mT


def _layout(light: Tensor, coverage: Tensor) -> list[Tensor]:
    """Light and texture in each band from top to bottom, and texture and height at each level."""
    down, across = (_averaging(side, light.device) for side in light.shape[2:])
    lit, weight = (down @ torch.cat([light * coverage, coverage], 1) @ across.T).split(1, 1)
    small = lit / (weight + 1e-6)
    # A sky's gradient has no curvature.
    pairs = weight[..., 2:] * weight[..., 1:-1] * weight[..., :-2]
    steps = torch.tanh((small[..., 2:] - 2 * small[..., 1:-1] + small[..., :-2]).abs())
    small = small[..., 1:-1]
    even = torch.exp(-F.avg_pool2d(steps, 3, 1, 1) / _EVEN)
    height = torch.linspace(1, -1, _SIDE, device=light.device).view(-1, 1)

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return ((values * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1)).unsqueeze(1)

    centres = torch.linspace(0.75, -0.75, _BANDS, device=light.device).view(1, -1, 1, 1)
    bands = pairs * F.relu(1 - 2 * (height - centres).abs())
    levels = torch.tensor(_LEVELS, device=light.device).view(1, -1, 1, 1)
    at_level = pairs * F.relu(1 - (small - levels).abs() / 2)
    relative = small - mean(small, pairs).unsqueeze(3)
    return [
        mean(relative, bands),
        torch.log(mean(steps, bands) + 0.02) + 1.7,
        4 * mean(even, bands) - 1,
        2 * mean(F.relu(relative - 1), bands),
        torch.log(mean(steps, at_level) + 0.02) + 1.7,
        2 * mean(height, at_level),
    ]


def _averaging(side: int, device: torch.device) -> Tensor:
    """The matrix that shrinks `side` samples to the thumbnail's."""
    places = (torch.arange(side, device=device) + 0.5) * _SIDE / side - 0.5
    taps = F.relu(1 - (places - torch.arange(_SIDE, device=device).unsqueeze(1)).abs())
    return taps / (taps.sum(1, keepdim=True) + 1e-6)


# Log odds, from doubtful to sure. A dark day is a worse fault than a bright night.
_ODDS = (-0.6, 1.6)
# The share of the frame that is metered. Around the moon, the key is only the subject's.
_COUNTED = (0.25, 0.5)
# The meter gives such keys mostly to fog, snow and white sets, so they need higher log odds.
_BRIGHT_KEY, _DOUBT = (0.5, 0.58), 2.0
_MAPS = 10
# In natural-log units: the faintest texture and the faintest points that count.
_FAINT = 0.01
# The share of the curve's toe that is kept when it is undone, as a floor for the blacks.
_FLOOR = 0.1


class NightDetector(nn.Module):
    """Convolutions over a coarse grid of the scene's points of light, texture and brightness.

    Real nights are few, so each network errs on scenes of its own. The mean of several seldom does.
    `view_scale` is the side of the views that they learn from, over that of a working image.
    """

    def __init__(self, width: int, members: int, view_scale: Fraction) -> None:
        super().__init__()
        # The shortest side must still fill a cell.
        self._view_scale = max(view_scale, Fraction(CELL, SIDE_MULTIPLE))
        self._members, every = members, members * width
        layers = [
            nn.Conv2d(_MAPS, every, 1),
            nn.Conv2d(every, every, 1, groups=members),
            nn.Conv2d(every, every, 3, 2, 1, groups=members),
            nn.Conv2d(every, every, 3, 2, 1, groups=members),
            nn.Conv2d(every, every, 3, 1, 1, groups=members),
        ]
        self.read = nn.Sequential(*(part for layer in layers for part in (layer, nn.SiLU())))
        self.choose = nn.Sequential(
            _MemberLinear(2 * width, every), nn.SiLU(), _MemberLinear(width, members)
        )

    def _odds(self, maps: Tensor) -> Tensor:
        """From `_night_maps` to each member's log odds of a night, BxMx1."""
        features = self.read(maps).flatten(2).unflatten(1, (self._members, -1))
        return self.choose(torch.cat([2 * features.mean(3), features.amax(3) / 2], 2))

    def forward(self, key: Tensor, compressed: Tensor, coverage: Tensor, span: Tensor) -> Tensor:
        """From 0 to 1: how far to treat a scene, for which the meter gave `key`, as a night."""
        counted = coverage.mean((2, 3), keepdim=True)
        # Black bars and backdrops would pass for the sky over a floodlit street.
        usual = (compressed * coverage).mean((2, 3), keepdim=True) / (counted + 1e-6)
        filled = compressed + (1 - coverage) * F.relu(usual - compressed)
        maps = _night_maps(filled, span, self._view_scale)
        # A mirror image meets the strides elsewhere, so the mean moves less as the view pans.
        odds = (self._odds(maps) + self._odds(maps.flip(3))).mean(1, keepdim=True) / 2
        step: Any = smoothstep  # It takes tensors too.
        odds = odds - _DOUBT * step(key, *_BRIGHT_KEY)
        return step(odds, *_ODDS) * step(counted[..., 0], *_COUNTED)


class _MemberLinear(nn.Linear):
    """On BxMxN, where each of the M members has its own part of the outputs."""

    def forward(self, input: Tensor) -> Tensor:
        members = input.shape[1]
        weight = self.weight.view(members, -1, self.in_features)
        return (weight @ input.unsqueeze(3)).squeeze(3) + self.bias.view(members, -1)


def _night_maps(compressed: Tensor, span: Tensor, scale: Fraction) -> Tensor:
    """What the detector sees of each cell, once the image is scaled."""
    linear = torch.exp(compressed * span)
    if scale != 1:
        # Bilinear sampling alone would skip some stars.
        over, under = (2 * scale).as_integer_ratio()
        sides = [side * over // under for side in linear.shape[2:]]
        linear = F.avg_pool2d(F.interpolate(linear, sides, mode="bilinear"), 2)
    light = torch.log(F.relu(linear - 1) + _FLOOR)
    # Peaks and pits stand out in every direction. Grain has as many of each, and stars only peaks.
    moved = neighbours(light)
    pairs = [moved(y, x) + moved(-y, -x) for y, x in ((0, 2), (2, 0), (2, 2), (2, -2))]
    peaks = F.relu(light - reduce(torch.maximum, pairs) / 2)
    pits = F.relu(reduce(torch.minimum, pairs) / 2 - light)
    padded = F.pad(light, (1, 1, 1, 1), mode="replicate")
    steps = (light - F.avg_pool2d(padded, 3, 1)).abs()

    def faint(values: Tensor) -> Tensor:
        return torch.log(values + _FAINT) / 1.5 + 2

    cells = F.avg_pool2d(light, CELL)
    relative = cells - cells.mean((2, 3), keepdim=True)
    height = torch.linspace(1.5, -1.5, CELL, device=light.device).view(1, 1, -1, 1)
    maps = [
        relative / 2,
        (F.max_pool2d(light, CELL) - cells + relative) / 2 - 0.5,
        F.relu(cells + F.max_pool2d(-light, CELL)).sqrt(),
        faint(F.max_pool2d(peaks, CELL)),
        faint(F.max_pool2d(pits, CELL)),
        faint(10 * F.avg_pool2d(peaks, CELL)),
        faint(10 * F.avg_pool2d(pits, CELL)),
        F.avg_pool2d(faint(steps), CELL),
        faint(F.avg_pool2d(steps, CELL)),
        F.interpolate(height, cells.shape[2:], mode="bilinear").expand_as(cells),
    ]
    return torch.cat(maps, 1)
