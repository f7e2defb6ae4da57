"""Made-up snow under real skies, since real snow is rare in the data."""

import numpy as np

from tonewright.arrays import Floats, smoothstep
from tonewright.training.landscapes import clouds, heights
from tonewright.training.views import typical

_REFLECTANCE = (0.7, 0.95)
# The power that is kept of the ground's own texture and shadows.
_TEXTURE = (0.15, 1.0)


def under_snow(panorama: Floats, rng: np.random.Generator) -> Floats:
    """The ground, as bright as snow would be under the light of the upper half."""
    from_zenith = np.pi * heights(panorama)
    facing = np.maximum(np.sin(2 * from_zenith[:, 0]), 0)
    white = float(np.average(panorama.mean(axis=1), weights=facing))
    ground = typical(panorama[len(panorama) * 9 // 16 :])
    snow = rng.uniform(*_REFLECTANCE) * white * (panorama / ground) ** rng.uniform(*_TEXTURE)
    below = from_zenith - np.pi / 2 + 0.02 * clouds(panorama.shape, (16, 48), 0.6, rng)
    cover = smoothstep(below, edge := rng.uniform(0, 0.1), edge + 0.02)
    return (panorama + cover * (snow - panorama)).astype(np.float32)
