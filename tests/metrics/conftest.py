import numpy as np
import pytest

from tonewright.metrics.guards import octave_noise


@pytest.fixture(scope="session")
def photograph():
    """Makes 8-bit RGB with a photograph's spectrum, brightness and contrast."""

    def make(height=288, width=384, seed=0):
        rng = np.random.default_rng(seed)
        grey = 116 + 35 * octave_noise(height, width, rng)
        return np.rint(grey[..., None] * [1.1, 1.0, 0.85]).clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture
def regressor(tmp_path):
    """Saves an RBF regressor as libsvm's MATLAB interface does."""
    from scipy.io import savemat
    from scipy.sparse import csc_array

    def save(vectors, coefficients, rho=-3.0, gamma=0.5, kernel=2):
        model = {
            "Parameters": np.array([[4], [kernel], [3], [gamma], [0]], float),
            "rho": rho,
            "sv_coef": np.array(coefficients, float)[:, None],
            "SVs": csc_array(np.array(vectors, float)),
        }
        savemat(tmp_path / "model.mat", {"model": model})
        return tmp_path / "model.mat"

    return save
