"""The generator: a rising curve for the whole scene, and a U-Net that changes it locally."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.operators.layers import interpolate, zeroed
from tonewright.tone.aim import RANK_LOGITS
from tonewright.training.adversarial.losses import NATURAL_CONTRAST

RANKS = torch.tensor(RANK_LOGITS, dtype=torch.float32).sigmoid()
# The share of the pixels that each rank stands for.
RANK_SHARES = torch.gradient(RANKS)[0] / torch.gradient(RANKS)[0].sum()
# The curve's knots lie evenly in the asinh of the light, so they are densest where most pixels are.
_KNOTS, _KNOT_REACH = 33, 3.0
_SLOPES, _LARGEST_LOG_SLOPE = 9, 2.5
_CODE = 32
# An ordinary photograph's aim, and one over how much photographs differ from it.
_USUAL_AIM, _AIM_SCALE = (0.46, 0.16, 0.05, 0.9), (8.0, 20.0, 15.0, 12.0)
_NEWTON_STEPS = 4


def rank_mean(values: Tensor) -> Tensor:
    """The mean over a picture of something that is given at `RANKS`, as Bx1."""
    return (values * RANK_SHARES.to(values.device)).sum(1, keepdim=True)


class Generator(nn.Module):
    """Light to display luma. The sides must be multiples of 2 for each width after the first."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.reader = nn.Sequential(
            nn.Linear(len(RANKS) + len(_USUAL_AIM), 128),
            nn.SiLU(),
            nn.Linear(128, 128),
            nn.SiLU(),
            zeroed(nn.Linear(128, _CODE + _SLOPES)),
        )
        self.down = nn.ModuleList(map(_Block, [2, *widths[:-1]], widths))
        self.narrow = nn.ModuleList(map(nn.Conv2d, widths[1:], widths, [1] * len(widths)))
        self.up = nn.ModuleList(_Block(2 * each, each) for each in widths[:-1])
        self.head = zeroed(nn.Conv2d(widths[0], 1, 1))

    def forward(self, light: Tensor, ranks: Tensor, aim: Tensor) -> tuple[Tensor, Tensor]:
        """Luma, and the curve's contrast over that of a plain exposure.

        `light` is Bx1xHxW in natural-log units, `ranks` is its values at `RANKS`, and `aim` is Bx4.
        """
        centre = rank_mean(ranks)
        light, ranks = light - centre[..., None, None], ranks - centre
        # The curve needs full precision, whatever the U-Net runs in.
        with torch.autocast(light.device.type, enabled=False):
            curve, code = self._curve_and_code(ranks, aim)
            logits = _look_up(curve, light)
            rise = rank_mean(_look_up(curve, ranks).sigmoid() * ranks)
            slope = rise / (rank_mean(ranks * ranks) + 1e-6)
        change = self._local_change(torch.cat([logits.clamp(-6, 6), light / 2], 1), code)
        return (logits + change).sigmoid(), slope / NATURAL_CONTRAST

    def _curve_and_code(self, ranks: Tensor, aim: Tensor) -> tuple[Tensor, Tensor]:
        """The logit of luma at each knot, and what the U-Net is told of the whole scene."""
        wish = (aim - aim.new_tensor(_USUAL_AIM)) * aim.new_tensor(_AIM_SCALE)
        code, slopes = self.reader(torch.cat([ranks.asinh(), wish], 1)).split([_CODE, _SLOPES], 1)
        slopes = F.interpolate(slopes[:, None], _KNOTS - 1, mode="linear", align_corners=True)[:, 0]
        slopes = (_LARGEST_LOG_SLOPE * (slopes / _LARGEST_LOG_SLOPE).tanh()).exp()
        knots = torch.linspace(-_KNOT_REACH, _KNOT_REACH, _KNOTS, device=ranks.device).sinh()
        spread = (rank_mean(ranks * ranks) + 0.25).sqrt()
        curve = F.pad((slopes * (knots[1:] - knots[:-1]) / spread).cumsum(1), (1, 0))
        curve = curve - curve[:, _KNOTS // 2, None]
        # Shift the curve until its mean luma is the key.
        logits, shift = _look_up(curve, ranks), torch.zeros_like(spread)
        for _ in range(_NEWTON_STEPS):
            luma = (logits + shift).sigmoid()
            shift = shift + (aim[:, :1] - rank_mean(luma)) / (rank_mean(luma * (1 - luma)) + 0.02)
        return curve + shift, code

    def _local_change(self, features: Tensor, code: Tensor) -> Tensor:
        """Run the U-Net, which gives what to add to the curve's logits at each pixel."""
        if self.training:  # Much faster in PyTorch, and of no use in an export.
            features = features.contiguous(memory_format=torch.channels_last)
        skips: list[Tensor] = []
        for block in self.down:
            features = block(F.avg_pool2d(features, 2) if skips else features, code)
            skips.append(features)
        for skip, narrow, block in reversed(list(zip(skips, self.narrow, self.up, strict=False))):
            features = F.interpolate(narrow(features), scale_factor=2.0, mode="bilinear")
            features = block(torch.cat([features.to(skip.dtype), skip], 1), code)
        return self.head(features)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1)
        self.shift = nn.Linear(_CODE, outputs)
        for layer in (self.first, self.second):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        features = F.relu(self.first(features) + self.shift(code)[..., None, None])
        return F.relu(self.second(features))


def _look_up(curve: Tensor, light: Tensor) -> Tensor:
    """The curve's value at each pixel's light."""
    # This is asinh, up to the last knot. ONNX Runtime's own takes five times as long.
    held = light.clamp(-math.sinh(_KNOT_REACH), math.sinh(_KNOT_REACH))
    bent = (held + (held * held + 1).sqrt()).log()
    place = ((bent / _KNOT_REACH + 1) * ((_KNOTS - 1) / 2)).clamp(0.0, _KNOTS - 1.001)
    return interpolate(curve, place)
