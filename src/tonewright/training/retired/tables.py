"""The histogram that both retired generators read, and the tables that they make over its knots."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tonewright.operators.layers import interpolate, zeroed
from tonewright.tone.field import SHOULDER_POWER, TOE
from tonewright.tone.spec import DARKEST_KNOT, KNOT_STEP, KNOTS
from tonewright.training.retired.detail import CELL, LAYERS, enlarge, halve

GAMMA = 2.4
_SAMPLE_STRIDE = 4
_FAINTEST_TEXTURE, _USUAL_TEXTURE = 0.01, 0.09


class Histogram(NamedTuple):
    """Each is B x channels x KNOTS, or x 1 where it describes the whole image."""

    share: Tensor
    texture: Tensor
    """The strength of each detail layer, by `texture_scale`."""
    mean_texture: Tensor
    noise: Tensor
    """How much of the area at this level holds nothing but noise."""

    def plain_mean(self) -> Tensor:
        """About the mean luma of a plain exposure."""
        return total(self.share * torch.exp(knots(self.share).clamp(max=0) / 2.2))

    def richness(self) -> Tensor:
        """The scene's amount of texture, without its accents."""
        return self.mean_texture[:, :-1].mean(1, keepdim=True)

    def above_noise_floor(self) -> Tensor:
        """Near 0 at dark knots that hold only noise, which then neither meter nor get contrast."""
        share, noise = self.share, self.noise
        clean = share * torch.sigmoid(20 * (0.3 - noise))
        below = torch.exp(-((clean.cumsum(2) / 0.06) ** 2)) * torch.sigmoid(-2 * (knots(share) + 4))
        # A floor is a sizeable area under a clean subject. A grainy render is grainy all over.
        sizeable = torch.sigmoid(100 * (total(share * below * noise) - 0.06))
        subject_above = torch.sigmoid(25 * (0.72 - total(share * below)))
        brightest = share * torch.sigmoid(20 * (share.cumsum(2) - 0.8))
        is_clean = torch.sigmoid(40 * (0.15 - total(brightest * noise) / total(brightest)))
        return 1 - 0.99 * below * (sizeable * subject_above * is_clean)


