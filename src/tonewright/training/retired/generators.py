"""The generators of version 1 and 2 recipes: compressed luminance to display luma.

Both read the scene's histogram, choose tables over its knots, and look each pixel up in those. A
tone is a log exposure, as in `tone.field`, and light is log luminance over white.
"""

from fractions import Fraction
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.operators.layers import zeroed
from tonewright.tone.spec import DARKEST_KNOT, KNOT_STEP, KNOTS
from tonewright.training.retired import tables
from tonewright.training.retired.detail import CELL, LAYERS, DetailLayers, blur, enlarge, halve
from tonewright.training.retired.meter import KeyMeter, NightDetector
from tonewright.training.retired.tables import GAMMA, Histogram, HistogramNetwork, between, total

# In tone per natural-log unit, where a plain exposure has 0.42. These keep pictures from grit.
_STEEPEST_CURVE, _MAX_DETAIL_GAIN, _GRAIN_CONTRAST = 0.6, 0.7, 0.45
_SLOPE_UNDER_BLACK, _SLOPE_OF_LAMPS, _SLOPE_OF_GAPS = 0.35, 0.1, 0.16
# The same within a region, and for each layer of detail. The network scales each.
_GAINS = (0.58, 0.2, 0.09, 0.09, 0.28)
# In tone, where 0 is a luma of 228.
_TEXTURE_CEILING, _LEAST_HEADROOM, _FLOOR_DARKENING = -0.02, 0.1, 0.5
# In natural-log units. Fine variation under this is grain, which gets no lift.
_GRAIN = 0.019
_NIGHT_KEY = 0.255
# How far a lamp's light exceeds its surroundings': over the usual excess there, which the bright
# side of an edge stays under, and in natural-log units, under which it is texture or noise.
_LAMP_RATIO, _LEAST_LAMP_EXCESS = 1.7, 1.3
# In tone: a lamp's least lead on its surroundings for each natural-log unit, and in all.
_LAMP_SLOPE, _LAMP_LEAD = 0.27, 0.7
_OVER_ONE = 1.001


