"""The images of an adversarial run, and the batches drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.image.rgb import luminance, srgb_to_linear
from tonewright.metrics.tmqi import block_deviation
from tonewright.tone.reduce import Reduced
from tonewright.training.adversarial import views
from tonewright.training.data import (
    Folders,
    OnProgress,
    digest_of,
    photograph_luma,
    read_folders,
    stack_planes,
)
from tonewright.training.recipe import Recipe

_PHOTO_ATTEMPTS = 2000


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
    """The discriminators' real examples."""
    easy_scenes: Inputs
    """Linearised photographs, some with their tone mapping undone."""
    easy_luma: Tensor


@dataclass(frozen=True)
class TrainingData:
    recipe: Recipe
    scenes: list[Floats]
    """Linear luminance."""
    photographs: list[Floats]
    """8-bit luma."""
    validation: list[Floats]
    """Linear RGB, never trained on."""
    left_out: Sequence[Floats] = ()
    """The images that the recipe names as nights."""

    def batch(self, step: int, process: int = 0) -> Batch:
        """A function of its arguments and the seed alone, which makes a resumed run exact."""
        rng = np.random.default_rng([self.recipe.seed, step, process])
        count = self.recipe.schedule.batch_size
        clean = [self._scene_view(rng) for _ in range(count)]
        noisy_share = self.recipe.data.noise_share
        scenes = [
            self._reduced(views.with_noise(view, rng) if rng.random() < noisy_share else view)
            for view in clean
        ]
        easy = [self._photograph_crop(rng) / 255 for _ in range(max(1, count // 3))]
        return Batch(
            Inputs.of(scenes),
            stack_planes([scene.curve(view) for scene, view in zip(scenes, clean, strict=True)]),
            stack_planes([self._chosen_photograph(rng) / 255 for _ in range(count)]),
            Inputs.of([self._reduced(self._light_of(luma, rng)) for luma in easy]),
            stack_planes(easy),
        )

    def digest(self) -> str:
        return digest_of(self.scenes, self.photographs, self.left_out)

    def summary(self) -> str:
        aside, photographs = len(self.validation), len(self.photographs)
        return f"{len(self.scenes)} scenes, {aside} set aside, {photographs} photographs"

    def _reduced(self, light: Floats) -> Reduced:
        return Reduced.fit(light, self.recipe.generator.spec)

    def _scene_view(self, rng: np.random.Generator) -> Floats:
        settings = self.recipe.data

        def draw() -> Floats:
            scene = self.scenes[rng.integers(len(self.scenes))]
            view = views.random_view(scene, settings.view_size, rng)
            return views.with_power(view, rng.uniform(*settings.range_power))

        view = draw()
        if rng.random() < settings.opening_share:
            return views.with_opening(view, draw(), rng)
        return view

    def _light_of(self, photograph: Floats, rng: np.random.Generator) -> Floats:
        share = self.recipe.data.undone_share
        if share and rng.random() < share:
            return views.undone(photograph, rng)
        return srgb_to_linear(photograph.astype(np.float32))

    def _photograph_crop(self, rng: np.random.Generator) -> Floats:
        photograph = self.photographs[rng.integers(len(self.photographs))]
        return views.random_crop(photograph, self.recipe.data.view_size, rng)

    def _chosen_photograph(self, rng: np.random.Generator) -> Floats:
        """The real examples set the look, so the recipe may ask for well exposed, crisp ones."""
        darkest, brightest = self.recipe.data.photo_mean
        softest, hardest = self.recipe.data.photo_contrast
        for _ in range(_PHOTO_ATTEMPTS):
            crop = self._photograph_crop(rng)
            if darkest <= crop.mean() <= brightest and softest <= block_deviation(crop) <= hardest:
                return crop
        raise InputError(
            "no photograph fits the recipe's photo_mean and photo_contrast; widen them"
        )


def load_data(
    recipe: Recipe, hdr_folder: Path, ldr_folder: Path, on_progress: OnProgress
) -> TrainingData:
    """Read both folders, as luminance."""
    settings = recipe.data
    scenes, photographs, validation = read_folders(
        Folders(hdr_folder, ldr_folder), settings, (luminance, photograph_luma), on_progress
    )

    def is_night(path: Path) -> bool:
        return any(word in path.stem for word in settings.nights)

    def by_day(images: dict[Path, Floats]) -> list[Floats]:
        if not (kept := [image for path, image in images.items() if not is_night(path)]):
            raise InputError("the recipe's nights match a whole folder; some must be by day")
        return views.halves(kept, settings.view_size) if settings.halves else kept

    nights = [
        image for each in (scenes, photographs) for path, image in each.items() if is_night(path)
    ]
    return TrainingData(recipe, by_day(scenes), by_day(photographs), validation, nights)
