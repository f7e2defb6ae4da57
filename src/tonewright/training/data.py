"""The folders of HDR images and photographs that a run learns from, and crops of them."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from tonewright.arrays import Array
from tonewright.errors import FileError, InputError
from tonewright.image.rgb import linear_to_srgb, luminance
from tonewright.io.read.reader import find_images, read
from tonewright.metrics.tmqi import block_deviation
from tonewright.training.sections import Limits, ViewsRecipe

# Larger images are shrunk as they load, to this many views across the short side.
_VIEWS_ACROSS = 3.5
_MAX_VALIDATION_SCENES = 16
_CROP_ATTEMPTS = 2000

OnProgress = Callable[[str, int, int], None]
"""Takes the stage's name, the work done and the work in all."""
Keep = Callable[[Array], Array]
"""Turns linear RGB into the form in which it is held."""


class Folders(NamedTuple):
    hdr: Path
    ldr: Path


class Data(Protocol):
    """A method's images, as the trainer sees them."""

    @property
    def validation(self) -> list[Array]:
        """Linear RGB, never trained on."""

    def batch(self, step: int, process: int = 0) -> Any:
        """A function of its arguments and the seed alone, which makes a resumed run exact."""

    def digest(self) -> str:
        """A hash that tells one set of images from another, and is alike on every machine."""

    def summary(self) -> str:
        """How many images there are, for the user."""


def read_folders(
    folders: Folders, settings: ViewsRecipe, keep: tuple[Keep, Keep], on_progress: OnProgress
) -> tuple[dict[Path, Array], dict[Path, Array], list[Array]]:
    """The HDR images and the photographs, each as `keep` says; and the HDR images set aside."""
    hdr_files, ldr_files = map(images_in, folders)
    aside, done = set_aside(hdr_files, settings.validation_share), itertools.count()

    def load(path: Path) -> Array:
        on_progress("Reading", next(done), len(hdr_files) + len(ldr_files))
        return read_within(path, round(_VIEWS_ACROSS * settings.view_size))

    return (
        {path: keep[0](load(path)) for path in hdr_files if path not in aside},
        {path: keep[1](load(path)) for path in ldr_files},
        [load(path) for path in aside],
    )


def digest_of(
    scenes: Sequence[Array], photographs: Sequence[Array], others: Sequence[Array] = ()
) -> str:
    """A hash of the images' sizes and of their means, rounded so that every machine agrees."""
    shapes = [image.shape for image in (*scenes, *others, *photographs)]
    levels = [round(float(np.log(scene.mean() + 1e-30)), 1) for scene in scenes]
    levels += [round(float(photograph.mean())) for photograph in photographs]
    return hashlib.sha256(repr((shapes, levels)).encode()).hexdigest()


def stack_planes(planes: list[Array]) -> Tensor:
    """HxW arrays as one Nx1xHxW tensor."""
    return torch.from_numpy(np.stack(planes).astype(np.float32)).unsqueeze(1)


def read_within(path: Path, short_side: int) -> Array:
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


def photograph_luma(linear: Array) -> Array:
    """Linear RGB as 8-bit luma."""
    return np.rint(255 * linear_to_srgb(np.minimum(luminance(linear), 1))).astype(np.uint8)


def is_panorama(image: Array) -> bool:
    return bool(image.shape[1] == 2 * image.shape[0])


def random_crop(image: Array, size: int, rng: np.random.Generator, least: float = 0.4) -> Array:
    """A square of at least this share of the short side, scaled to `size`."""
    short = min(image.shape[:2])
    side = int(rng.integers(min(max(size, least * short), short), short + 1))
    top, left = (rng.integers(extent - side + 1) for extent in image.shape[:2])
    square = image[top : top + side, left : left + side]
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)


def crop_within(draw: Callable[[], Array], contrast: Limits, mean: Limits = (0, 255)) -> Array:
    """Draw 8-bit crops until one has its mean 11x11 deviation and its mean within these limits."""
    (softest, hardest), (darkest, brightest) = contrast, mean
    for _ in range(_CROP_ATTEMPTS):
        crop = draw()
        if darkest <= crop.mean() <= brightest and softest <= block_deviation(crop) <= hardest:
            return crop
    settings = "photo_contrast" if mean == (0, 255) else "photo_mean and photo_contrast"
    raise InputError(f"no photograph fits the recipe's {settings}; widen the range")
