import numpy as np
import pytest

from tonewright.metrics.guards import octave_noise
from tonewright.training import skies

TEXTURED = np.exp(octave_noise(128, 128, np.random.default_rng(0))).astype(np.float32)


@pytest.mark.parametrize(
    "make", ["lit", "floodlit", "vaulted", "town", "starry", "by_day", "at_sunset", "with_glints"]
)
@pytest.mark.parametrize("view", [TEXTURED, np.zeros((64, 64), np.float32)])
def test_a_made_up_scene_is_finite_light(make, view):
    for seed in range(8):
        scene = getattr(skies, make)(view, np.random.default_rng(seed))
        assert (scene.shape, scene.dtype) == (view.shape, np.float32)
        assert np.isfinite(scene).all()
        assert scene.min() >= 0
