"""Training scenes, made as batches on the device: views, windows, lamps, and photographs undone.

Every tensor is Bx1xHxW and square. Light is linear, and a photograph is luma from 0 to 1.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from tonewright.image.rgb import srgb_to_linear

_LINEAR = torch.from_numpy(srgb_to_linear(torch.linspace(0, 1, 4096).numpy()))


def uniform(batch: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """One random number for each image of the batch."""
    return low + (high - low) * torch.rand(len(batch), 1, 1, 1, device=batch.device)


def chance(batch: Tensor, share: float | Tensor) -> Tensor:
    return uniform(batch) < share


def pick(bank: Tensor, count: int) -> Tensor:
    """Random images of the bank, half of them mirrored."""
    chosen = bank[torch.randint(len(bank), (count,), device=bank.device)].float()
    return torch.where(chance(chosen, 0.5), chosen, chosen.flip(3))


def perspective_views(panoramas: Tensor, size: int) -> Tensor:
    """A pinhole view near the horizon of each equirectangular image."""
    y, x = _grid(panoramas, size)
    yaw, pitch = uniform(panoramas, -math.pi, math.pi), uniform(panoramas, -0.35, 0.35)
    reach = uniform(panoramas, 0.65, 1.5)
    right, down = x * reach, y * reach
    up, ahead = pitch.sin() - down * pitch.cos(), pitch.cos() + down * pitch.sin()
    across = (torch.atan2(right, ahead) + yaw + math.pi) % math.tau / math.pi - 1
    along = -torch.atan2(up, torch.hypot(right, ahead)) * 2 / math.pi
    places = torch.cat([across, along], 1).permute(0, 2, 3, 1)
    return F.grid_sample(panoramas, places, "bicubic", "border", align_corners=False)


def undone(photographs: Tensor, powers: tuple[float, float] = (0.6, 1.0)) -> Tensor:
    """Light that a camera and an editor might have turned into these pictures.

    Its range, in stops, is the picture's times a factor between `powers`, and some more.
    """
    linear = _LINEAR.to(photographs.device)[(photographs * (len(_LINEAR) - 1)).round().long()]
    light = (linear + 0.002).log()

    def box(plane: Tensor) -> Tensor:
        return F.avg_pool2d(plane, 9, 1, 4, count_include_pad=False)

    # The regions, by a guided filter: an editor brings those together and spares the texture.
    mean, square = (box(F.avg_pool2d(each, 4)) for each in (light, light * light))
    variance = (square - mean**2).relu()
    share = variance / (variance + uniform(light, 0.3, 1.0))
    slope, offset = (
        F.interpolate(box(each), light.shape[2:], mode="bilinear")
        for each in (share, mean * (1 - share))
    )
    regions = (slope * light + offset) * uniform(light, -0.5, 0.9).relu()
    knee = uniform(light, 0.55, 0.9)
    shoulder = ((photographs - knee) / (1 - knee)).relu() ** 2 * uniform(light, -0.5, 2.5).relu()
    light = (light * uniform(light, *powers) + regions + shoulder).exp()
    haze = _mean(light) * uniform(light, -0.1, 0.1).relu()
    return light + haze


def windows(batch: Tensor, share: float) -> Tensor:
    """In this share of the images, 1 inside a leaning opening that often has glazing bars."""
    y, x = _grid(batch)
    x, y = (
        x - uniform(batch, -0.6, 0.6) + y * uniform(batch, -0.1, 0.1),
        y - uniform(batch, -0.6, 0.3) + x * uniform(batch, -0.25, 0.25),
    )
    inside = torch.minimum(*(uniform(batch, 0.15, 0.65) - each.abs() for each in (x, y)))

    def from_bar(place: Tensor) -> Tensor:
        pitch = uniform(batch, 0.15, 0.9)
        return (place / pitch % 1 - 0.5).abs() * pitch

    between_bars = torch.minimum(from_bar(x), from_bar(y)) - uniform(batch, -0.024, 0.021)
    return _edge(torch.minimum(inside, between_bars)) * chance(batch, share)


def glazed(room: Tensor, outside: Tensor, window: Tensor) -> Tensor:
    """Show one light through the other's window, much brighter, with lens glare."""
    level = _mean((room + 1e-6).log()) - _mean((outside + 1e-6).log()) + uniform(room, 1.5, 5)
    daylight = outside * window * level.exp()
    glare = F.avg_pool2d(F.avg_pool2d(daylight.clamp(max=3e3), 8), 3, 1, 1)
    glare = F.interpolate(glare, room.shape[2:], mode="bicubic").relu()
    return room * (1 - window) + daylight + glare * uniform(room, -0.005, 0.01).relu()


