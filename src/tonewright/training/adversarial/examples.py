"""The images of an adversarial run, and the batches drawn from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from tonewright.arrays import Array, smoothstep
from tonewright.errors import InputError
from tonewright.image.panorama import perspective_view
from tonewright.image.rgb import luminance, srgb_to_linear
from tonewright.tone.reduce import Reduced
from tonewright.training.data import (
    Folders,
    OnProgress,
    crop_within,
    digest_of,
    is_panorama,
    photograph_luma,
    random_crop,
    read_folders,
    stack_planes,
)
from tonewright.training.recipe import AdversarialRecipe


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


class Batch(NamedTuple):
    scenes: Inputs
    noiseless: Tensor
    """`scenes.compressed` before noise was added."""
    photographs: Tensor
    """The discriminators' real examples, which set the look."""
    easy_scenes: Inputs
    """Linearised photographs, some with their tone mapping undone."""
    easy_luma: Tensor


@dataclass(frozen=True)
class AdversarialData:
    """The `Data` of an adversarial run."""

    recipe: AdversarialRecipe
    scenes: list[Array]
    """Linear luminance."""
    photographs: list[Array]
    """8-bit luma."""
    validation: list[Array]
    left_out: Sequence[Array] = ()
    """The images that the recipe names as nights."""

    def batch(self, step: int, process: int = 0) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, step, process])
        count, settings = self.recipe.schedule.batch_size, self.recipe.data
        clean = [self._view_with_opening(rng) for _ in range(count)]
        scenes = [
            self._reduced(_with_noise(view, rng) if rng.random() < settings.noise_share else view)
            for view in clean
        ]
        crop = partial(self._photograph_crop, rng)
        easy = [crop() / 255 for _ in range(max(1, count // 3))]
        real = [crop_within(crop, settings.photo_contrast, settings.photo_mean) for _ in clean]
        return Batch(
            Inputs.of(scenes),
            stack_planes([scene.curve(view) for scene, view in zip(scenes, clean, strict=True)]),
            stack_planes([each / 255 for each in real]),
            Inputs.of([self._reduced(self._light_of(luma, rng)) for luma in easy]),
            stack_planes(easy),
        )

    def digest(self) -> str:
        return digest_of(self.scenes, self.photographs, self.left_out)

    def summary(self) -> str:
        aside, photographs = len(self.validation), len(self.photographs)
        return f"{len(self.scenes)} scenes, {aside} set aside, {photographs} photographs"

    def _reduced(self, light: Array) -> Reduced:
        return Reduced.fit(light, self.recipe.generator.spec)

    def _scene_view(self, rng: np.random.Generator) -> Array:
        """A square of a random scene, with its range in stops scaled by `range_power`."""
        scene, size = self.scenes[rng.integers(len(self.scenes))], self.recipe.data.view_size
        if is_panorama(scene):
            angles = np.radians([rng.uniform(0, 360), rng.normal(0, 12), rng.uniform(55, 105)])
            view = perspective_view(scene, size, *angles.tolist())
        else:
            view = random_crop(scene, size, rng)
        view = view[:, ::-1] if rng.random() < 0.5 else view
        mean = view.mean() or 1
        return mean * (view / mean) ** np.float32(rng.uniform(*self.recipe.data.range_power))

    def _view_with_opening(self, rng: np.random.Generator) -> Array:
        """A view, which may have a window on another."""
        view = self._scene_view(rng)
        has_opening = rng.random() < self.recipe.data.opening_share
        return _with_opening(view, self._scene_view(rng), rng) if has_opening else view

    def _light_of(self, photograph: Array, rng: np.random.Generator) -> Array:
        """A photograph as a scene: linearised, or else with its tone mapping undone."""
        share = self.recipe.data.undone_share
        if share and rng.random() < share:
            return _with_mapping_undone(photograph, rng)
        return srgb_to_linear(photograph.astype(np.float32))

    def _photograph_crop(self, rng: np.random.Generator) -> Array:
        photograph = self.photographs[rng.integers(len(self.photographs))]
        return random_crop(photograph, self.recipe.data.view_size, rng)


def load_data(
    recipe: AdversarialRecipe, hdr_folder: Path, ldr_folder: Path, on_progress: OnProgress
) -> AdversarialData:
    """Read both folders, as luminance."""
    settings = recipe.data
    scenes, photographs, validation = read_folders(
        Folders(hdr_folder, ldr_folder), settings, (luminance, photograph_luma), on_progress
    )

    def is_night(path: Path) -> bool:
        return any(word in path.stem for word in settings.nights)

    def by_day(images: dict[Path, Array]) -> list[Array]:
        if not (kept := [image for path, image in images.items() if not is_night(path)]):
            raise InputError("the recipe's nights match a whole folder; some must be by day")
        return _halves(kept, settings.view_size) if settings.halves else kept

    nights = [
        image for each in (scenes, photographs) for path, image in each.items() if is_night(path)
    ]
    return AdversarialData(recipe, by_day(scenes), by_day(photographs), validation, nights)


def _with_opening(room: Array, outside: Array, rng: np.random.Generator) -> Array:
    """Cut a window into one view and show another through it, much brighter, with lens glare."""
    size = len(room)
    height, width = (rng.uniform(0.15, 0.6, 2) * size).astype(int)
    top, left = rng.integers(size - height), rng.integers(size - width)
    opening = np.zeros_like(room)
    opening[top : top + height, left : left + width] = 1
    ratio = math.exp(rng.uniform(2, 6)) * _typical_light(room) / _typical_light(outside)
    daylight = outside * opening * np.float32(ratio)
    glare = cv2.GaussianBlur(daylight, (0, 0), size / 50) * np.float32(rng.uniform(0, 0.01))
    return room * (1 - opening) + daylight + glare


def _with_noise(view: Array, rng: np.random.Generator) -> Array:
    """Add sensor noise that is as strong as the darkest part of the view."""
    deviation = 0.4 * float(np.quantile(view, rng.uniform(0.02, 0.5)))
    return np.maximum(view + deviation * rng.standard_normal(view.shape, np.float32), 0)


def _typical_light(view: Array) -> float:
    """A mean of the light that its highlights do not dominate."""
    return float(np.sqrt(view).mean() ** 2) + 1e-12


def _with_mapping_undone(photograph: Array, rng: np.random.Generator) -> Array:
    """Light that a camera might have turned into this luma: brighter regions and highlights."""
    size = len(photograph)
    luma = photograph.astype(np.float32)
    regions = cv2.bilateralFilter(luma, 7, 0.15, size / 32)
    start = rng.uniform(0.25, 0.9)
    # A camera spends less of its range on highlights that fill more of the frame.
    bright = smoothstep(luma + rng.random() * (regions - luma), start, 1.05)
    stops = rng.uniform(0.5, 5 - 3 * min(3 * float(bright.mean()), 1))
    stretch = (regions + 0.05) ** np.float32(rng.uniform(0, 0.5))
    return (srgb_to_linear(luma) * stretch * 2 ** (stops * bright)).astype(np.float32)


def _halves(images: list[Array], size: int) -> list[Array]:
    """Each image cut in two across its long side, and each half rescaled to a square."""
    return [
        cv2.resize(half, (size, size), interpolation=cv2.INTER_AREA)
        for image in images
        for half in np.array_split(image, 2, axis=int(image.shape[1] >= image.shape[0]))
        if half.size
    ]
