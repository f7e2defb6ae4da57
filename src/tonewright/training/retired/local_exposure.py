"""Version 2's `natural`: a learned key, local exposure, and gains on edge-aware detail."""

from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.tone.spec import KNOT_STEP
from tonewright.training.retired.detail import (
    LAYERS,
    DetailLayers,
    blur,
    enlarge,
    halve,
    squeeze_for,
)
from tonewright.training.retired.meter import KeyMeter, NightDetector
from tonewright.training.retired.tables import (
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
    soften,
    total,
)

# Tone per natural-log unit within a region, and for each layer of detail. Each is scaled.
_GAINS = (0.58, 0.2, 0.09, 0.09, 0.28)


class Decisions(NamedTuple):
    """What the network chooses from the histogram and the key."""

    black: Tensor
    white: Tensor
    """The tones of the darkest and the brightest regions."""
    need: Tensor
    """How far to move from a plain exposure, 0 to 1."""
    equalising: Tensor
    """How far the regions' curve follows their histogram."""
    bright_bias: Tensor
    """How much more a bright area weighs in that."""
    slope: Tensor
    """At each knot, the log of a factor on the slope of the regions' curve."""
    contrast: Tensor
    """At each knot, the contrast within a region."""
    detail: Tensor
    """At each knot, each layer's gain."""


class HistogramReader(HistogramNetwork):
    def __init__(self, width: int) -> None:
        super().__init__(width, given=3, for_image=5, for_knots=2 + LAYERS)

    def forward(self, histogram: Histogram, key: Tensor) -> Decisions:
        plain_mean = plain_mean_of(histogram.share)
        # How much a plain exposure falls short of the key.
        lift = torch.log(key / (plain_mean + 0.01))
        overall, local = self.logits(histogram, [6 * plain_mean - 2, 2 * lift, 6 * key - 2.7])
        black, white, need, equalising, bias = overall.split(1, 1)
        slope, factors = torch.tanh(local).split([1, 1 + LAYERS], 1)
        gains = factors.new_tensor(_GAINS).view(1, -1, 1)
        # Scenes that are rich in texture already need less of a lift, and bare ones more.
        richness = histogram.mean_texture[:, :-1].mean(1, keepdim=True).clamp(-0.7, 1.0)
        contrast, detail = factors.split([1, LAYERS], 1)
        return Decisions(
            black=between(-2.7, -1.5, black) + torch.log(key / 0.45).clamp(max=0),
            white=between(-0.22, 0.0, white),
            need=torch.sigmoid(3 * torch.tanh(need) + 16 * (0.4 - plain_mean) + 4 * F.relu(lift)),
            equalising=between(0.2, 0.6, equalising),
            bright_bias=between(0.0, 0.32, bias),
            slope=0.7 * slope,
            contrast=gains[:, :1] * torch.exp(0.3 * contrast - 0.6 * richness),
            detail=gains[:, 1:] * torch.exp(0.6 * detail - 1.5 * richness),
        )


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


# In tone per natural-log unit, where a plain exposure has 0.42.
_STEEPEST_CURVE = 0.6
_GRAIN_CONTRAST = 0.45
_SLOPE_UNDER_BLACK = 0.35
_SLOPE_OF_LAMPS, _SLOPE_OF_GAPS = 0.1, 0.16
# In natural-log units. Fine variation under this is grain, which gets no lift.
_GRAIN = 0.019
# In tone, where 0 is a luma of 228.
_TEXTURE_CEILING, _LEAST_HEADROOM = -0.02, 0.1
_METERING_ROUNDS = 4
_FLOOR_DARKENING = 0.5
_NIGHT_KEY = 0.255


