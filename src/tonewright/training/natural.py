"""The default generator: a learned key, local exposure, and gains on edge-aware detail.

It can only rescale what the scene holds, so it learns in minutes and cannot paint blotches.
"""

from fractions import Fraction

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.tone.spec import KNOT_STEP
from tonewright.training.blocks import (
    Held,
    exposure_as_table,
    exposure_in_table,
    luma_of_tone,
    plain_exposure,
)
from tonewright.training.detail import DetailLayers, enlarge, halve, squeeze_for
from tonewright.training.histogram import (
    Histogram,
    above_noise_floor,
    knot_positions,
    log_density,
    look_up,
    measure,
    soften,
    total,
)
from tonewright.training.key import KeyMeter
from tonewright.training.lamps import with_lamps
from tonewright.training.night import NightDetector
from tonewright.training.reader import Decisions, HistogramReader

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


class NaturalGenerator(nn.Module):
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

    def key(self, compressed: Tensor, coverage: Tensor, span: Tensor) -> Tensor:
        """The meter's reading alone, before a night lowers it."""
        light = (compressed - 1) * span
        return self.meter(light, coverage, measure(light, coverage, light * 0).share)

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
