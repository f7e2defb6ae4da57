"""A view as the land under a made-up skyline and sky."""

from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.training.views import typical


class Landscape(NamedTuple):
    land: Floats
    sky: Floats
    """Both at a level of about 1, over the whole view."""
    is_sky: Floats
    horizon: float
    """As a share of the way down."""


def heights(view: Floats, top: float = 0) -> Floats:
    """A column that rises by 1 from the first row to the last."""
    return np.linspace(top, top + 1, len(view), dtype=np.float32)[:, None]


def landscape(
    view: Floats, rng: np.random.Generator, highest_horizon: float = 0.15, walled_share: float = 0.2
) -> Landscape:
    """A skyline of roofs, or of hills and trees. In a walled one they rise to the sides."""
    shape = view.shape
    height = heights(view)
    horizon = rng.uniform(highest_horizon, 0.8)
    roofs = rng.normal(0, rng.uniform(0, 0.5) ** 2, (1, rng.integers(3, 24))).astype(np.float32)
    if rng.random() < walled_share:
        across = np.linspace(-1, 1, roofs.size, dtype=np.float32) + rng.uniform(-0.6, 0.6)
        roofs -= horizon * rng.uniform(0.3, 1.3) * np.abs(across) ** rng.uniform(1, 3)
    manner = cv2.INTER_NEAREST if rng.random() < 0.5 else cv2.INTER_CUBIC
    skyline = horizon + cv2.resize(roofs, (shape[1], 1), interpolation=manner)
    if rng.random() < 0.5:
        skyline = skyline + rng.uniform(0, 0.04) * clouds(shape, (12, 40, 120), 1.0, rng)
    is_sky = ((skyline - height) * shape[0] * rng.uniform(0.4, 1) + 0.5).clip(0, 1)
    cover = rng.uniform(0, 0.3) * clouds(shape, (4, 10, 28, 70), rng.uniform(0.1, 0.6), rng)
    sky = np.exp(rng.uniform(-0.5, 3.5) * (height - horizon / 2) + cover)
    return Landscape(view / typical(view), sky, is_sky.astype(np.float32), horizon)


def clouds(
    shape: tuple[int, ...], sides: tuple[int, ...], fade: float, rng: np.random.Generator
) -> Floats:
    """Noise at each of these resolutions, each weaker than the last by `fade`."""
    octaves = (
        fade**index * rng.standard_normal((side, side), np.float32)
        for index, side in enumerate(sides)
    )
    return np.sum(
        [cv2.resize(each, shape[::-1], interpolation=cv2.INTER_CUBIC) for each in octaves], 0
    )