class _TableGenerator(nn.Module):
    """Mixes a plain exposure with a compressed picture, by a weight that the network chooses."""

    details: DetailLayers

    def forward(
        self, compressed: Tensor, coverage: Tensor, span: Tensor, prior: Tensor | None = None
    ) -> Tensor:
        """`prior` is Bx3x1: a key, its weight against the meter's, and a rise in local contrast."""
        return self.render(compressed, coverage, span, prior=prior)[0]

    def render(
        self,
        compressed: Tensor,
        coverage: Tensor,
        span: Tensor,
        hold: Tensor | None = None,
        held_tables: Tensor | None = None,
        held_scalars: Tensor | None = None,
        prior: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Luma, and the tables and scalars through which one place can affect all the others.

        Where `hold` is 1, the held ones of other frames replace the image's own.
        """

        def used(own: Tensor, held: Tensor | None) -> Tensor:
            if hold is None or held is None:
                return own
            return torch.where(hold > 0, held[:, : own.shape[1]], own)

        light = (compressed - 1) * span
        range_scale = self.details.log_range_scale(light)
        layers = self.details(light, used(range_scale, held_scalars)[..., None])
        strength = torch.cat([*layers[: LAYERS - 1], layers[-1]], 1).abs()
        histogram = tables.measure(light, coverage, strength)
        exposure, weight, rows, *more = self._choose(histogram, compressed, coverage, span, prior)
        # As its share of the luma at each knot, the plain exposure can be averaged over frames.
        plain = torch.exp((tables.knots(light) + exposure) / GAMMA) * (_OVER_ONE - weight)
        own = torch.cat([plain, rows], 1), torch.cat([range_scale, weight, *more], 1)

        rows, scalars = used(own[0], held_tables), used(own[1], held_scalars)[..., None]
        weight, middle = scalars[:, 1:2], KNOTS // 2
        level = rows[:, :1, middle, None, None] / (_OVER_ONE - weight)
        exposure = GAMMA * level.log() - (DARKEST_KNOT + middle * KNOT_STEP)
        plain = tables.plain_exposure(light, span, exposure)
        tone = self._tone(light, layers, rows[:, 1:], scalars)
        return plain + weight * (tables.luma_of_tone(tone) - plain), *own

    def _choose(self, histogram: Histogram, *inputs: Any) -> tuple[Tensor, ...]:
        """The plain exposure's log gain, the compression weight, the tables, and other scalars."""
        raise NotImplementedError

    def _tone(self, light: Tensor, layers: list[Tensor], rows: Tensor, scalars: Tensor) -> Tensor:
        """The compressed picture, from the tables and the layers of detail."""
        raise NotImplementedError


class GlobalCurveGenerator(_TableGenerator):
    """Version 1: one learned curve, and learned gains on edge-aware detail."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.details = DetailLayers()
        self.reader = HistogramNetwork(width, given=2, for_knots=1 + LAYERS)
        self.area_gains = nn.Sequential(
            nn.Conv2d(2 * LAYERS + 1, width, 3, padding=1, padding_mode="replicate"),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=2, dilation=2, padding_mode="replicate"),
            nn.SiLU(),
            zeroed(nn.Conv2d(width, LAYERS, 1)),
        )

    def _choose(self, histogram: Histogram, *inputs: Any) -> tuple[Tensor, ...]:
        compressed, coverage, span, _ = inputs
        peak = ((compressed - 1) * span * coverage).amax((2, 3)).unsqueeze(2)
        plain_mean, headroom = histogram.plain_mean(), torch.tanh(3 * F.relu(peak))
        overall, local = self.reader(histogram, [2 * headroom - 1, 6 * plain_mean - 2])
        key, black, white, weight, exposure = overall
        signal = histogram.above_noise_floor()
        share = _normalised(histogram.share * signal)
        log_slope = 0.4 * _log_density(share, bright_bias=0.22) + 0.7 * local[:, :1]
        ends = between(-3.0, -1.9, black), between(-0.12, 0.2, white)
        curve = _tone_curve(share, between(0.34, 0.52, key), ends, log_slope, 0.008, rounds=3)
        # Scenes that are rich in texture already need less of a lift.
        gain_logits = 1.5 * local[:, 1:] - 1.6 * histogram.richness() - 1.2 + torch.log(signal)
        return (
            between(-0.8, 0.2, exposure + 1.4),
            torch.sigmoid(2 * weight + 12 * (0.35 - plain_mean) + 2 * headroom),
            torch.cat([curve - _FLOOR_DARKENING * (1 - signal), gain_logits], 1),
            histogram.mean_texture,
        )

    def _tone(self, light: Tensor, layers: list[Tensor], rows: Tensor, scalars: Tensor) -> Tensor:
        tone, *logits = tables.look_up(rows, light)
        cells = tables.texture_scale(F.avg_pool2d(torch.cat(layers, 1).abs(), CELL))
        brightness = tables.luma_of_tone(F.avg_pool2d(tone.detach(), CELL)) * 4 - 2
        areas = torch.cat([cells, cells - scalars[:, 2:], brightness], 1)
        shifts = enlarge(0.5 * torch.tanh(self.area_gains(areas)), CELL).split(1, 1)
        for detail, logit, shift in zip(layers, logits, shifts, strict=True):
            tone = tone + _MAX_DETAIL_GAIN * torch.sigmoid(logit + shift) * detail
        return tone


class LocalExposureGenerator(_TableGenerator):
    """Version 2: a metered key, local exposure, and gains on edge-aware detail.

    Each pixel is its region's light plus a difference. A curve gives the region its exposure, and
    the difference keeps a contrast of its own, so a room and its window can both be well exposed.
    """

    def __init__(self, width: int, night_members: int, view_scale: Fraction) -> None:
        super().__init__()
        self.details = DetailLayers(regions=True)
        self.meter = KeyMeter(width).requires_grad_(False)
        self.reader = HistogramNetwork(width, given=3, for_knots=2 + LAYERS)
        self.night = NightDetector(width, night_members, view_scale).requires_grad_(False)

    def _choose(self, histogram: Histogram, *inputs: Any) -> tuple[Tensor, ...]:
        compressed, coverage, span, prior = inputs
        key = self.meter((compressed - 1) * span, coverage, histogram.share)
        night, signal = self.night(key, compressed, coverage, span), histogram.above_noise_floor()
        # The key is of the light above the noise floor. What lies under it is dark already.
        key = key - night * F.relu(key - _NIGHT_KEY / (total(histogram.share * signal) + 1e-6))
        prior = key.expand(-1, 3, -1) * 0 if prior is None else prior
        prior_key, prior_weight, contrast_rise = prior.split(1, 1)
        key, night = torch.lerp(key, prior_key, prior_weight), night * (1 - prior_weight)

        plain_mean = histogram.plain_mean()
        shortfall = torch.log(key / (plain_mean + 0.01))
        overall, local = self.reader(histogram, [6 * plain_mean - 2, 2 * shortfall, 6 * key - 2.7])
        black, white, weight, equalising, bias = overall
        weight = torch.sigmoid(3 * weight.tanh() + 16 * (0.4 - plain_mean) + 4 * F.relu(shortfall))
        # A plain exposure would reach a night's low key too, but as a flat, murky picture.
        weight = weight + night * (1 - weight)

        share = _normalised(histogram.share * signal)
        density = _log_density(share, between(0.0, 0.32, bias))
        log_slope = between(0.2, 0.6, equalising) * density + 0.7 * local[:, :1]
        black = between(-2.7, -1.5, black) + torch.log(key / 0.45).clamp(max=0)
        ends, added = (black, between(-0.22, 0.0, white)), _slope_beyond_range(share)
        curve = _tone_curve(share, key, ends, log_slope, 0.01, rounds=4, added_slope=added)
        # If changing the slope cannot reach the key, shift the whole curve.
        curve = curve + (key - total(share * tables.luma_of_tone(curve))) / key
        curve = curve - _FLOOR_DARKENING * (1 - signal)

        # Scenes that are rich in texture already need less of a lift, and bare ones more.
        richness = histogram.richness().clamp(-0.7, 1.0)
        gains = local.new_tensor(_GAINS).view(1, -1, 1)
        contrast = gains[:, :1] * torch.exp(0.3 * local[:, 1:2] - 0.6 * richness)
        detail = gains[:, 1:] * torch.exp(0.6 * local[:, 2:] - 1.5 * richness)
        # Less contrast within a region than between regions would put a rim on a shaded object.
        slope = F.pad(curve[..., 2:] - curve[..., :-2], (1, 1), mode="replicate") / (2 * KNOT_STEP)
        contrast = slope + F.softplus(contrast * (1 + contrast_rise) * signal - slope, 20)
        exposure = _exposure_for(histogram.share, key, span[..., 0])
        return exposure, weight, torch.cat([curve, contrast, detail * signal], 1)

    def _tone(self, light: Tensor, layers: list[Tensor], rows: Tensor, scalars: Tensor) -> Tensor:
        *textures, within_region, accents = layers
        tone, *gains = tables.look_up(rows, light - within_region)
        # Grain is the finest layer, wherever it is too faint all around to be texture.
        energy = enlarge(halve(halve(textures[0] ** 2)), 4) / _GRAIN**2
        grain = textures[0] / (1 + energy * energy)
        # Accents lie beyond any grain. Every other layer holds it in full.
        lift = _GRAIN_CONTRAST * grain
        for layer, gain in zip((within_region, *textures), gains, strict=False):
            lift = lift + gain * (layer - grain)
        # A region's bright parts stop short of white, which is left to lamps and glints.
        over = F.relu(lift) / (F.relu(_TEXTURE_CEILING - tone) + _LEAST_HEADROOM)
        return _with_lamps(tone + lift * torch.rsqrt(1 + over * over) + gains[-1] * accents, light)


def _normalised(share: Tensor) -> Tensor:
    return share / total(share)


def _log_density(share: Tensor, bright_bias: Tensor | float) -> Tensor:
    """The log slope that would equalise the histogram, in which bright areas weigh more."""
    return tables.log_density(_normalised(share * torch.exp(bright_bias * tables.knots(share))))


def _tone_curve(
    share: Tensor,
    key: Tensor,
    ends: tuple[Tensor, Tensor],
    log_slope: Tensor,
    share_over_white: float,
    rounds: int,
    added_slope: Tensor | float = 0.0,
) -> Tensor:
    """A rising curve from black to white, the `ends`, tilted until its mean luma nears `key`."""
    (black, white), ranks = ends, tables.ranks(share)
    under_white = ((1 - ranks) / share_over_white).clamp(0.0, 1.0)
    inside = (ranks / 0.01).clamp(0.0, 1.0) * under_white
    steepest = _STEEPEST_CURVE * KNOT_STEP

    def integrate(log_slope: Tensor) -> Tensor:
        rise = log_slope.exp() * (white - black) / (total(log_slope.exp() * inside) + 1e-6)
        rise = steepest * torch.tanh((rise + KNOT_STEP * added_slope) / steepest)
        return white + rise.cumsum(2) - rise / 2 - total(rise * under_white)

    curve = integrate(log_slope)
    # The highlights tilt as one, so that a brighter key does not flatten them most.
    height = ((curve - black) / (white - black)).clamp(0.0, 0.8).detach() - 0.5
    for _ in range(rounds):
        log_slope = log_slope - 5 * (key - total(share * tables.luma_of_tone(curve))) * height
        curve = integrate(log_slope)
    return curve


def _slope_beyond_range(share: Tensor) -> Tensor:
    """Outside the scene's range the curve goes on, so that shadows reach black and lamps white."""
    knots, under_black = tables.knots(share), 1 - (tables.ranks(share) / 0.01).clamp(0.0, 1.0)
    # The empty levels between a lamp and its glow still count for something.
    gaps = _SLOPE_OF_GAPS * torch.sigmoid(2 * knots + 8) * torch.exp(-tables.soften(share) / 0.01)
    return _SLOPE_UNDER_BLACK * under_black**2 + _SLOPE_OF_LAMPS * (3 * knots - 3).sigmoid() + gaps


def _exposure_for(share: Tensor, key: Tensor, span: Tensor) -> Tensor:
    """The log gain at which a plain exposure has the key as its mean."""
    exposure = torch.zeros_like(key)
    for _ in range(4):
        mean = total(share * tables.plain_exposure(tables.knots(share), span, exposure))
        exposure = exposure + 2.2 * torch.log(key / (mean + 1e-4))
    return exposure.clamp(-2.0, 2.0)


def _with_lamps(tone: Tensor, light: Tensor) -> Tensor:
    """The tone, raised where a small thing has far more light than it shows."""

    def around(plane: Tensor) -> Tensor:
        return enlarge(blur(F.avg_pool2d(plane, CELL), 3.0), CELL)

    over = F.relu(light - around(light))
    usual = (around(over * over) + 0.02).sqrt()
    is_lamp = (2 * (over - (_LAMP_RATIO * usual).clamp(min=_LEAST_LAMP_EXCESS))).clamp(0.0, 1.0)
    least = around(tone) + _LAMP_LEAD * torch.tanh(over * (_LAMP_SLOPE / _LAMP_LEAD))
    return tone + is_lamp * F.relu(least - tone)
