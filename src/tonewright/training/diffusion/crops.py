"""A folder of photographs, and the crops and conditions that diffusion trains on."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from tonewright.arrays import Array
from tonewright.operators.diffusion.decomposition import Conditions, blur, decompose
from tonewright.training.data import (
    OnProgress,
    crop_within,
    images_in,
    photograph_luma,
    read_within,
    set_aside,
    stack_planes,
)
from tonewright.training.recipe import DiffusionRecipe

# Larger photographs are shrunk as they load, to this many working sizes across the short side.
_WORKING_SIZES_ACROSS = 1.5
_HDR_VALIDATION_SHARE = 0.1
# Texture is what varies within this many working pixels, by about this much luma or less.
_TEXTURE_SIGMA, _TEXTURE_HEIGHT = 12.0, 0.25
# In working pixels: the sigmas of the texture that is evened, and of an area that shares a gain.
_FINE_SIGMA, _AREA_SIGMA = 4.0, 36.0
_EVENING_GAINS = (0.4, 4.0)


class Crops(NamedTuple):
    photographs: Tensor
    structure: Tensor
    luma: Tensor
    seed: int
    """For the step's noise and timesteps."""


@dataclass(frozen=True)
class CropData:
    """The `Data` of a diffusion run."""

    recipe: DiffusionRecipe
    photographs: list[Array]
    """8-bit luma."""
    validation: list[Array]

    def batch(self, step: int, process: int = 0) -> Crops:
        rng = np.random.default_rng([self.recipe.seed, step, process])
        # The conditions at a crop's edge depend on what lies beyond it.
        margin = math.ceil(2 * self.recipe.model.blur)
        side = self.recipe.data.crop_size + 2 * margin
        draw = partial(crop_within, partial(self._crop, side, rng), self.recipe.data.photo_contrast)
        wide = [draw() / np.float32(255) for _ in range(self.recipe.schedule.batch_size)]
        seed = int(rng.integers(2**63))
        planes = zip(*(self._example(each, rng) for each in wide), strict=True)
        photographs, structure, luma = (
            stack_planes([plane[margin:-margin, margin:-margin] for plane in each])
            for each in planes
        )
        return Crops(photographs, structure, luma, seed)

    def digest(self) -> str:
        facts = [(each.shape, round(float(each.mean()))) for each in self.photographs]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def summary(self) -> str:
        return f"{len(self.photographs)} photographs, {len(self.validation)} images to validate on"

    def _example(self, photograph: Array, rng: np.random.Generator) -> tuple[Array, ...]:
        levels = self.recipe.data.even_contrast
        target = _with_even_contrast(photograph, levels / 255) if levels else photograph
        return target, *self._conditions(photograph, rng)

    def _conditions(self, photograph: Array, rng: np.random.Generator) -> Conditions:
        """The photograph's conditions, with texture flattened at random as a log curve would.

        Exact conditions can be inverted, and a model that learns that only returns the curve.
        """
        flattening, gain = (
            math.exp(rng.uniform(*np.log(limits)))
            for limits in (self.recipe.data.flattening, self.recipe.data.structure_gain)
        )
        base = _without_texture(photograph)
        luma = blur(base + (photograph - base) / flattening, self.recipe.model.blur)
        return Conditions(decompose(gain * photograph).structure, luma)

    def _crop(self, side: int, rng: np.random.Generator) -> Array:
        photograph = self.photographs[rng.integers(len(self.photographs))]
        cut = min(math.ceil(side / rng.uniform(*self.recipe.data.zoom)), *photograph.shape)
        top, left = (rng.integers(extent - cut + 1) for extent in photograph.shape)
        square = photograph[top : top + cut, left : left + cut]
        crop = cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA)
        return crop[:, ::-1] if rng.random() < 0.5 else crop


def _with_even_contrast(photograph: Array, deviation: float) -> Array:
    """Bring each area's fine texture toward this deviation, so that the model learns to."""
    fine = photograph - blur(photograph, _FINE_SIGMA)
    strength = np.sqrt(blur(fine * fine, _FINE_SIGMA / 2))
    small = cv2.resize(strength, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    gain = (deviation / (blur(small, _AREA_SIGMA / 4) + 1e-6)).clip(*_EVENING_GAINS)
    return (photograph + (cv2.resize(gain, fine.shape[::-1]) - 1) * fine).clip(0, 1)


def _without_texture(photograph: Array) -> Array:
    """A bilateral filter, at a small size since only its blur is used."""
    small = cv2.resize(photograph, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    small = cv2.bilateralFilter(small, -1, _TEXTURE_HEIGHT, _TEXTURE_SIGMA / 4)
    return cv2.resize(small, photograph.shape[::-1])


def load_crop_data(
    recipe: DiffusionRecipe, hdr_folder: Path | None, ldr_folder: Path, on_progress: OnProgress
) -> CropData:
    """Read the photographs. HDR images, if there are any, only join the validation."""
    files = images_in(ldr_folder)
    aside = set_aside(files, recipe.data.validation_share)
    scenes = [] if hdr_folder is None else images_in(hdr_folder)
    scenes = set_aside(scenes, _HDR_VALIDATION_SHARE) or scenes
    short_side = round(_WORKING_SIZES_ACROSS * recipe.model.working_size)
    photographs = []
    for index, path in enumerate(files):
        on_progress("Reading", index, len(files))
        if path not in aside:
            photographs.append(photograph_luma(read_within(path, short_side)))
    return CropData(recipe, photographs, [read_within(path, short_side) for path in aside + scenes])