class LocalExposureGenerator(nn.Module):
    """Compressed luminance to display luma.

    Each pixel is its region's light plus a difference. A curve gives the region its exposure, and
    the difference keeps a contrast of its own, so a room and its window can both be well exposed.
    """

    def __init__(self, width: int, night_members: int, view_scale: Fraction) -> None:
        super().__init__()
        self.details = DetailLayers(regions=True)
        self.meter = KeyMeter(width)
        self.reader = HistogramReader(width)
        self.night = NightDetector(width, night_members, view_scale)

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
        held: Held | None = None,
        prior: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Luma, and the tables and scalars through which one place can affect all the others."""
        light = (compressed - 1) * span
        squeeze = own_squeeze = squeeze_for(light)
        if held is not None:
            squeeze = torch.where(held.on > 0, held.scalars[:, :1, None], squeeze)
        *textures, within_region, accents = self.details(light, squeeze)
        histogram = measure(light, coverage, torch.cat([*textures, accents], 1).abs())
        key = self.meter(light, coverage, histogram.share)
        night = self.night.weight(key, compressed, coverage, span)
        signal = above_noise_floor(histogram)
        # The key is of the light above the noise floor. What lies under it is dark already.
        key = key - night * F.relu(key - _NIGHT_KEY / (total(histogram.share * signal) + 1e-6))
        given_key, weight, rise = (key.expand(-1, 3, -1) * 0 if prior is None else prior).split(
            1, 1
        )
        key = torch.lerp(key, given_key, weight)
        night = night * (1 - weight)
        tables, scalars = own = self._decide(
            histogram, signal, key, rise, night, own_squeeze[..., 0], span[..., 0]
        )
        if held is not None:
            tables = torch.where(held.on > 0, held.tables, tables)
            scalars = torch.where(held.on > 0, held.scalars, scalars)
        need = scalars[:, 1:, None]

        grain = _grain(textures[0])
        tone, *gains = look_up(tables[:, 1:], light - within_region)
        # Accents lie beyond any grain. Every other layer holds it in full.
        lift = _GRAIN_CONTRAST * grain
        for layer, gain in zip((within_region, *textures), gains, strict=False):
            lift = lift + gain * (layer - grain)
        # A region's bright parts stop short of white, which is left to lamps and glints.
        over = F.relu(lift) / (F.relu(_TEXTURE_CEILING - tone) + _LEAST_HEADROOM)
        tone = with_lamps(tone + lift * torch.rsqrt(1 + over * over) + gains[-1] * accents, light)

        plain = plain_exposure(light, span, exposure_in_table(tables[:, :1], need))
        return plain + need * (luma_of_tone(tone) - plain), *own

    def _decide(
        self,
        histogram: Histogram,
        signal: Tensor,
        key: Tensor,
        rise: Tensor,
        night: Tensor,
        squeeze: Tensor,
        span: Tensor,
    ) -> tuple[Tensor, Tensor]:
        chosen = self.reader(histogram, key)
        # A plain exposure would reach a night's low key too, but as a flat, murky picture.
        chosen = chosen._replace(need=chosen.need + night * (1 - chosen.need))
        share = histogram.share * signal
        curve = _region_curve(share / total(share), key, chosen) - _FLOOR_DARKENING * (1 - signal)
        # Less contrast within a region than between regions would put a rim on a shaded object.
        slope = F.pad(curve[..., 2:] - curve[..., :-2], (1, 1), mode="replicate") / (2 * KNOT_STEP)
        contrast = slope + F.softplus(chosen.contrast * (1 + rise) * signal - slope, 20)
        plain = exposure_as_table(_exposure_for(histogram.share, key, span), chosen.need)
        return (
            torch.cat([plain, curve, contrast, chosen.detail * signal], 1),
            torch.cat([squeeze, chosen.need], 1),
        )


def _grain(finest: Tensor) -> Tensor:
    """The finest layer, wherever it is too faint all around to be texture."""
    energy = enlarge(halve(halve(finest * finest)), 4) / _GRAIN**2
    return finest / (1 + energy * energy)


def _exposure_for(share: Tensor, key: Tensor, span: Tensor) -> Tensor:
    """The log gain at which a plain exposure has the key as its mean."""
    knots = knot_positions(share.device)
    exposure = torch.zeros_like(key)
    for _ in range(_METERING_ROUNDS):
        mean = total(share * plain_exposure(knots, span, exposure))
        exposure = exposure + 2.2 * torch.log(key / (mean + 1e-4))
    return exposure.clamp(-2.0, 2.0)


def _region_curve(share: Tensor, key: Tensor, chosen: Decisions) -> Tensor:
    """A rising curve from black to white, tilted until its mean luma nears the key."""
    knots = knot_positions(share.device)
    below = share.cumsum(2) - share / 2
    under_white = ((1 - below) / 0.01).clamp(0.0, 1.0)
    over_black = (below / 0.01).clamp(0.0, 1.0)
    extent = chosen.white - chosen.black
    steepest = _STEEPEST_CURVE * KNOT_STEP
    # Outside the scene's range the curve goes on, so that shadows reach black and lamps white.
    beyond = _SLOPE_UNDER_BLACK * (1 - over_black) ** 2
    beyond = beyond + _SLOPE_OF_LAMPS * torch.sigmoid(3 * knots - 3)
    # The empty levels between a lamp and its glow still count for something.
    beyond = beyond + _SLOPE_OF_GAPS * torch.sigmoid(2 * knots + 8) * torch.exp(
        -soften(share) / 0.01
    )

    def integrate(log_slope: Tensor) -> Tensor:
        rise = log_slope.exp()
        rise = rise * extent / (total(rise * over_black * under_white) + 1e-6)
        rise = steepest * torch.tanh((rise + KNOT_STEP * beyond) / steepest)
        return chosen.white + rise.cumsum(2) - rise / 2 - total(rise * under_white)

    def shortfall(curve: Tensor) -> Tensor:
        return key - total(share * luma_of_tone(curve))

    weighted = share * torch.exp(chosen.bright_bias * knots)
    log_slope = chosen.equalising * log_density(weighted / total(weighted)) + chosen.slope
    curve = integrate(log_slope)
    # The highlights tilt as one, so that a brighter key does not flatten them most.
    height = ((curve - chosen.black) / extent).clamp(0.0, 0.8).detach() - 0.5
    for _ in range(_METERING_ROUNDS):
        log_slope = log_slope - 5 * shortfall(curve) * height
        curve = integrate(log_slope)
    # A scene of little range has nothing to tilt.
    return curve + shortfall(curve) / key