def measure(light: Tensor, coverage: Tensor, strength: Tensor) -> Histogram:
    """Sort log luminance into the knots, with the strength of its detail and its noise."""

    def sample(planes: Tensor) -> Tensor:
        return planes[..., ::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE].flatten(2)

    weights = sample(coverage) + 1e-6
    weights = weights / total(weights)
    distance = (sample(light).transpose(1, 2) - knots(light)).abs()
    noise = enlarge(_noise_only(light), CELL // _SAMPLE_STRIDE).flatten(2)
    measured = torch.cat([weights, weights * noise, weights * sample(strength)], 1)
    sums = measured @ F.relu(1 - distance / KNOT_STEP)
    means = soften(sums[:, 1:]) / (soften(sums[:, :1]) + 1e-5)
    texture, mean_texture = texture_scale(means[:, 1:]), texture_scale(total(sums[:, 2:]))
    return Histogram(sums[:, :1], texture, mean_texture, noise=means[:, :1])


def _noise_only(light: Tensor) -> Tensor:
    """Near 1 in cells with strong grain and no larger forms. Even foliage has both."""
    half = halve(light)
    quarter = halve(half)
    grain = F.avg_pool2d((light - enlarge(half, 2)).abs(), CELL)
    forms = F.avg_pool2d((quarter - enlarge(halve(quarter), 2)).abs(), CELL // 4)
    grain, forms = (enlarge(halve(each), 2) for each in (grain, forms))
    return torch.sigmoid(6 * (torch.log((grain + 1e-6) / (forms + 0.015)) - 0.55))


class HistogramNetwork(nn.Module):
    """One-dimensional convolutions along the histogram, which see the whole scene at once."""

    def __init__(self, width: int, *, given: int, for_knots: int) -> None:
        super().__init__()
        first = nn.Conv1d(6 + LAYERS, width, 5, padding=2)
        second = nn.Conv1d(width, width, 5, padding=4, dilation=2)
        self.read = nn.Sequential(first, nn.SiLU(), second, nn.SiLU())
        summarised = 2 * width + 2 + given + LAYERS
        self.summarise = nn.Sequential(nn.Conv1d(summarised, width, 1), nn.SiLU())
        self.for_image = zeroed(nn.Conv1d(width, 5, 1))
        self.for_knots = nn.Sequential(
            nn.Conv1d(2 * width, width, 1), nn.SiLU(), zeroed(nn.Conv1d(width, for_knots, 1))
        )

    def forward(self, histogram: Histogram, given: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Five logits for the image, and values from -1 to 1 at each knot. `given` adds inputs."""
        share = histogram.share
        light, below = knots(share).expand_as(share), ranks(share)
        centre = total(share * light)
        spread = (total(share * (light - centre) ** 2) + 1e-4).sqrt()
        # The offsets and factors bring each input to about unit size.
        per_knot = [log_density(share) / 2 + 2, 4 * below - 2, torch.log(1.002 - below) / 3]
        per_knot += [light / 4 + 1, (light - centre) / 3, histogram.noise, histogram.texture]
        overall = [centre / 2 + 2, spread - 1.5, *given]
        features = self.read(torch.cat(per_knot, 1))
        occupied = (share + 1e-8).sqrt()
        pooled = [total(features * share), total(features * occupied) / total(occupied)]
        summary = self.summarise(torch.cat([*pooled, *overall, histogram.mean_texture], 1))
        local = self.for_knots(torch.cat([features, summary.expand_as(features)], 1))
        return self.for_image(summary).split(1, 1), torch.tanh(soften(local))


def knots(like: Tensor) -> Tensor:
    """The light at each knot, on this tensor's device."""
    return (DARKEST_KNOT + KNOT_STEP * torch.arange(KNOTS, device=like.device)).view(1, 1, -1)


def total(per_knot: Tensor) -> Tensor:
    return per_knot.sum(2, keepdim=True)


def ranks(share: Tensor) -> Tensor:
    """The share of the image that is darker than each knot."""
    return share.cumsum(2) - share / 2


def soften(per_knot: Tensor) -> Tensor:
    """Blur along the knots, so that nothing made from them has kinks."""
    for _ in range(2):
        padded = torch.cat([per_knot[..., :1], per_knot, per_knot[..., -1:]], 2)
        per_knot = (padded[..., :-2] + 2 * per_knot + padded[..., 2:]) / 4
    return per_knot


def log_density(share: Tensor) -> Tensor:
    return torch.log(soften(share) + 0.003)


def texture_scale(strength: Tensor) -> Tensor:
    """A log scale on which an ordinary amount of detail is near 0."""
    return torch.log((strength + _FAINTEST_TEXTURE) / _USUAL_TEXTURE)


def between(low: float, high: float, logit: Tensor) -> Tensor:
    """A value from `low` to `high`, which the network chooses by `logit`."""
    return low + (high - low) * torch.sigmoid(logit)


def look_up(table: Tensor, light: Tensor) -> list[Tensor]:
    """Each channel of a per-knot table, interpolated at every pixel."""
    position = ((light - DARKEST_KNOT) / KNOT_STEP).clamp(0.0, KNOTS - 1.001)
    return [interpolate(row, position) for row in table.unbind(1)]


def luma_of_tone(tone: Tensor) -> Tensor:
    """`field.luma_of_tone`, in a form whose gradient is finite everywhere."""
    level = torch.exp((1 + torch.exp(-SHOULDER_POWER * tone.clamp(min=-8))).log() / -SHOULDER_POWER)
    return (1 + TOE) * level * level / (level + TOE)


def plain_exposure(light: Tensor, span: Tensor, exposure: Tensor) -> Tensor:
    """The scene in sRGB with its white near 1, and a short shoulder in place of clipping."""
    linear = (light.exp() - torch.exp(-span)).clamp(min=1e-7) * exposure.exp()
    power = 1.055 * torch.exp(linear.clamp(min=0.0031308).log() / GAMMA) - 0.055
    encoded = torch.minimum(12.92 * linear, power)
    above = F.relu(encoded - 0.8)
    return encoded - above + 0.2 * above / (above * above + 0.04).sqrt()
