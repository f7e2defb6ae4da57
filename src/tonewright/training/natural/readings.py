"""The meter's examples: photographs undone, which know their key, and views of HDR images."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch

from tonewright.arrays import Array
from tonewright.image.panorama import perspective_view
from tonewright.image.rgb import LUMINANCE_WEIGHTS, linear_to_srgb, luminance, srgb_to_linear
from tonewright.image.scene import Scene
from tonewright.tone.aim import quantiles_of, stars_of, thumbnails_of
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import reduce
from tonewright.training.data import OnProgress, is_panorama
from tonewright.training.natural import scenes
from tonewright.training.natural.examples import NaturalData
from tonewright.training.natural.meter import Meter, Readings

# An HDR image gives this many examples for each one of a photograph.
_VIEWS = 3
_PLAIN_SHARE, _WHOLE_PANORAMA_SHARE, _RELIT_SHARE = 0.2, 0.15, 0.2
_GLINT_SHARE, _NOISE_SHARE, _TURNED_SHARE = 0.2, 0.15, 0.3
_BATCH = 32


def take_readings(data: NaturalData, meter: Meter, on_progress: OnProgress) -> Readings:
    """What the meter sees in each example. Every image takes its turn, until there are enough."""
    torch.manual_seed(data.recipe.seed)
    count, examples, parts = data.recipe.meter.examples, _examples(data), []
    for done in range(0, count, _BATCH):
        on_progress("Metering", done, count)
        columns = zip(*islice(examples, min(_BATCH, count - done)), strict=True)
        *inputs, keys, nights = (torch.from_numpy(np.stack(each)).float() for each in columns)
        features = meter.features(*(each.to(data.device) for each in inputs))
        parts.append((features.cpu(), keys, nights))
    return Readings(*map(torch.cat, zip(*parts, strict=True)))


def _examples(data: NaturalData) -> Iterator[tuple[Array, Array, Array, float, bool]]:
    """A thumbnail, its ranks and stars; its key, or NaN; and whether it is a night."""
    recipe, rng = data.recipe, np.random.default_rng(data.recipe.seed)
    size, spec = recipe.data.view_size, recipe.generator.spec
    small = replace(spec, working_size=size, trim=False)
    turns = [*data.photographs, *_VIEWS * [*data.scenes]]
    stars: dict[Path, Array] = {}
    while True:
        for path in (turns[index] for index in rng.permutation(len(turns))):
            if path in data.photographs:
                whole = srgb_to_linear(data.photographs[path] / np.float32(255))
                light, key = _undone(_crop(whole, size, rng), rng)
            else:
                whole = data.scenes[path]
                light, key = _view(whole, size, rng), math.nan
            is_night = any(word in path.stem for word in recipe.data.nights)
            if not (is_night or is_panorama(light)) and rng.random() < _RELIT_SHARE:
                is_night = rng.random() < 0.5
                light, key = _relit(light, is_night, rng), math.nan
            if path not in stars:
                # A view is too small to show them.
                stars[path] = stars_of(reduce(Scene(whole), spec))[0]
            scene = reduce(Scene(_varied(light, rng), panorama=is_panorama(light)), small)
            ranks = Metering(scene.curve, quantiles_of(scene)).ranks[0]
            thumbnail = thumbnails_of(scene)[rng.integers(2)]
            yield thumbnail, ranks, stars[path] * rng.uniform(0.6, 1.2), key, is_night


def _crop(image: Array, size: int, rng: np.random.Generator) -> Array:
    """Most of the image, in any shape, squeezed into a square as a thumbnail is."""
    height, width = (math.ceil(side * rng.uniform(0.6, 1)) for side in image.shape[:2])
    top, left = rng.integers(len(image) - height + 1), rng.integers(image.shape[1] - width + 1)
    part = image[top : top + height, left : left + width]
    return cv2.resize(part, (size, size), interpolation=cv2.INTER_AREA)


def _undone(rgb: Array, rng: np.random.Generator) -> tuple[Array, float]:
    shown = luminance(rgb)
    luma = linear_to_srgb(np.minimum(shown, 1))
    if rng.random() > _PLAIN_SHARE:
        light = scenes.undone(torch.from_numpy(luma)[None, None], (0.6, 1.2))[0, 0].numpy()
        rgb = (rgb + 0.002) * (light / (shown + 0.002))[..., None]
    return rgb, float(luma.mean())


def _view(rgb: Array, size: int, rng: np.random.Generator) -> Array:
    if is_panorama(rgb) and rng.random() < _WHOLE_PANORAMA_SHARE:
        whole = cv2.resize(rgb, (2 * size, size), interpolation=cv2.INTER_AREA)
        view = np.roll(whole, rng.integers(2 * size), 1)
    else:
        if is_panorama(rgb):
            angles = rng.uniform(0, math.tau), rng.normal(0.05, 0.15), rng.uniform(1.2, 2)
            rgb = perspective_view(rgb, 3 * size // 2, *angles)
        view = _crop(rgb, size, rng)
    # A church or a cave has more range than most panoramas, and is no night for that.
    level = luminance(view)[..., None] + np.float32(1e-30)
    level = np.clip(level / np.median(level), 1e-4, 1e6)
    return np.maximum(view, 0) * level ** np.float32(rng.uniform(-0.15, 0.4))


def _relit(rgb: Array, by_night: bool, rng: np.random.Generator) -> Array:
    """The image under a skyline, by daylight or by lamps. Real nights are too few to learn from."""
    size, rgb = len(rgb), rgb / (np.median(rgb) + np.float32(1e-30))

    def clouds(cells: int, channels: int = 1) -> Array:
        noise = rng.standard_normal((cells, cells, channels), np.float32)
        return np.atleast_3d(cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC))

    heights = rng.normal(0, rng.uniform(0, 0.1), (1, rng.integers(3, 30)))
    roofs = cv2.resize(heights, (size, 1), interpolation=int(rng.integers(2)))[..., None]
    below = np.linspace(0, 1, size)[:, None, None] - rng.uniform(0.2, 0.6)
    level = rng.uniform(-3, -0.3) if by_night else rng.uniform(0, 3)
    blue = rng.uniform(-0.3 if by_night else 0, 0.7)
    sky = level + rng.uniform(0, 2) * below + rng.uniform(0, 0.25) * clouds(6)
    sky, below = np.exp(sky + blue * np.array([-1, 0, 1])), below - roofs
    if not by_night:
        return np.where(below > 0, rgb, sky).astype(np.float32)
    pools = rng.uniform(0.4, 1.2) * clouds(5) + 0.25 * clouds(3, 3)
    rgb = np.minimum(rgb, 10) * np.exp(pools - rng.uniform(-0.5, 4) * (below - 0.15).clip(-0.1))
    is_lamp = (below > 0) & (rng.random(below.shape) < np.exp(rng.uniform(-8, -4.5) - 6 * below))
    lamps = is_lamp * rng.lognormal(5, 1, below.shape) * np.exp(0.4 * clouds(16, 3))
    cores, glows = (cv2.GaussianBlur(lamps, (0, 0), each) for each in (rng.uniform(0.7, 1.5), 5))
    return (np.where(below > 0, rgb, sky) + cores + 0.1 * glows).astype(np.float32)


def _varied(rgb: Array, rng: np.random.Generator) -> Array:
    """With changes that must not move the key: of colour, by a glint or noise, or by a turn."""
    level = luminance(rgb)[..., None] + np.float32(1e-30)
    colour = (rgb / level + 1e-4) ** rng.uniform(0.7, 1.05) * rng.lognormal(0, 0.08, 3)
    rgb = (colour / (colour @ LUMINANCE_WEIGHTS)[..., None] * level).astype(np.float32)
    if rng.random() < _GLINT_SHARE:
        side = rng.integers(1, len(rgb) // 10 + 1)
        top, left = rng.integers(len(rgb) - side, size=2)
        rgb[top : top + side, left : left + side] = np.quantile(level, 0.9) * np.exp(
            rng.uniform(1, 7)
        )
    if rng.random() < _NOISE_SHARE:
        deviation = 0.3 * float(np.quantile(level, rng.uniform(0.02, 0.3)))
        rgb += deviation * rng.standard_normal(rgb.shape, np.float32)
    if not is_panorama(rgb) and rng.random() < _TURNED_SHARE:
        rgb = np.rot90(rgb, rng.choice([1, 3]))
    return np.ascontiguousarray(rgb)
