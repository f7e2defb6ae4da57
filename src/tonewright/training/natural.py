"""The default generator: a learned tone curve, plus learned gains on edge-aware detail.

It can only rescale what the scene holds, so it learns in minutes and cannot paint blotches.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.response import SHOULDER_POWER, TOE
from tonewright.training.detail import LEVELS, DetailLayers, enlarge

# The tone curve has a knot every half natural-log unit of luminance relative to white.
_DARKEST, _STEP, _KNOTS = -24.0, 0.5, 57
_LAYERS = len(LEVELS)
_SAMPLE_STRIDE = 4
_CELL = 8
_DETAIL_FLOOR = 0.01
_STEEPEST = 0.6
_MAX_GAIN = 0.8
_METERING_ROUNDS = 3


def luma_of_tone(tone: Tensor) -> Tensor:
    """`response.luma_of_tone`, in a form whose gradient is finite everywhere."""
    level = torch.exp(-F.softplus(-SHOULDER_POWER * tone.clamp(min=-8)) / SHOULDER_POWER)
    return (1 + TOE) * level * level / (level + TOE)


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _between(low: float, high: float, logit: Tensor) -> Tensor:
    return low + (high - low) * torch.sigmoid(logit)


def _soften(knots: Tensor) -> Tensor:
    """Blur along the knots, so that the curve has no kinks."""
    for _ in range(2):
        padded = torch.cat([knots[..., :1], knots, knots[..., -1:]], 2)
        knots = (padded[..., :-2] + 2 * knots + padded[..., 2:]) / 4
    return knots


class NaturalGenerator(nn.Module):
    """Compressed luminance to display luma."""

    knots: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.details = DetailLayers()
        knots = _DARKEST + _STEP * torch.arange(_KNOTS)
        self.register_buffer("knots", knots.view(1, 1, -1), persistent=False)
        self.read_histogram = nn.Sequential(
            nn.Conv1d(5 + _LAYERS, width, 5, padding=2),
            nn.SiLU(),
            nn.Conv1d(width, width, 5, padding=4, dilation=2),
            nn.SiLU(),
        )
        self.summarise = nn.Sequential(nn.Conv1d(2 * width + 4 + _LAYERS, width, 1), nn.SiLU())
        self.decide_image = _zeroed(nn.Conv1d(width, 5, 1))
        self.decide_knots = nn.Sequential(
            nn.Conv1d(2 * width, width, 1), nn.SiLU(), _zeroed(nn.Conv1d(width, 1 + _LAYERS, 1))
        )
        self.decide_areas = nn.Sequential(
            nn.Conv2d(2 * _LAYERS + 1, width, 3, padding=1, padding_mode="replicate"),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=2, dilation=2, padding_mode="replicate"),
            nn.SiLU(),
            _zeroed(nn.Conv2d(width, _LAYERS, 1)),
        )

    def forward(self, compressed: Tensor, coverage: Tensor, span: Tensor) -> Tensor:
        light = (compressed - 1) * span
        details = self.details(light)
        strength = details.abs()

        def sample(planes: Tensor) -> Tensor:
            return planes[..., ::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE].flatten(2)

        weights = sample(coverage) + 1e-6
        weights = weights / weights.sum(2, keepdim=True)
        nearness = (1 - (sample(light).transpose(1, 2) - self.knots).abs() / _STEP).clamp(min=0)
        sums = torch.cat([weights, weights * sample(strength)], 1) @ nearness
        share = sums[:, :1]
        texture = torch.log(_soften(sums[:, 1:]) / (_soften(share) + 1e-4) + _DETAIL_FLOOR) + 2.5
        mean_texture = torch.log(sums[:, 1:].sum(2, keepdim=True) + _DETAIL_FLOOR) + 2.5
        density = torch.log(_soften(share) + 0.003)
        below = share.cumsum(2) - share / 2
        centre = (share * self.knots).sum(2, keepdim=True)
        spread = ((share * (self.knots - centre) ** 2).sum(2, keepdim=True) + 1e-4).sqrt()
        peak = (light * coverage).amax((2, 3)).unsqueeze(2)
        plain_mean = (share * torch.exp(self.knots.clamp(max=0) / 2.2)).sum(2, keepdim=True)

        ones = torch.ones_like(share)
        described = [density / 2 + 2, 4 * below - 2, self.knots * ones / 4 + 1]
        described += [(self.knots - centre) / 3, torch.log(1.002 - below) / 3, texture]
        features = self.read_histogram(torch.cat(described, 1))
        occupied = (share + 1e-8).sqrt()
        occupied = occupied / occupied.sum(2, keepdim=True)
        pooled = [(features * each).sum(2, keepdim=True) for each in (share, occupied)]
        overall = [centre / 2 + 2, spread - 1.5, torch.tanh(4 * peak), 6 * plain_mean - 2]
        summary = self.summarise(torch.cat([*pooled, *overall, mean_texture], 1))
        key, black, white, need, exposure = self.decide_image(summary).split(1, 1)
        per_knot = _soften(self.decide_knots(torch.cat([features, summary * ones], 1)))

        curve = self._tone_curve(
            0.4 * density + per_knot[:, :1],
            share,
            below,
            key=_between(0.2, 0.6, key),
            black=_between(-3.5, -1.5, black),
            white=_between(-0.1, 0.5, white),
        )
        looked_up = self._look_up(torch.cat([curve, per_knot[:, 1:]], 1), light)

        cells = torch.log(F.avg_pool2d(strength, _CELL) + _DETAIL_FLOOR) + 2.5
        brightness = luma_of_tone(F.avg_pool2d(looked_up[:, :1].detach(), _CELL)) * 4 - 2
        relative = cells - mean_texture.unsqueeze(3)
        per_area = enlarge(self.decide_areas(torch.cat([cells, relative, brightness], 1)), _CELL)
        gains = _MAX_GAIN * torch.sigmoid(looked_up[:, 1:] + per_area - 2)
        mapped = luma_of_tone(looked_up[:, :1] + (gains * details).sum(1, keepdim=True))

        # A scene that a plain exposure already shows well needs little of the above.
        need = torch.sigmoid(4 * need + 12 * (0.35 - plain_mean)).unsqueeze(3)
        plain = _plain_exposure(light, span, _between(-0.8, 0.2, exposure + 1.4).unsqueeze(3))
        return plain + need * (mapped - plain)

    def _tone_curve(
        self,
        log_slope: Tensor,
        share: Tensor,
        below: Tensor,
        *,
        key: Tensor,
        black: Tensor,
        white: Tensor,
    ) -> Tensor:
        """A rising curve from `black` to `white`, tilted until its mean luma nears `key`."""
        under_white = ((1 - below) / 0.006).clamp(0, 1)
        inside = (below / 0.01).clamp(0, 1) * under_white

        def integrate(log_slope: Tensor) -> Tensor:
            rise = log_slope.clamp(-12, 6).exp()
            rise = rise * (white - black) / ((rise * inside).sum(2, keepdim=True) + 1e-6)
            rise = _STEEPEST * _STEP * torch.tanh(rise / (_STEEPEST * _STEP))
            return white + rise.cumsum(2) - rise / 2 - (rise * under_white).sum(2, keepdim=True)

        curve = integrate(log_slope)
        height = ((curve - black) / (white - black)).clamp(0, 1).detach() - 0.5
        for _ in range(_METERING_ROUNDS):
            shortfall = key - (share * luma_of_tone(curve)).sum(2, keepdim=True)
            log_slope = log_slope - 5 * shortfall * height
            curve = integrate(log_slope)
        return curve

    def _look_up(self, table: Tensor, light: Tensor) -> Tensor:
        """Each channel of a per-knot table, interpolated at every pixel."""
        position = ((light - _DARKEST) / _STEP).clamp(0.0, _KNOTS - 1.001)
        knot = position.floor()
        index = knot.long().flatten(2).expand(-1, table.shape[1], -1)
        start = table.gather(2, index).unflatten(2, light.shape[2:])
        rise = (table[..., 1:] - table[..., :-1]).gather(2, index).unflatten(2, light.shape[2:])
        return start + rise * (position - knot)


def _plain_exposure(light: Tensor, span: Tensor, exposure: Tensor) -> Tensor:
    """The scene in sRGB with its white near 1, and a short shoulder in place of clipping."""
    linear = (light.exp() - torch.exp(-span)).clamp(min=1e-7) * exposure.exp()
    encoded = torch.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    above = (encoded - 0.8).clamp(min=0)
    return encoded - above + 0.2 * above / (above * above + 0.04).sqrt()
