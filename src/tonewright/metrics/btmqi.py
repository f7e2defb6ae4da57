"""BTMQI, the blind tone-mapped quality index (Gu et al. 2016)."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.metrics.model_files import model_arrays
from tonewright.metrics.pictures import (
    as_picture,
    blocks_of,
    grey_levels,
    round_half_up,
    rounded_grey,
)
from tonewright.metrics.tmqi import naturalness

FEATURES = 11

# MATLAB's rgb2gray.
_GREY_WEIGHTS = (0.298936021293775, 0.587043074451121, 0.114020904255103)
_GAINS = (1, 1 / 3.5, 1 / 5, 1 / 6.5, 1 / 8, 3.5, 5, 6.5, 8)
_BLOCK = 72
_EDGE_THRESHOLD = 0.05
# libsvm's numbers for its two kinds of regression, and for the RBF kernel.
_REGRESSIONS, _RBF = (3, 4), 2


@dataclass(frozen=True, eq=False)
class BtmqiModel:
    """A support-vector regressor with an RBF kernel."""

    support_vectors: Array
    coefficients: Array
    gamma: float
    rho: float

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "BtmqiModel":
        """Open a .mat file that holds a libsvm structure called `model`, as the authors' does."""
        with model_arrays(Path(path), "BTMQI") as arrays:
            model = arrays["model"]
            kind, kernel, _, gamma, _ = np.asarray_chkfinite(model["Parameters"])
            if kind not in _REGRESSIONS or kernel != _RBF or gamma <= 0:
                raise FileError(path, "not a BTMQI model: it is no RBF regressor")
            coefficients = np.asarray_chkfinite(model["sv_coef"], float).ravel()
            vectors = np.asarray_chkfinite(model["SVs"].toarray(), float)
            rho = np.asarray_chkfinite(model["rho"], float).item()
            return cls(vectors.reshape(len(coefficients), FEATURES), coefficients, gamma, rho)

    def __call__(self, features: Array) -> float:
        distances = ((self.support_vectors - features) ** 2).sum(axis=1)
        return float(self.coefficients @ np.exp(-self.gamma * distances) - self.rho)


def btmqi(picture: ArrayLike, model: BtmqiModel | str | PathLike[str]) -> float:
    """Score a picture (uint8, uint16, or float from 0 to 1) without its source; lower is better."""
    regressor = model if isinstance(model, BtmqiModel) else BtmqiModel.load(model)
    return regressor(btmqi_features(picture))


def btmqi_features(picture: ArrayLike) -> Array:
    """The entropy at nine gains, TMQI's naturalness, and the share of edge pixels."""
    pixels = as_picture(picture)
    grey = rounded_grey(pixels, _GREY_WEIGHTS)
    natural = naturalness(grey_levels(pixels, LUMINANCE_WEIGHTS))
    return np.array([*_entropies(grey), natural, _edge_share(grey)])


def _entropies(grey: Array) -> list[float]:
    """For each gain, the entropy of the whole picture mixed with that of its blocks."""
    blocks = blocks_of(grey, _BLOCK)
    local = np.array([np.bincount(each.ravel(), minlength=256) for each in blocks])
    whole = local.sum(axis=0)
    whole[0] -= blocks.size - grey.size
    features = []
    for gain in _GAINS:
        # A gain only merges neighbouring levels, so it is applied to the histograms.
        levels = np.minimum(round_half_up(np.arange(256) * gain), 255)
        starts = np.unique(levels, return_index=True)[1]
        overall, by_block = (_entropy(np.add.reduceat(h, starts, axis=-1)) for h in (whole, local))
        features.append(float(0.59 * overall + 0.41 * by_block.mean() ** 1.5))
    return features


def _entropy(counts: Array) -> Array:
    total = counts.sum(axis=-1, keepdims=True)
    return (counts / total * np.log2(total / np.maximum(counts, 1))).sum(axis=-1)


def _edge_share(grey: Array) -> float:
    """Sobel edges, thinned to the maxima along the stronger of the two gradients."""
    # float32 holds these sums exactly, so no tie depends on rounding.
    across, down = (
        cv2.Sobel(grey, cv2.CV_32F, dx, dy, borderType=cv2.BORDER_REPLICATE) ** 2
        for dx, dy in ((1, 0), (0, 1))
    )
    energy = across + down
    around = np.pad(energy, 1)
    peak_across = (across >= down) & (around[1:-1, :-2] <= energy) & (energy > around[1:-1, 2:])
    peak_down = (down >= across) & (around[:-2, 1:-1] <= energy) & (energy > around[2:, 1:-1])
    strong = energy > (_EDGE_THRESHOLD * 8 * 255) ** 2
    return float(np.mean(strong & (peak_across | peak_down)))
