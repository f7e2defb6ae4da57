import numpy as np
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from tonewright.jobs.learn.fit import least_squares


@given(st.integers(0, 999))
def test_it_finds_scipys_minimum_inside_and_on_the_bounds(seed):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(20, 6))
    wanted = mixing @ np.exp(random.uniform(-1.5, 1.5, 6)) + random.normal(0, 0.1, 20)

    def residuals(point):
        return mixing @ np.exp(point) - wanted

    expected = scipy.optimize.least_squares(residuals, np.zeros(6), bounds=(-1, 0.7), ftol=1e-12)
    np.testing.assert_allclose(
        least_squares(residuals, np.zeros(6), -1, 0.7), expected.x, atol=1e-3
    )
