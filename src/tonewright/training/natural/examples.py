"""The images of a `natural` run, and the generator's batches, which are drawn on its device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.rgb import linear_to_srgb, luminance
from tonewright.metrics.tmqi import block_deviation
from tonewright.tone.curve import (
    LAMBDAS,
    LEAST_ROBUST_LAMBDA,
    PHOTOGRAPH_HISTOGRAM,
    SEARCH_TEMPERATURE,
    SHOULDER,
    bin_edges,
)
from tonewright.training.data import (
    Folders,
    OnProgress,
    digest_of,
    is_panorama,
    random_crop,
    read_folders,
    stack_planes,
)
from tonewright.training.natural import scenes
from tonewright.training.natural.losses import aim_of, in_order, mean_between, quantiles
from tonewright.training.natural.recipe import NaturalRecipe
from tonewright.training.natural.scenes import chance, pick, uniform

_PHOTOGRAPH_CROPS, _CROPS_OF_A_SCENE = 15, 24
# The share of views that come from HDR images other than panoramas.
_FLAT_SHARE = 0.15
# In levels: the mean luma of the crops that count as real, and under which less contrast will do.
_PHOTO_MEAN, _DARK_PHOTO = (35, 200), 110
# The key that a photograph seen through a window is chosen to be near.
_OUTSIDE_KEY = 0.62


class Batch(NamedTuple):
    """As many scenes as `photographs`, subjects on a backdrop, glows, and photographs undone."""

    light: Tensor
    noiseless: Tensor
    bare: Tensor
    """The first scenes without the windows, skies and lamps that were put into them."""
    weights: Tensor
    """How much each pixel counts in its image's statistics."""
    ranks: Tensor
    aim: Tensor
    photographs: Tensor
    """The discriminators' real examples."""
    subjects: Tensor
    """1 on the subjects, and 0 on their backdrops."""
    wanted: Tensor
    """The photographs that the undone ones came from."""


