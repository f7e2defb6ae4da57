import numpy as np
import pytest

from tonewright.training.snow import under_snow


@pytest.mark.parametrize("seed", range(4))
def test_snow_under_an_even_sky_is_nearly_as_bright_and_leaves_the_sky_alone(seed):
    panorama = np.full((64, 128), 5, np.float32)
    panorama[32:] = 0.3
    snowy = under_snow(panorama, np.random.default_rng(seed))
    assert np.array_equal(snowy[:28], panorama[:28])
    assert 0.7 * 5 <= snowy[40:].min() <= snowy[40:].max() <= 0.95 * 5
