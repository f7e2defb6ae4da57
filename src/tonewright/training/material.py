"""The images of a training run, and the views drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tonewright.arrays import Floats
from tonewright.image.rgb import srgb_to_linear
from tonewright.tone.reduce import Reduced
from tonewright.training import views
from tonewright.training.recipe import Recipe


class Inputs(NamedTuple):
    """A generator's arguments."""

    compressed: Tensor
    coverage: Tensor
    span: Tensor

    @classmethod
    def of(cls, scenes: Sequence[Reduced]) -> "Inputs":
        return cls(
            stack_planes([scene.compressed for scene in scenes]),
            stack_planes([scene.coverage for scene in scenes]),
            stack_planes([np.full((1, 1), scene.curve.span) for scene in scenes]),
        )


@dataclass(frozen=True)
class Material:
    recipe: Recipe
    scenes: list[Floats]
    """Linear luminance."""
    photographs: list[Floats]
    """8-bit luma."""
    validation: list[Floats]
    """Linear RGB, never trained on."""
    night_scenes: Sequence[Floats] = ()
    night_photographs: Sequence[Floats] = ()
    """Only the night detector learns from these two, since the real examples are never dark."""

    def reduced(self, luminance: Floats) -> Reduced:
        return Reduced.fit(luminance, self.recipe.generator.spec)

    def scene_view(self, rng: np.random.Generator, size: int) -> Floats:
        settings = self.recipe.data

        def draw() -> Floats:
            view = views.random_view(one_of(self.scenes, rng), size, rng)
            return views.with_power(view, rng.uniform(*settings.range_power))

        view = draw()
        return (
            views.with_opening(view, draw(), rng) if rng.random() < settings.opening_share else view
        )

    def light_of(self, photograph: Floats, rng: np.random.Generator) -> Floats:
        share = self.recipe.data.undone_share
        if share and rng.random() < share:
            return views.undone(photograph, rng)
        return srgb_to_linear(photograph.astype(np.float32))


def one_of(images: Sequence[Floats], rng: np.random.Generator) -> Floats:
    return images[int(rng.integers(len(images)))]


def most_of(photographs: Sequence[Floats], size: int, rng: np.random.Generator) -> Floats:
    crop = views.random_crop(one_of(photographs, rng), size, rng, least=0.7) / 255
    return crop[:, ::-1] if rng.random() < 0.5 else crop


def whole_panorama(scenes: Sequence[Floats], height: int, rng: np.random.Generator) -> Floats:
    panoramas = [scene for scene in scenes if views.is_panorama(scene)] or scenes
    whole = views.turned(one_of(panoramas, rng), height, rng)
    return views.with_power(whole, rng.uniform(*views.POWERS))


def stack_planes(planes: list[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(planes).astype(np.float32)).unsqueeze(1)