@dataclass(frozen=True)
class NaturalData:
    recipe: NaturalRecipe
    scenes: dict[Path, Array]
    """Linear RGB."""
    photographs: dict[Path, Array]
    """8-bit sRGB."""
    validation: list[Array]
    device: torch.device

    def batch(self, step: int, process: int = 0) -> int:
        """The seed from which the step draws its examples, which makes a resumed run exact."""
        return int(np.random.default_rng([self.recipe.seed, step, process]).integers(2**63))

    def digest(self) -> str:
        return digest_of([*self.scenes.values()], [*self.photographs.values()])

    def summary(self) -> str:
        aside, photographs = len(self.validation), len(self.photographs)
        return f"{len(self.scenes)} scenes, {aside} set aside, {photographs} photographs"

    @torch.no_grad()
    def draw(self) -> Batch:
        """A batch from PyTorch's own random numbers."""
        count = self.recipe.schedule.batch_size
        isolated = max(count // 4, 1)
        real = pick(self._real_crops, count + 2 * isolated) / 255
        linear, bare, weights = self._scenes(count + isolated)
        subjects = scenes.subjects(linear[count:])
        linear[count:] = scenes.on_backdrop(linear[count:], subjects)
        weights[count:] *= subjects
        undone, wanted = self._pairs(max(count // 2, 1))
        added = torch.cat([scenes.glows(subjects), undone])
        linear, weights = torch.cat([linear, added]), torch.cat([weights, torch.ones_like(added)])
        factor = self.recipe.generator.lambda_factor
        noisy, bare = scenes.with_noise(linear), torch.cat([bare, added])
        noisy[count + isolated :][:isolated] = added[:isolated]
        light, noiseless, bare = compressed(weights, factor, noisy, linear, bare)
        # Each scene takes a photograph's aim, so that no discriminator pulls on the aim.
        # Wider scenes tend to get those with more contrast.
        aim = aim_of(torch.cat([real, wanted]))
        width = aim_of(noiseless[:count])[:, 1].clamp(max=0.9)
        order = (width + 0.2 * torch.randn_like(width)).argsort().argsort()
        aim[:count] = aim[aim[:count, 1].argsort()[order]]
        ranks = quantiles(light, weights)
        return Batch(
            light, noiseless, bare[:count], weights, ranks, aim, real[:count], subjects, wanted
        )

    def _scenes(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Linear light; the bare view; and weights that leave out some lamps, as glints."""
        panoramas, crops = self._hdr_banks
        if panoramas is not None:
            view = scenes.perspective_views(pick(panoramas, count), self.recipe.data.view_size)
            if crops is not None:
                view = torch.where(chance(view, _FLAT_SHARE), pick(crops, count), view)
        else:
            assert crops is not None
            view = pick(crops, count)
        power = uniform(view, math.log(0.6), math.log(1.4)).exp()
        view = ((view - view.mean((2, 3), keepdim=True)) * power).exp()
        view = torch.where(chance(view, 0.08), scenes.glows(view), view)
        light = scenes.glazed(view, view.roll(1, 0), scenes.windows(view, 0.2))
        light, even = scenes.with_even_areas(light, 0.3)
        lit = scenes.with_lamps(light, 0.1 + 0.5 * even.amax((2, 3), keepdim=True))
        is_glint = lit > 4 * light.amax((2, 3), keepdim=True)
        return lit, view, 1 - (is_glint & chance(lit, 0.5)).float()

    def _pairs(self, count: int) -> tuple[Tensor, Tensor]:
        """Light, and the photograph to make of it. Some have a brighter one in a window."""
        photograph, *others = (pick(self._real_crops, 5 * count) / 255).chunk(5)
        choices = torch.stack(others, 1)
        nearest = (choices.mean((2, 3, 4)) - _OUTSIDE_KEY).abs().argmin(1)
        outside = choices[torch.arange(count, device=self.device), nearest]
        window = scenes.windows(photograph, self.recipe.data.window_share)
        light = scenes.glazed(scenes.undone(photograph), scenes.undone(outside), window)
        return light, torch.lerp(photograph, 0.06 + 0.94 * outside, window)

    @cached_property
    def _hdr_banks(self) -> tuple[Tensor | None, Tensor | None]:
        """The log luminance of the panoramas, and of crops of the other HDR images."""
        size, panoramas = self.recipe.data.view_size, []
        crops: list[Array] = []
        for rgb in self.scenes.values():
            light = luminance(rgb) + np.float32(1e-30)
            light = np.minimum(light / np.median(light), 1e9)
            if is_panorama(light):
                panoramas.append(
                    cv2.resize(light, (4 * size, 2 * size), interpolation=cv2.INTER_AREA)
                )
            else:
                crops += self._crops(light, _CROPS_OF_A_SCENE)
        first, second = (
            (stack_planes(each).to(self.device) + 1e-4).log() if each else None
            for each in (panoramas, crops)
        )
        return first, second

    @cached_property
    def _real_crops(self) -> Tensor:
        """The real examples set the look, so dull and badly exposed crops are left out."""
        least = self.recipe.data.photo_contrast
        crops = [
            crop
            for picture in self.photographs.values()
            for crop in self._crops(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), _PHOTOGRAPH_CROPS)
            if _PHOTO_MEAN[0] < crop.mean() < _PHOTO_MEAN[1]
            and block_deviation(crop) >= least * min(crop.mean() / _DARK_PHOTO, 1)
        ]
        if not crops:
            raise InputError("no photograph is well exposed with the recipe's photo_contrast")
        return torch.from_numpy(np.stack(crops)[:, None]).to(self.device)

    def _crops(self, image: Array, count: int) -> Iterator[Array]:
        rng = np.random.default_rng([self.recipe.seed, *image.shape])
        return (random_crop(image, self.recipe.data.view_size, rng, 0.5) for _ in range(count))


def compressed(weights: Tensor, lambda_factor: float, *lights: Tensor) -> list[Tensor]:
    """Eqs. 1 and 6 for a batch, in natural-log units, by the curve that fits the first light."""
    ordered, ranks = in_order(lights[0] + 1e-9, weights)
    white = mean_between(ordered.log(), ranks, 0.99, 1).exp()
    edges = torch.from_numpy(bin_edges()).to(white)
    places = torch.searchsorted(
        ordered / white, edges.flatten().expand(len(white), -1).contiguous()
    )
    below = F.pad(ranks, (1, 0)).gather(1, places).view(-1, *edges.shape)
    histograms = F.pad(F.pad(below, (1, 0)), (0, 1), value=1.0).diff(dim=2)
    target = white.new_tensor(PHOTOGRAPH_HISTOGRAM / PHOTOGRAPH_HISTOGRAM.size)
    fits = ((histograms + 1e-3).log() @ target / SEARCH_TEMPERATURE).softmax(1)
    lam = (fits @ white.new_tensor(np.log(LAMBDAS))).exp().view(-1, 1, 1, 1)
    # The generator must not count on one lambda.
    toe = uniform(lam, -0.7, 0.7).exp() / (LEAST_ROBUST_LAMBDA + lambda_factor * lam)
    relative = (each / white[..., None, None] for each in lights)
    return [(each / (1 + each / SHOULDER) + toe).log() for each in relative]


def load_natural_data(
    recipe: NaturalRecipe, folders: Folders, device: torch.device, on_progress: OnProgress
) -> NaturalData:
    def encoded(linear: Array) -> Array:
        return np.rint(255 * linear_to_srgb(linear.clip(0, 1))).astype(np.uint8)

    images = read_folders(folders, recipe.data, (np.asarray, encoded), on_progress)
    data = NaturalData(recipe, *images, device)
    # Images that cannot give a batch are refused before they tie a folder to this run.
    data.draw()
    return data
