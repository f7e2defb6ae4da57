"""The generator of version 1 recipes: one learned curve, and learned gains on edge-aware detail."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.tone.spec import KNOT_STEP
from tonewright.training.retired.detail import LAYERS, DetailLayers, enlarge, squeeze_for
from tonewright.training.retired.tables import (
    CELL,
    Held,
    Histogram,
    HistogramNetwork,
    above_noise_floor,
    between,
    exposure_as_table,
    exposure_in_table,
    knot_positions,
    log_density,
    look_up,
    luma_of_tone,
    measure,
    plain_exposure,
    plain_mean_of,
    texture_scale,
    total,
    zeroed,
)

# In tone per natural-log unit, where a plain exposure has 0.42. These keep pictures from grit.
_STEEPEST_CURVE = 0.6
_MAX_DETAIL_GAIN = 0.7
_METERING_ROUNDS = 3
_FLOOR_DARKENING = 0.5


class Decisions(NamedTuple):
    """What the network chooses from the histogram."""

    key: Tensor
    """The mean luma to aim for."""
    black: Tensor
    white: Tensor
    """The tones of the darkest and the brightest half percent or so."""
    need: Tensor
    """How far to move from a plain exposure, 0 to 1."""
    plain_exposure: Tensor
    slope: Tensor
    """At each knot, the log of a factor on the curve's slope."""
    detail: Tensor
    """At each knot, a logit of each layer's gain."""


class GlobalCurveGenerator(nn.Module):
    """Compressed luminance to display luma."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.details = DetailLayers()
        self.reader = _HistogramReader(width)
        self.area_gains = nn.Sequential(
            nn.Conv2d(2 * LAYERS + 1, width, 3, padding=1, padding_mode="replicate"),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=2, dilation=2, padding_mode="replicate"),
            nn.SiLU(),
            zeroed(nn.Conv2d(width, LAYERS, 1)),
        )

    def forward(self, compressed: Tensor, coverage: Tensor, span: Tensor) -> Tensor:
        return self.render(compressed, coverage, span)[0]

    def render(
        self, compressed: Tensor, coverage: Tensor, span: Tensor, held: Held | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Luma, and the tables and scalars through which one place can affect all the others."""
        light = (compressed - 1) * span
        squeeze = own_squeeze = squeeze_for(light)
        if held is not None:
            squeeze = torch.where(held.on > 0, held.scalars[:, :1, None], squeeze)
        details = self.details(light, squeeze)
        strength = torch.cat(details, 1).abs()
        tables, scalars = own = self._decide(light, coverage, strength, own_squeeze[..., 0])
        if held is not None:
            tables = torch.where(held.on > 0, held.tables, tables)
            scalars = torch.where(held.on > 0, held.scalars, scalars)
        _, need, mean_texture = scalars.unsqueeze(3).split([1, 1, LAYERS], 1)
        exposure = exposure_in_table(tables[:, :1], need)

        tone, *logits = look_up(tables[:, 1:], light)
        cells = texture_scale(F.avg_pool2d(strength, CELL))
        brightness = luma_of_tone(F.avg_pool2d(tone.detach(), CELL)) * 4 - 2
        areas = torch.cat([cells, cells - mean_texture, brightness], 1)
        shifts = enlarge(0.5 * torch.tanh(self.area_gains(areas)), CELL).split(1, 1)
        for detail, logit, shift in zip(details, logits, shifts, strict=True):
            tone = tone + _MAX_DETAIL_GAIN * torch.sigmoid(logit + shift) * detail

        plain = plain_exposure(light, span, exposure)
        return plain + need * (luma_of_tone(tone) - plain), *own

    def _decide(
        self, light: Tensor, coverage: Tensor, strength: Tensor, squeeze: Tensor
    ) -> tuple[Tensor, Tensor]:
        histogram = measure(light, coverage, strength)
        chosen = self.reader(histogram, peak=(light * coverage).amax((2, 3)).unsqueeze(2))
        signal = above_noise_floor(histogram)
        curve = _tone_curve(histogram.share * signal, chosen) - _FLOOR_DARKENING * (1 - signal)
        # Scenes that are rich in texture already need less of a lift.
        logits = chosen.detail - 1.6 * histogram.mean_texture[:, :-1].mean(1, keepdim=True) - 1.2
        plain = exposure_as_table(chosen.plain_exposure, chosen.need)
        return (
            torch.cat([plain, curve, logits + torch.log(signal)], 1),
            torch.cat([squeeze, chosen.need, histogram.mean_texture], 1),
        )


class _HistogramReader(HistogramNetwork):
    def __init__(self, width: int) -> None:
        super().__init__(width, given=2, for_image=5, for_knots=1 + LAYERS)

    def forward(self, histogram: Histogram, peak: Tensor) -> Decisions:
        plain_mean, headroom = plain_mean_of(histogram.share), torch.tanh(3 * F.relu(peak))
        overall, local = self.logits(histogram, [2 * headroom - 1, 6 * plain_mean - 2])
        key, black, white, need, exposure = overall.split(1, 1)
        return Decisions(
            key=between(0.34, 0.52, key),
            black=between(-3.0, -1.9, black),
            white=between(-0.12, 0.2, white),
            need=torch.sigmoid(2 * need + 12 * (0.35 - plain_mean) + 2 * headroom),
            plain_exposure=between(-0.8, 0.2, exposure + 1.4),
            slope=0.7 * torch.tanh(local[:, :1]),
            detail=1.5 * torch.tanh(local[:, 1:]),
        )


def _tone_curve(share: Tensor, chosen: Decisions) -> Tensor:
    """A rising curve from black to white, tilted until its mean luma nears the key."""
    share = share / total(share)
    below = share.cumsum(2) - share / 2
    under_white = ((1 - below) / 0.008).clamp(0.0, 1.0)
    inside = (below / 0.01).clamp(0.0, 1.0) * under_white
    extent = chosen.white - chosen.black
    steepest = _STEEPEST_CURVE * KNOT_STEP

    def integrate(log_slope: Tensor) -> Tensor:
        rise = log_slope.exp()
        rise = steepest * torch.tanh(rise * extent / (total(rise * inside) + 1e-6) / steepest)
        return chosen.white + rise.cumsum(2) - rise / 2 - total(rise * under_white)

    # The starting point is a partial histogram equalisation in which bright areas weigh more.
    weighted = share * torch.exp(0.22 * knot_positions(share.device))
    log_slope = 0.4 * log_density(weighted / total(weighted)) + chosen.slope
    curve = integrate(log_slope)
    # The highlights tilt as one, so that a brighter key does not flatten them most.
    height = ((curve - chosen.black) / extent).clamp(0.0, 0.8).detach() - 0.5
    for _ in range(_METERING_ROUNDS):
        log_slope = log_slope - 5 * (chosen.key - total(share * luma_of_tone(curve))) * height
        curve = integrate(log_slope)
    return curve
