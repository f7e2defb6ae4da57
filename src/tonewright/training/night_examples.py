"""What the night detector learns from: real and made-up scenes, by day and by night."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tonewright.arrays import Floats
from tonewright.training import skies, views
from tonewright.training.material import Inputs, Material, most_of, one_of, whole_panorama
from tonewright.training.night import night_maps

_DAY_SHARES = {
    "view": 0.14,
    "panorama": 0.04,
    "photograph": 0.16,
    "made day": 0.11,
    "sunset": 0.02,
    "hall": 0.03,
    "vault": 0.03,
    "fireflies": 0.06,
}
_NIGHT_SHARES = {
    "night view": 0.06,
    "night panorama": 0.02,
    "night photograph": 0.04,
    "town": 0.04,
    "lit": 0.08,
    "floodlit": 0.06,
    "starry": 0.11,
}
_NOISY_SHARE, _GLINTING_SHARE, _WIDE_SHARE = 0.12, 0.25, 0.4


class NightExamples(NamedTuple):
    """Scenes of one size, as `night_maps` at half precision."""

    maps: Tensor
    answers: Tensor
    """1 for a night, and otherwise 0."""


def make_night_examples(
    material: Material, count: int, rng: np.random.Generator, on_made: Callable[[int], None]
) -> list[NightExamples]:
    makers, shares = _makers(material, rng), _DAY_SHARES | _NIGHT_SHARES
    kinds = rng.choice([*shares], count, p=[*shares.values()])
    by_shape: dict[torch.Size, list[tuple[Tensor, float]]] = {}
    for done, kind in enumerate(kinds):
        light = makers.get(kind, makers["lit"])()
        # Noise would hide the stars.
        if kind != "starry" and rng.random() < _NOISY_SHARE:
            light = views.with_noise(light, rng)
        if rng.random() < _GLINTING_SHARE:
            light = skies.with_glints(light, rng)
        if "panorama" not in kind and rng.random() < _WIDE_SHARE:
            light = _wide(light, rng)
        scene = Inputs.of([material.reduced(light)])
        maps = night_maps(scene.compressed, scene.span).half()
        by_shape.setdefault(maps.shape, []).append((maps, float(kind in _NIGHT_SHARES)))
        on_made(done + 1)
    groups = (zip(*group, strict=True) for group in by_shape.values())
    return [
        NightExamples(torch.cat(maps), torch.tensor(answers).view(-1, 1, 1))
        for maps, answers in groups
    ]


def sample(
    groups: Sequence[NightExamples], count: int, rng: np.random.Generator
) -> list[NightExamples]:
    """About half of them are mirrored."""
    sizes = np.array([len(group.maps) for group in groups])
    drawn = []
    for group, part in zip(groups, rng.multinomial(count, sizes / sizes.sum()), strict=True):
        chosen = torch.from_numpy(rng.integers(len(group.maps), size=part))
        maps = group.maps[chosen]
        maps[: part // 2] = maps[: part // 2].flip(3)
        drawn.append(NightExamples(maps, group.answers[chosen]))
    return [group for group in drawn if len(group.maps)]


def _makers(material: Material, rng: np.random.Generator) -> dict[str, Callable[[], Floats]]:
    size = material.recipe.data.view_size

    def photograph(photographs: Sequence[Floats]) -> Floats:
        return material.light_of(most_of(photographs, size, rng), rng)

    def view(scenes: Sequence[Floats]) -> Floats:
        cut = views.random_view(one_of(scenes, rng), size, rng)
        return views.with_power(cut, rng.uniform(*views.POWERS))

    def place() -> Floats:
        return photograph(material.photographs) if rng.random() < 0.4 else view(material.scenes)

    def built_up() -> Floats:
        return max(place(), place(), place(), key=_overhead)

    makers: dict[str, Callable[[], Floats]] = {
        "view": lambda: material.scene_view(rng, size),
        "panorama": lambda: whole_panorama(material.scenes, size * 7 // 8, rng),
        "photograph": lambda: photograph(material.photographs),
        "made day": lambda: skies.by_day(place(), rng),
        "sunset": lambda: skies.at_sunset(place(), rng),
        # Under an open sky, lamps would make a night.
        "hall": lambda: skies.with_lamps(built_up(), rng),
        "vault": lambda: skies.vaulted(built_up(), rng),
        "fireflies": lambda: skies.with_fireflies(
            place() if rng.random() < 0.6 else skies.by_day(place(), rng), rng
        ),
        "lit": lambda: skies.lit(place(), rng),
        "floodlit": lambda: skies.floodlit(built_up(), rng),
        "starry": lambda: skies.starry(place(), rng),
    }
    if material.night_scenes:
        makers["night view"] = lambda: view(material.night_scenes)
        makers["night panorama"] = lambda: whole_panorama(material.night_scenes, size * 7 // 8, rng)
    if material.night_photographs:
        makers["night photograph"] = lambda: photograph(material.night_photographs)
    if real := [makers[kind] for kind in ("night view", "night photograph") if kind in makers]:
        makers["town"] = lambda: skies.town(
            max((real[index]() for index in rng.integers(len(real), size=3)), key=_glare), rng
        )
    return makers


def _wide(view: Floats, rng: np.random.Generator) -> Floats:
    """A crop, which may leave little of the sky."""
    top = rng.integers(len(view) // 6)
    return view[top : top + len(view) * 3 // 4]


def _overhead(view: Floats) -> float:
    """The texture of the upper third."""
    upper = np.log(view[: len(view) // 3 : 2, ::4] / views.typical(view) + 1e-4)
    return float(np.median(np.abs(np.diff(upper))))


def _glare(view: Floats) -> float:
    """The contrast of the brightest lights, which a town has and a starry desert has not."""
    return float(np.quantile(view[::2, ::2], 0.985)) / views.typical(view)
