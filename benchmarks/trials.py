"""Made-up scenes that upset a tone mapper's exposure or colour, and how far they do, in levels."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import srgb_to_linear
from tonewright.image.scene import Scene, StatedExposure
from tonewright.metrics.guards import luma

SceneMapper = Callable[[Scene], Array]

_HEIGHT, _WIDTH = 360, 480
TUBE_COLOURS = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 0.4, 0), (0, 1, 1), (1, 1, 1)]
SWATCHES = [
    *(each for each in itertools.product((0, 255), repeat=3) if 0 < sum(each) < 765),
    *((228, 0, 43), (255, 103, 31), (255, 205, 0), (0, 132, 61), (0, 61, 165), (102, 45, 145)),
]


class RangeUse(NamedTuple):
    """How a picture uses its range."""

    clipped_percent: float
    crushed_percent: float
    first_percentile: float
    last_percentile: float


class Glint(NamedTuple):
    step: float
    """The wall's largest change between two sizes."""
    change: float


def lab(picture: Array) -> Array:
    return cv2.cvtColor(picture[..., :3].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def delta_e(first: Array, second: Array) -> Array:
    return np.linalg.norm(lab(first) - lab(second), axis=2)


def measure_glint(
    mapper: SceneMapper, exposure: StatedExposure | None = None, step: int = 2
) -> Glint:
    """A square 300 times brighter than a plain wall grows to 1 % of the frame."""
    walls = []
    for side in range(0, round(0.1 * (_HEIGHT * _WIDTH) ** 0.5) + 1, step):
        light = np.full((_HEIGHT, _WIDTH, 3), 0.7, np.float32)
        light[220:320, 60:200] = 0.04
        light[61 : 61 + side, 333 : 333 + side] *= 300
        walls.append(luma(mapper(Scene(light, exposure=exposure)))[30:150, 30:220].mean())
    return Glint(float(np.abs(np.diff(walls)).max()), float(np.ptp(walls)))


def measure_bars(mapper: SceneMapper, rgb: Array, level: float | None = None) -> float:
    """The mean change of a picture between bars of this light; by default 1e-6 of its median."""
    level, bar = level or 1e-6 * float(np.median(rgb)), len(rgb) // 6
    boxed = np.pad(rgb, [(bar, bar), (0, 0), (0, 0)], constant_values=level)
    return float(np.abs(luma(mapper(Scene(boxed)))[bar:-bar] - luma(mapper(Scene(rgb)))).mean())


def measure_lamp(
    mapper: SceneMapper,
    colour: tuple[float, float, float],
    ratio: float = 20,
    glow: float = 1,
    exposure: StatedExposure | None = None,
) -> float:
    """A tube's luma over that of the brightest part of its glow, which is `ratio` times dimmer."""
    rows, columns = np.mgrid[:_HEIGHT, :_WIDTH]
    distance = np.hypot(np.maximum(np.abs(rows - 180) - 100, 0), columns - 240)
    light = glow * np.where(distance < 5, ratio, np.exp((5 - distance) / 40))
    wall = 0.01 * (1 + 0.5 * np.sin(rows / 9) * np.sin(columns / 13))
    rgb = light[..., None] * np.array(colour) + wall[..., None]
    shown = luma(mapper(Scene(rgb.astype(np.float32), exposure=exposure)))
    rings = (shown[(distance >= near) & (distance < near + 4)].mean() for near in range(7, 60, 4))
    return float(shown[distance < 3].mean() - max(rings))


def measure_more_light(mapper: SceneMapper, rgb: Array) -> float:
    """How far a render darkens as its light goes from 1 to 16 times, in half stops.

    It is the 99th percentile, over the picture, of a 5x5 mean's deepest fall from its brightest.
    """
    exposure, gains = StatedExposure("render", insisted=True), np.geomspace(1, 16, 9, dtype="f")
    means = [cv2.blur(luma(mapper(Scene(rgb * each, exposure=exposure))), (5, 5)) for each in gains]
    return float(np.percentile((np.maximum.accumulate(means) - means).max(axis=0), 99))


def measure_swatches(mapper: SceneMapper) -> Array:
    """Each of `SWATCHES`' delta E, on a backdrop of 1 in a render."""
    light = np.ones((_HEIGHT, _WIDTH, 3), np.float32)
    centres = [(60 + 120 * row, 60 + 120 * column) for row in range(3) for column in range(4)]
    for (y, x), swatch in zip(centres, SWATCHES, strict=True):
        light[y - 35 : y + 35, x - 35 : x + 35] = srgb_to_linear(np.array(swatch) / 255)
    picture = mapper(Scene(light, exposure=StatedExposure("render")))
    return delta_e(np.array([[picture[centre] for centre in centres]]), np.array([SWATCHES]))[0]


def measure_range(picture: Array) -> RangeUse:
    levels = np.round(luma(picture), 6)
    first, last = np.percentile(levels, [1, 99])
    return RangeUse(
        100 * float(np.mean(levels >= 250)), 100 * float(np.mean(levels <= 3)), first, last
    )
