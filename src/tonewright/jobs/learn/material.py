"""Read what a look is learned from: a folder of photographs, and HDR scenes to try it on."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.image.panorama import perspective_view, settle_panorama
from tonewright.image.reframe import each_image
from tonewright.image.rgb import is_hdr, linear_to_srgb
from tonewright.image.scene import Scene
from tonewright.io import SAMPLE
from tonewright.io.read.reader import RAW_SUFFIXES, find_images, read
from tonewright.io.refusals import BASE_LAYER
from tonewright.jobs.learn.fit import Traits, measure, with_area
from tonewright.jobs.learn.output import is_sheet
from tonewright.progress import report

FEWEST_PHOTOGRAPHS = 20
# More would take longer and barely change the look.
MOST_PHOTOGRAPHS = 100
_MOST_SCENES = 32
# Decoding takes nearly all the time, so a folder of large files gives fewer.
PIXEL_BUDGET = 2_000_000_000
VIEW_SIDE = 320
_VIEW_ANGLE = math.radians(90)
_SMALLEST_SIDE = 32
_PHOTOGRAPH_SIDE = 1024
_LIGHT_SUFFIXES = RAW_SUFFIXES | {".exr", ".sxr", ".hdr", ".pic", ".rgbe", ".xyze", ".pfm"}
# CC0 panoramas by Greg Zaal of Poly Haven, cut by scripts/cut_look_scenes.py.
_VIEWS = Path(__file__).parent / "views.exr"

Item = TypeVar("Item")


@dataclass
class Material(Generic[Item]):
    """What a folder gave."""

    items: list[Item] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)
    """One for each file that could not be read."""
    unsuitable: int = 0
    """How many images were of another kind than the one wanted."""
    unopened: int = 0
    """How many files were not needed."""


def read_photographs(folder: Path) -> Material[Traits]:
    """The traits of the folder's finished pictures. Nothing else of them is kept."""
    files = _images_in(folder)
    pictures = [file for file in files if file.suffix.lower() not in _LIGHT_SUFFIXES]
    counts = FEWEST_PHOTOGRAPHS, MOST_PHOTOGRAPHS
    found = _gather(pictures, "Reading photographs", counts, _photograph, BASE_LAYER)
    found.unsuitable += len(files) - len(pictures)
    return found


def read_scenes(folder: Path) -> Material[Scene]:
    """The folder's HDR images, each made small."""
    files = sorted(_images_in(folder), key=lambda file: file.suffix.lower() not in _LIGHT_SUFFIXES)
    return _gather(files, "Reading HDR images", (1, _MOST_SCENES), _scene)


def with_shipped_scenes(scenes: list[Scene]) -> list[Scene]:
    """The package's own come last. They keep a look from correcting what a few scenes show."""
    views = np.asarray(read(_VIEWS)).reshape(-1, VIEW_SIDE, VIEW_SIDE, 3)
    return [*scenes, _small(read(SAMPLE)), *map(Scene, views)]


def view_of(panorama: Array, yaw: float = 0, pitch: float = 0) -> Array:
    """What a camera would see of a panorama, whose own poles and floor are like no photograph."""
    light = _thinned(panorama, 4 * VIEW_SIDE)
    small = cv2.resize(light, (4 * VIEW_SIDE, 2 * VIEW_SIDE), interpolation=cv2.INTER_AREA)
    return perspective_view(small, VIEW_SIDE, math.radians(yaw), math.radians(pitch), _VIEW_ANGLE)


def _images_in(folder: Path) -> list[Path]:
    """In a fixed shuffle, which draws on the whole of a large folder and repeats exactly."""
    files = [file for file in find_images(folder, recursive=True) if not is_sheet(file)]
    random.Random(0).shuffle(files)
    return files


def _gather(
    files: list[Path],
    stage: str,
    counts: tuple[int, int],
    prepare: Callable[[Path, Scene], Item | None],
    layer: str | None = None,
) -> Material[Item]:
    """Read one file at a time, until there are enough. `counts` gives the fewest and the most."""
    fewest, most = counts
    found: Material[Item] = Material(unopened=len(files))
    pixels = 0
    for path in files:
        done = len(found.items)
        if done >= (most if pixels < PIXEL_BUDGET else fewest):
            break
        report(stage, done, min(most, done + found.unopened))
        found.unopened -= 1
        try:
            scene = read(path, layer=layer)
        except FileError as error:
            found.problems.append(error)
            continue
        height, width = scene.rgb.shape[:2]
        pixels += height * width
        if min(height, width) < _SMALLEST_SIDE or (item := prepare(path, scene)) is None:
            found.unsuitable += 1
        else:
            found.items.append(item)
        del scene  # Or two full-size images would be held at once.
    return found


def _photograph(_: Path, scene: Scene) -> Traits | None:
    if is_hdr(light := _thinned(scene.rgb)):
        return None
    if scene.alpha is None:
        return measure(linear_to_srgb(light.clip(0, 1)))
    alpha = _thinned(scene.alpha)[..., None]
    straight = (light / np.maximum(alpha, 1e-4)).clip(0, 1)
    return measure(np.dstack([linear_to_srgb(straight), alpha]))


def _scene(path: Path, scene: Scene) -> Scene | None:
    # A TIFF may hold light in any unit. Any other picture is HDR only if it passes white.
    holds_light = path.suffix.lower() in {*_LIGHT_SUFFIXES, ".tif", ".tiff"}
    if not (holds_light or is_hdr(_thinned(scene.rgb))):
        return None
    return Scene(view_of(scene.rgb)) if settle_panorama(scene).panorama else _small(scene)


def _small(scene: Scene) -> Scene:
    light = Scene(scene.rgb, scene.alpha)
    return each_image(light, lambda image: with_area(_thinned(image, 4 * VIEW_SIDE), VIEW_SIDE))


def _thinned(image: Array, side: int = _PHOTOGRAPH_SIDE) -> Array:
    """Every nth pixel as float32, leaving at least the area of a square of this side."""
    step = max(1, int(math.sqrt(image.shape[0] * image.shape[1]) / side))
    return np.ascontiguousarray(image[::step, ::step], np.float32)
