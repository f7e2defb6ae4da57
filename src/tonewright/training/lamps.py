"""Keep lamps brighter than their glow, which local exposure may have lifted as high."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tonewright.training.detail import blur, enlarge

_CELL = 8
_SURROUNDINGS = 3.0  # a deviation, in cells
# How far a lamp's light exceeds its surroundings', over the usual excess there. The bright side of
# an edge, and a window's corner, stay under this.
_STANDS_OUT = 1.7
# In natural-log units. Less is texture or noise.
_LEAST_EXCESS = 1.3
# In tone: a lamp's least lead on its surroundings for each natural-log unit, and in all.
_SLOPE, _LEAD = 0.27, 0.7


def with_lamps(tone: Tensor, light: Tensor) -> Tensor:
    """The tone, raised where a small thing has far more light than it shows."""
    over = F.relu(light - _around(light))
    usual = (_around(over * over) + 0.02).sqrt()
    is_lamp = (2 * (over - (_STANDS_OUT * usual).clamp(min=_LEAST_EXCESS))).clamp(0.0, 1.0)
    least = _around(tone) + _LEAD * torch.tanh(over * (_SLOPE / _LEAD))
    return tone + is_lamp * F.relu(least - tone)


def _around(plane: Tensor) -> Tensor:
    return enlarge(blur(F.avg_pool2d(plane, _CELL), _SURROUNDINGS), _CELL)
