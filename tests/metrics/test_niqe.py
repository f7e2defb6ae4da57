import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from tonewright import FileError, InputError, write
from tonewright.metrics import NiqeModel, niqe
from tonewright.metrics.niqe import _fit_asymmetric_gaussian
from tonewright.metrics.pictures import read_picture


def test_matches_matlab_with_the_published_model(data):
    baboon = read_picture(data / "metrics/niqe_baboon.png")
    assert niqe(baboon, data / "metrics/niqe_pristine.npz") == pytest.approx(5.7296, abs=1e-4)


def test_the_shipped_model_prefers_unseen_photographs_to_damaged_copies(data):
    rng = np.random.default_rng(0)
    for path in sorted((data / "ldr/reference").iterdir())[::10]:
        photograph = read_picture(path) / 65535
        blurred = cv2.GaussianBlur(photograph, (0, 0), 2)
        noisy = (photograph + rng.normal(0, 0.08, photograph.shape)).clip(0, 1)
        assert niqe(photograph) < min(niqe(blurred), niqe(noisy)), path.name


def test_the_shipped_model_prefers_a_sharp_render(room):
    picture = (room / (room + 4 * np.median(room))) ** 0.45
    assert niqe(picture) < niqe(cv2.GaussianBlur(picture, (0, 0), 2))


@given(st.floats(0.6, 3), st.floats(0.5, 2), st.floats(0.5, 2))
def test_the_fit_recovers_a_known_distribution(shape, left, right):
    rng = np.random.default_rng(0)
    magnitude = rng.gamma(1 / shape, size=100_000) ** (1 / shape)
    values = magnitude * np.where(rng.random(100_000) < left / (left + right), -left, right)
    *fitted, mean = np.concatenate(_fit_asymmetric_gaussian(values[None]))
    assert fitted == pytest.approx([shape, left, right], rel=0.08)
    assert mean == pytest.approx(values.mean(), abs=0.1)


def test_the_script_fits_a_model_that_prefers_its_own_kind(tmp_path, photograph):
    for seed in range(6):
        write(tmp_path / f"{seed}.png", photograph(seed=seed))
    script = Path(__file__).parents[2] / "scripts/fit_niqe_model.py"
    subprocess.run([sys.executable, script, tmp_path, tmp_path / "own.npz"], check=True)
    model, unseen = NiqeModel.load(tmp_path / "own.npz"), photograph(seed=9)
    assert model.name == "own.npz"
    assert 3 * niqe(unseen, model) < niqe(cv2.GaussianBlur(unseen, (0, 0), 1), model)


def test_the_authors_matlab_layout_loads(tmp_path, photograph):
    shipped = NiqeModel.load()
    arrays = {"mu_prisparam": shipped.mean[None], "cov_prisparam": shipped.covariance}
    savemat(tmp_path / "modelparameters.mat", arrays)
    assert niqe(photograph(), tmp_path / "modelparameters.mat") == pytest.approx(niqe(photograph()))


def test_every_pixel_type_and_layout_gives_the_same_score(photograph):
    grey = photograph()[..., 1]
    for same in (grey.astype(np.uint16) * 257, grey / 255, np.dstack([grey] * 3)):
        assert niqe(same) == niqe(grey)


def test_rounding_error_in_flat_areas_does_not_move_the_score(photograph):
    picture = photograph()[..., 1].clip(0, 150)
    picture[:140, :240] = 150
    # 85 levels are exactly 73 in studio range, so this changes nothing but the brightness.
    assert niqe(picture + 85) == pytest.approx(niqe(picture), abs=1e-6)


def test_small_and_flat_pictures_are_refused(photograph):
    with pytest.raises(InputError, match="room for two 96x96 blocks, not 191x191"):
        niqe(photograph(191, 191))
    with pytest.raises(InputError, match="texture"):
        niqe(np.full((300, 300), 77, np.uint8))


@pytest.mark.parametrize(
    "arrays",
    [
        {"other": np.ones(3)},
        {"mu_pris_param": np.ones(35), "cov_pris_param": np.eye(35)},
        {"mu_pris_param": np.full(36, np.nan), "cov_pris_param": np.eye(36)},
        {"mu_pris_param": np.ones(36, object), "cov_pris_param": np.eye(36)},
    ],
    ids=["other arrays", "wrong size", "NaN", "pickled"],
)
def test_a_file_that_is_no_model_is_named(tmp_path, arrays):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(FileError, match=r"bad\.npz: not a NIQE model"):
        NiqeModel.load(tmp_path / "bad.npz")