def with_even_areas(light: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """This share of the images gets a plain sky or wall, which would show any halo; and where."""
    y, x = _grid(light)
    hills = uniform(light, -0.3, 0.5).relu() * (_clouds(light, 5) + 0.2 * _clouds(light, 24))
    area = _edge(uniform(light, -0.6, 0.3) - y * chance(light, 0.7) + hills) * chance(light, share)
    falloff = uniform(light, -0.5, 0.5) * y + uniform(light, -0.2, 0.2) * x
    level = uniform(light, -3, 5) + chance(light, 0.5) * falloff
    return torch.lerp(light, level.exp(), area), area


def glows(light: Tensor) -> Tensor:
    """For each image, one wide and smooth glow, which would show any blotch."""
    y, x = _grid(light)
    across, down = x - uniform(light, -0.8, 0.8), y - uniform(light, -0.8, 0.8)
    distance = torch.hypot(across, down * uniform(light, -0.3, 0.3).exp()) + 1e-3
    falloff = uniform(light, -1, 3).exp() * distance ** uniform(light, 0.7, 2)
    return (3 - falloff.clamp(max=20)).exp()


def with_lamps(light: Tensor, share: float | Tensor) -> Tensor:
    """This share of the images gets a disc or a tube, and half of those have a glow around them."""
    y, x = _grid(light)
    radius = uniform(light, math.log(0.012), math.log(0.2)).exp()
    across, down = (x - uniform(light, -0.8, 0.8)), (y - uniform(light, -0.85, 0.1))
    distance = torch.hypot(across, down * uniform(light, -3, 3).clamp(min=1)) / radius
    glow = chance(light, 0.5) / (1 + distance**2 / 4) ** 1.5
    lamp = glow + _edge((1 - distance) * radius) * uniform(light, 0.5, 4).exp()
    return light + lamp * _mean(light) * uniform(light, 0, 2.5).exp() * chance(light, share)


def subjects(batch: Tensor) -> Tensor:
    """1 inside a rounded outline in each image, and 0 outside."""
    y, x = _grid(batch)
    distance = torch.hypot(x - uniform(batch, -0.4, 0.4), y - uniform(batch, -0.4, 0.6))
    return _edge(uniform(batch, 0.3, 0.9) - distance + 0.12 * uniform(batch) * _clouds(batch, 6))


def on_backdrop(light: Tensor, subjects: Tensor) -> Tensor:
    """Outside the subjects, put something darker than all of them: a night sky, or mere noise."""
    darkest = F.avg_pool2d(light + 1e9 * (subjects < 1), 4).amin((2, 3), keepdim=True)
    grain = (torch.randn_like(light) * uniform(light, -0.6, 0.8).relu()).exp()
    return torch.lerp(darkest * uniform(light, -6, -0.5).exp() * grain, light, subjects)


def with_noise(light: Tensor) -> Tensor:
    """Some images get a sensor's noise in their darkest parts, and some grain all over."""
    ordered = light[..., ::8, ::8].flatten(1).sort(1).values
    rank = (uniform(light, 0.02, 0.4).view(-1, 1) * ordered.shape[1]).long()
    floor = ordered.gather(1, rank)[..., None, None] * uniform(light, -1.0, 0.4).relu()
    deviation = floor + light * uniform(light, -0.06, 0.03).relu()
    return (light + deviation * torch.randn_like(light)).relu()


def _grid(batch: Tensor, size: int | None = None) -> tuple[Tensor, ...]:
    steps = torch.linspace(-1, 1, size or batch.shape[-1], device=batch.device)
    return torch.meshgrid(steps, steps, indexing="ij")


def _edge(distance: Tensor) -> Tensor:
    """1 inside an outline and 0 outside, one pixel apart."""
    return (distance * distance.shape[-1] / 2 + 0.5).clamp(0, 1)


def _clouds(batch: Tensor, cells: int) -> Tensor:
    noise = torch.randn(len(batch), 1, cells, cells, device=batch.device)
    return F.interpolate(noise, batch.shape[2:], mode="bicubic")


def _mean(batch: Tensor) -> Tensor:
    return batch.mean((2, 3), keepdim=True)
