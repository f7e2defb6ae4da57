"""The losses that `natural` adds to the paper's. Light is in natural-log units."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from tonewright.tone.aim import REGIONS
from tonewright.training.natural.generator import RANKS

# In luma for each natural-log unit, where a plain exposure has 0.23.
_GENTLEST, _STEEPEST = 0.02, 0.55
# In natural-log units from pixel to pixel: light that varies less is even.
_EVEN = 0.004
# A gradient is smooth where it bends by less than this share of its rise.
_SMOOTH = 0.12
# Of the errors in the key, the contrast, black and white.
_AIM_WEIGHTS = (2.0, 1.0, 0.5, 0.5)
_BACKDROP_LUMA = 0.02


def in_order(planes: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """A sample of each image's values from the lowest up, and the rank of each, from 0 to 1."""
    ordered, order = planes[..., ::4, ::4].flatten(1).sort(1)
    weights = torch.ones_like(planes) if weights is None else weights
    ranks = (weights[..., ::4, ::4].flatten(1) + 1e-6).gather(1, order).cumsum(1)
    return ordered, ranks / ranks[:, -1:]


def quantiles(planes: Tensor, weights: Tensor | None = None) -> Tensor:
    """Each image's values at `RANKS`."""
    ordered, ranks = in_order(planes, weights)
    wanted = RANKS.to(planes.device).expand(len(planes), -1).contiguous()
    return ordered.gather(1, torch.searchsorted(ranks, wanted))


def mean_between(ordered: Tensor, ranks: Tensor, low: float, high: float) -> Tensor:
    """The mean of the values between two ranks, as Bx1."""
    shares = F.pad(ranks, (1, 0)).clamp(low, high).diff(dim=1)
    return (ordered * shares).sum(1, keepdim=True) / (high - low)


def aim_of(luma: Tensor, weights: Tensor | None = None) -> Tensor:
    """The `Aim` that each picture meets, as Bx4."""
    ordered = in_order(luma, weights)
    key, black, white = (mean_between(*ordered, *each) for each in ((0, 1), (0, 0.01), (0.99, 1)))
    return torch.cat([key, F.adaptive_avg_pool2d(luma, REGIONS).std((2, 3)), black, white], 1)


def aim_loss(luma: Tensor, weights: Tensor, aim: Tensor) -> Tensor:
    errors = (aim_of(luma, weights) - aim).abs() * aim.new_tensor(_AIM_WEIGHTS)
    # The contrast between regions says little of a subject on a backdrop.
    is_whole = weights.mean((1, 2, 3)) > 0.9
    return (errors.sum(1) - errors[:, 1] * ~is_whole).mean()


def slope_loss(light: Tensor, luma: Tensor) -> Tensor:
    """Each step of the picture must go the scene's way, and be neither too gentle nor too steep."""
    strays = (
        (step - step.clamp(_GENTLEST * rise, _STEEPEST * rise)).abs().mean()
        for _, rise, step in _steps(light, luma, scales=6)
    )
    return torch.stack(list(strays)).sum() / 2


def even_loss(light: Tensor, luma: Tensor) -> Tensor:
    """Where the scene is even, the picture is. A root of squares, so that a small ring counts."""
    total = light.new_zeros(())
    for scale, rise, step in _steps(light, luma, scales=5):
        calm = F.avg_pool2d((rise < 2 * _EVEN * scale).float(), 3, 1, 1, count_include_pad=False)
        even = torch.exp(-rise / (_EVEN * scale)) * (F.max_pool2d(calm, 3, 1, 1) > 0.99)
        stray = even * (step - step.clamp(0 * rise, _STEEPEST * rise))
        total = total + (stray.square().mean((1, 2, 3)) + 1e-10).sqrt().mean() / 2
    return total


def contour_loss(light: Tensor, luma: Tensor) -> Tensor:
    """Where the light is a smooth gradient, the picture must not change along its contours."""
    total = light.new_zeros(())
    for _ in range(3):
        light, luma = F.avg_pool2d(light, 2), F.avg_pool2d(luma, 2)
        (rise_y, rise_x), (step_y, step_x) = (
            torch.gradient(each, dim=(2, 3)) for each in (light, luma)
        )
        rise = torch.hypot(rise_y, rise_x) + _EVEN
        bend = F.pad(
            (F.avg_pool2d(light, 3, 1) - light[..., 1:-1, 1:-1]).abs(), (1,) * 4, "replicate"
        )
        is_smooth = F.max_pool2d(bend / rise, 5, 1, 2) < _SMOOTH
        along = is_smooth * (step_y * rise_x - step_x * rise_y) / rise
        total = total + (along.square().mean((1, 2, 3)) + 1e-10).sqrt().mean()
    return total


def glow_loss(light: Tensor, luma: Tensor) -> Tensor:
    """In a smooth glow, equal light must look equally bright, however far apart it lies."""
    order = light[..., ::2, ::2].flatten(1).argsort(1)
    ordered = luma[..., ::2, ::2].flatten(1).gather(1, order)[:, None]
    strays = ordered[..., 8:-8] - F.avg_pool1d(ordered, 17, 1)
    return (strays.square().mean((1, 2)) + 1e-10).sqrt().mean()


def surroundings_loss(light: Tensor, bare: Tensor, luma: Tensor, bare_luma: Tensor) -> Tensor:
    """A sky or a window may move the picture around it as a whole, but must leave no rim."""
    is_same = ((light - bare).abs() < 0.03).float()
    change = is_same * (luma - bare_luma)
    shift, weight = (
        F.interpolate(F.avg_pool2d(F.avg_pool2d(each, 8), 3, 1, 1), each.shape[2:], mode="bilinear")
        for each in (change, is_same)
    )
    rim = F.avg_pool2d(change - is_same * shift / (weight + 1e-3), 2)
    return (rim.square().mean((1, 2, 3)) + 1e-8).sqrt().mean()


def backdrop_loss(luma: Tensor, subjects: Tensor) -> Tensor:
    """What lies under all the light that counts, such as a noise floor, must stay black."""
    return (F.relu(luma - _BACKDROP_LUMA) * (subjects == 0)).mean()


def _steps(light: Tensor, luma: Tensor, scales: int) -> Iterator[tuple[int, Tensor, Tensor]]:
    """At each scale and along each axis: how far the light rises, and the luma with it."""
    for level in range(scales):
        if level:
            light, luma = F.avg_pool2d(light, 2), F.avg_pool2d(luma, 2)
        for axis in (2, 3):
            rise, step = light.diff(dim=axis), luma.diff(dim=axis)
            yield 2**level, rise.abs(), torch.where(rise < 0, -step, step)
