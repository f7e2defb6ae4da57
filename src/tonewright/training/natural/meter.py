"""The light meter: two linear readings of what a scene shows, of its histogram and of its texture.

One is the key that a photograph of it would have, and the other the odds that it is a night.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.tone.controls import AVERAGE, PRESETS
from tonewright.training.natural import backbone
from tonewright.training.natural.generator import RANKS, rank_mean

# How much a reading over the average key counts, and one under it. A dark photograph is mostly
# a matter of taste, and the rooms that read like one should stay bright.
_RISE, _FALL = 1.2, 0.5
_KEY_RANGE = (0.15, 0.8)
# On the log odds: a doubtful night is shown as dusk.
_NIGHT_SHARPNESS = 2.2
# The ranks whose light is white in four plain exposures.
_WHITES = [22, 25, 28, 32]
# In natural-log units from the scene's middle: the levels at which texture and colour are read.
_LEVELS, _LEVEL_WIDTH = (-2.0, -1.0, 0.0, 1.0, 2.0, 3.0), 0.7
_MAPS = 7
# The features in order, with the penalty on each one's weight in the key, and in the night's odds.
_GROUPS = {
    "histogram": (len(RANKS[::2]) + len(_WHITES), 0.01, 0.03),
    "stars": (1, 1e3, 0.003),
    "texture": (_MAPS * (len(_LEVELS) + 1) + 3, 2.0, 0.02),
    "backbone": (backbone.FEATURES, 3.0, 0.1),
}
_NIGHT_EXAMPLE_WEIGHT = 5.0


class Readings(NamedTuple):
    features: Tensor
    keys: Tensor
    """NaN where no photograph tells."""
    nights: Tensor
    """1 for a night, and 0 for all else."""


class Meter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = backbone.Backbone()
        self.heads = nn.Linear(sum(size for size, *_ in _GROUPS.values()), 2).requires_grad_(False)

    def forward(self, thumbnails: Tensor, ranks: Tensor, stars: Tensor) -> Tensor:
        """One scene's key, from all its thumbnails and its one row of ranks and of stars."""
        rows = (each.expand(thumbnails.shape[0], -1) for each in (ranks, stars))
        key, night = self.heads(self.features(thumbnails, *rows).mean(0, keepdim=True)).unbind(1)
        key = AVERAGE.key + _RISE * F.leaky_relu(key - AVERAGE.key, _FALL / _RISE)
        key = key + (PRESETS["night"].key - key) * (_NIGHT_SHARPNESS * night).sigmoid()
        return key.clamp(*_KEY_RANGE)

    def features(self, thumbnails: Tensor, ranks: Tensor, stars: Tensor) -> Tensor:
        weights = thumbnails.new_tensor(LUMINANCE_WEIGHTS).view(3, 1, 1)
        luminance = (thumbnails * weights).sum(1, keepdim=True) + 1e-4
        # The backbone learned on photographs, so it is shown a plain exposure.
        exposed = 0.25 * thumbnails / luminance.clamp(max=60).sqrt().mean((2, 3), keepdim=True) ** 2
        picture = (exposed / (1 + exposed)) ** (1 / 2.2)
        texture = _texture_features(luminance.log(), picture)
        return torch.cat([_histogram_features(ranks), stars, texture, self.backbone(picture)], 1)

    def fit(self, readings: Readings) -> None:
        """A ridge regression of the key on photographs by day, and a logistic one of the night."""
        features, keys, nights = (each.double() for each in readings)
        sizes, *penalties = (torch.tensor(each) for each in zip(*_GROUPS.values(), strict=True))
        mean, spread = features.mean(0), features.std(0) + 0.01
        rows = F.pad((features - mean) / spread, (0, 1), value=1.0)
        for_key, for_night = (
            F.pad(each.double().repeat_interleave(sizes), (0, 1), value=1e-6).diag()
            for each in penalties
        )
        by_day = keys.isfinite() & (nights == 0)
        known = rows[by_day] / by_day.sum().clamp(min=1)
        key = torch.linalg.solve(known.T @ rows[by_day] + for_key, known.T @ keys[by_day])
        fitted = torch.stack([key, _logistic(rows, nights, for_night)])
        self.heads.weight.copy_(fitted[:, :-1] / spread)
        self.heads.bias.copy_(fitted[:, -1] - fitted[:, :-1] @ (mean / spread))


def _logistic(rows: Tensor, answers: Tensor, penalty: Tensor) -> Tensor:
    """By Newton's method. Nights are rare, so each counts for several examples."""
    counts = 1 + (_NIGHT_EXAMPLE_WEIGHT - 1) * answers
    counts, weights = counts / counts.sum(), rows.new_zeros(rows.shape[1])
    for _ in range(8):
        chances = (rows @ weights).sigmoid()
        slope = rows.T @ (counts * (chances - answers)) + 2 * penalty @ weights
        curvature = (rows.T * (counts * chances * (1 - chances))) @ rows + 2 * penalty
        weights = weights - torch.linalg.solve(curvature, slope)
    return weights


def _histogram_features(ranks: Tensor) -> Tensor:
    """Quantiles around the middle, and the mean luma of each plain exposure."""
    lumas = [
        rank_mean(((ranks - ranks[:, rank, None]).clamp(max=0) / 2.2).exp()) for rank in _WHITES
    ]
    return torch.cat([(ranks - rank_mean(ranks))[:, ::2].asinh(), *lumas], 1)


def _texture_features(light: Tensor, picture: Tensor) -> Tensor:
    """How even, speckled and colourful the scene is at each level of light.

    By day the even areas are the bright ones, and by night the dark. No turn changes these.
    """

    def blur(plane: Tensor, side: int) -> Tensor:
        return F.avg_pool2d(plane, side, 1, side // 2, count_include_pad=False)

    def specks(plane: Tensor) -> Tensor:
        opened = F.max_pool2d(-F.max_pool2d(-plane, 5, 1, 2), 5, 1, 2)
        return F.max_pool2d((3 * (plane - opened - 2)).sigmoid(), 4)

    roughness = F.avg_pool2d((light - blur(light, 5)).abs(), 4)
    level, colour = F.avg_pool2d(light, 4), F.avg_pool2d(picture, 4)
    even, colour = torch.exp(-blur(roughness, 3) / 0.04), colour / (colour.mean(1, True) + 0.02)
    warmth, chroma = colour[:, :1] - colour[:, 2:], colour.amax(1, True) - colour.amin(1, True)
    maps = torch.cat(
        [even, specks(light), specks(-light), roughness, warmth, chroma, even * warmth], 1
    ).flatten(2)
    distance = (level.flatten(2) - level.new_tensor(_LEVELS)[:, None]) / _LEVEL_WIDTH
    shares = torch.exp(-0.5 * distance * distance)
    by_level = shares @ maps.transpose(1, 2) / (shares + 0.02).sum(2, keepdim=True)
    means = maps.mean(2)
    even_level = (even * level).mean((2, 3)) / (means[:, :1] + 0.03)
    return torch.cat([by_level.flatten(1), means, even_level, (means[:, 1:3] + 1e-3).log()], 1)
