"""The network that tells a night by its stars, lamps and sky, whatever the unit of its light."""

from fractions import Fraction
from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.tone.spec import SIDE_MULTIPLE
from tonewright.training.detail import neighbours

# Log odds, from doubtful to sure. A dark day is a worse fault than a bright night.
_ODDS = (-0.6, 1.6)
# The share of the frame that is metered. Around the moon, the key is only the subject's.
_COUNTED = (0.25, 0.5)
# The meter gives such keys mostly to fog, snow and white sets, so they need higher log odds.
_BRIGHT_KEY, _DOUBT = (0.5, 0.58), 2.0
_CELL = 8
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
        self._view_scale = max(view_scale, Fraction(_CELL, SIDE_MULTIPLE))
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

    def forward(self, maps: Tensor) -> Tensor:
        """From `night_maps` to each member's log odds of a night, BxMx1."""
        features = self.read(maps).flatten(2).unflatten(1, (self._members, -1))
        return self.choose(torch.cat([2 * features.mean(3), features.amax(3) / 2], 2))

    def weight(self, key: Tensor, compressed: Tensor, coverage: Tensor, span: Tensor) -> Tensor:
        """From 0 to 1: how far to treat a scene, for which the meter gave `key`, as a night."""
        counted = coverage.mean((2, 3), keepdim=True)
        # Black bars and backdrops would pass for the sky over a floodlit street.
        usual = (compressed * coverage).mean((2, 3), keepdim=True) / (counted + 1e-6)
        filled = compressed + (1 - coverage) * F.relu(usual - compressed)
        maps = night_maps(filled, span, self._view_scale)
        # A mirror image meets the strides elsewhere, so the mean moves less as the view pans.
        odds = (self(maps) + self(maps.flip(3))).mean(1, keepdim=True) / 2
        odds = odds - _DOUBT * _ramp(key, *_BRIGHT_KEY)
        return _ramp(odds, *_ODDS) * _ramp(counted[..., 0], *_COUNTED)


class _MemberLinear(nn.Linear):
    """On BxMxN, where each of the M members has its own part of the outputs."""

    def forward(self, input: Tensor) -> Tensor:
        members = input.shape[1]
        weight = self.weight.view(members, -1, self.in_features)
        return (weight @ input.unsqueeze(3)).squeeze(3) + self.bias.view(members, -1)


def _ramp(values: Tensor, start: float, end: float) -> Tensor:
    part = ((values - start) / (end - start)).clamp(0.0, 1.0)
    return part * part * (3 - 2 * part)


def night_maps(compressed: Tensor, span: Tensor, scale: Fraction = Fraction(1)) -> Tensor:
    """What the detector sees of each cell, once the image is scaled."""
    linear = torch.exp(compressed * span)
    if scale != 1:
        # Bilinear sampling alone would skip some stars.
        over, under = (2 * scale).as_integer_ratio()
        sides = [side * over // under for side in linear.shape[2:]]
        linear = F.avg_pool2d(F.interpolate(linear, sides, mode="bilinear"), 2)
    light = torch.log(F.relu(linear - 1) + _FLOOR)
    # Grain and texture have as many pits as peaks, and a starry sky has only peaks.
    peaks, pits = _peaks_and_pits(light)
    padded = F.pad(light, (1, 1, 1, 1), mode="replicate")
    steps = (light - F.avg_pool2d(padded, 3, 1)).abs()

    def faint(values: Tensor) -> Tensor:
        return torch.log(values + _FAINT) / 1.5 + 2

    cells = F.avg_pool2d(light, _CELL)
    relative = cells - cells.mean((2, 3), keepdim=True)
    height = torch.linspace(1.5, -1.5, _CELL, device=light.device).view(1, 1, -1, 1)
    maps = [
        relative / 2,
        (F.max_pool2d(light, _CELL) - cells + relative) / 2 - 0.5,
        F.relu(cells + F.max_pool2d(-light, _CELL)).sqrt(),
        faint(F.max_pool2d(peaks, _CELL)),
        faint(F.max_pool2d(pits, _CELL)),
        faint(10 * F.avg_pool2d(peaks, _CELL)),
        faint(10 * F.avg_pool2d(pits, _CELL)),
        F.avg_pool2d(faint(steps), _CELL),
        faint(F.avg_pool2d(steps, _CELL)),
        F.interpolate(height, cells.shape[2:], mode="bilinear").expand_as(cells),
    ]
    return torch.cat(maps, 1)


def _peaks_and_pits(light: Tensor) -> tuple[Tensor, Tensor]:
    """How far each pixel stands out in every direction, as none on a line or a slope does."""
    moved = neighbours(light)
    sides = [moved(y, x) + moved(-y, -x) for y, x in ((0, 2), (2, 0), (2, 2), (2, -2))]
    highest, lowest = reduce(torch.maximum, sides), reduce(torch.minimum, sides)
    return F.relu(light - highest / 2), F.relu(lowest / 2 - light)
