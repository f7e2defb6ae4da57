"""Folders of HDR images and photographs, and the batches drawn from them."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from tonewright.arrays import Floats
from tonewright.errors import FileError, InputError
from tonewright.image.rgb import linear_to_srgb, luminance
from tonewright.io.read.reader import find_images, read
from tonewright.metrics.tmqi import block_deviation
from tonewright.training import views
from tonewright.training.halves import halves
from tonewright.training.material import Inputs, Material, one_of, stack_planes
from tonewright.training.meter_examples import Examples, key_examples
from tonewright.training.night_examples import NightExamples, make_night_examples, sample
from tonewright.training.recipe import Recipe

# Larger images are shrunk as they load, to this many views across the short side.
_VIEWS_ACROSS = 3.5
_MAX_VALIDATION_SCENES = 16
_PHOTO_ATTEMPTS = 2000
# For each batch of the light meter's, the night detector gets so many, each so many times as large.
_NIGHT_ROUNDS, _NIGHT_BATCH = 4, 2

OnProgress = Callable[[str, int, int], None]
"""Takes the stage's name, the work done and the work in all."""


class Batch(NamedTuple):
    scenes: Inputs
    noiseless: Tensor
    """`scenes.compressed` before noise was added."""
    photographs: Tensor
    """The discriminators' real examples."""
    easy_scenes: Inputs
    """Linearised photographs, some with their tone mapping undone."""
    easy_luma: Tensor
    key_examples: Sequence[Examples] = ()
    night_batches: Sequence[Sequence[NightExamples]] = ()
    """These two during the pre-training of a generator that has a meter."""


@dataclass(frozen=True)
class TrainingData(Material):
    on_progress: OnProgress = field(default=lambda *_: None, compare=False)

    @cached_property
    def night_examples(self) -> list[NightExamples]:
        """Made once, since making one costs far more than learning from it."""
        schedule = self.recipe.schedule
        count = -(-schedule.pretrain_steps * schedule.meter_batch_size // 2)
        rng = np.random.default_rng(self.recipe.seed).spawn(3)[2]
        return make_night_examples(
            self, count, rng, lambda done: self.on_progress("Making nights", done, count)
        )

    def batch(self, step: int, process: int = 0) -> Batch:
        """A function of its arguments and the seed alone, which makes a resumed run exact."""
        rng = np.random.default_rng([self.recipe.seed, step, process])
        count = self.recipe.schedule.batch_size
        clean = [self.scene_view(rng, self.recipe.data.view_size) for _ in range(count)]
        noisy_share = self.recipe.data.noise_share
        scenes = [
            self.reduced(views.with_noise(view, rng) if rng.random() < noisy_share else view)
            for view in clean
        ]
        easy = [self._photograph_crop(rng) / 255 for _ in range(max(1, count // 3))]
        batch = Batch(
            Inputs.of(scenes),
            stack_planes([scene.curve(view) for scene, view in zip(scenes, clean, strict=True)]),
            stack_planes([self._chosen_photograph(rng) / 255 for _ in range(count)]),
            Inputs.of([self.reduced(self.light_of(luma, rng)) for luma in easy]),
            stack_planes(easy),
        )
        schedule = self.recipe.schedule
        if self.recipe.generator.kind != "natural" or step >= schedule.pretrain_steps:
            return batch
        for_keys, for_nights = rng.spawn(2)
        return batch._replace(
            key_examples=key_examples(self, for_keys),
            night_batches=[
                sample(self.night_examples, _NIGHT_BATCH * schedule.meter_batch_size, for_nights)
                for _ in range(_NIGHT_ROUNDS)
            ],
        )

    def digest(self) -> str:
        """Tells one set of images from another, but not one machine's rounding from another's."""
        nights = (*self.night_scenes, *self.night_photographs)
        shapes = [image.shape for image in (*self.scenes, *nights, *self.photographs)]
        levels = [round(float(np.log(scene.mean() + 1e-30)), 1) for scene in self.scenes]
        levels += [round(float(photograph.mean())) for photograph in self.photographs]
        return hashlib.sha256(repr((shapes, levels)).encode()).hexdigest()

    def summary(self) -> str:
        scenes = len(self.scenes) + len(self.night_scenes)
        photographs = len(self.photographs) + len(self.night_photographs)
        return f"{scenes} scenes, {len(self.validation)} set aside, {photographs} photographs"

    def _photograph_crop(self, rng: np.random.Generator) -> Floats:
        photograph = one_of(self.photographs, rng)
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
    """Read both folders, with their subfolders, and set some HDR images aside for validation."""
    hdr_files, ldr_files = images_in(hdr_folder), images_in(ldr_folder)
    counter = itertools.count()
    short_side = round(_VIEWS_ACROSS * recipe.data.view_size)

    def load(path: Path) -> Floats:
        on_progress("Reading", next(counter), len(hdr_files) + len(ldr_files))
        return read_within(path, short_side)

    def cut(images: list[Floats]) -> list[Floats]:
        return halves(images, recipe.data.view_size) if recipe.data.halves else images

    def by_day_and_night(files: list[Path]) -> tuple[list[Path], list[Path]]:
        nights = [path for path in files if any(word in path.stem for word in recipe.data.nights)]
        if nights == files:
            raise InputError("the recipe's nights match a whole folder; some must be by day")
        return [path for path in files if path not in nights], nights

    aside = set_aside(hdr_files, recipe.data.validation_share)
    scenes, night_scenes = by_day_and_night([path for path in hdr_files if path not in aside])
    photographs, night_photographs = by_day_and_night(ldr_files)
    return TrainingData(
        recipe,
        cut([luminance(load(path)) for path in scenes]),
        cut([photograph_luma(load(path)) for path in photographs]),
        [load(path) for path in aside],
        [luminance(load(path)) for path in night_scenes],
        [photograph_luma(load(path)) for path in night_photographs],
        on_progress,
    )


def read_within(path: Path, short_side: int) -> Floats:
    """Linear RGB, shrunk if its short side is longer than this."""
    rgb = np.asarray(read(path))
    height, width = rgb.shape[:2]
    if (scale := short_side / min(height, width)) >= 1:
        return rgb
    smaller = (round(width * scale), round(height * scale))
    return cv2.resize(rgb, smaller, interpolation=cv2.INTER_AREA)


def set_aside(files: list[Path], share: float) -> list[Path]:
    """The files to validate on, evenly spread. At least one is left to train on."""
    count = min(int(np.ceil(share * len(files))), _MAX_VALIDATION_SCENES, len(files) - 1)
    return [files[int((index + 0.5) * len(files) / count)] for index in range(count)]


def images_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise FileError(folder, "no such folder")
    if not (files := find_images(folder, recursive=True)):
        raise FileError(folder, "holds no images")
    return files


def photograph_luma(linear: Floats) -> Floats:
    return np.rint(255 * linear_to_srgb(np.minimum(luminance(linear), 1))).astype(np.uint8)
