"""NIQE, the natural image quality evaluator (Mittal, Soundararajan and Bovik 2013).

Each 96x96 block of studio-range luma gives 36 statistics of its contrast-normalised pixels. The
score is the distance between their Gaussian and that of pristine photographs.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.strips import in_order, split, widened
from tonewright.io.atomic import atomic_path
from tonewright.metrics.model_files import model_arrays
from tonewright.metrics.pictures import as_picture, blocks_of, rounded_grey, size_text
from tonewright.operators.diffusion.decomposition import WINDOW, local_moments

BLOCK = 96
FEATURES = 36
SHIPPED_MODEL = Path(__file__).parent / "tonewright-niqe-1.npz"

_STUDIO_LUMA = np.array([65.481, 128.553, 24.966]) / 255
# MATLAB's antialiased bicubic kernel for a scale of one half.
_HALVING_TAPS = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
# A model is fitted to the blocks that are at least this sharp, relative to their image's sharpest.
_SHARPNESS_SHARE = 0.75
# The mean's and the covariance's names in BasicSR's file and in the authors' MATLAB file.
_VARIABLES = {"mu_pris_param": "cov_pris_param", "mu_prisparam": "cov_prisparam"}


@dataclass(frozen=True, eq=False)
class NiqeModel:
    """A Gaussian over the block features of pristine photographs."""

    name: str
    mean: Array
    covariance: Array

    @classmethod
    def load(cls, path: str | PathLike[str] = SHIPPED_MODEL) -> "NiqeModel":
        """The shipped model, or one from a .npz or .mat file."""
        path = Path(path)
        with model_arrays(path, "NIQE") as arrays:
            (key,) = _VARIABLES.keys() & arrays.keys()
            mean = np.asarray_chkfinite(arrays[key], float).reshape(FEATURES)
            covariance = np.asarray_chkfinite(arrays[_VARIABLES[key]], float)
            name = path.stem if path == SHIPPED_MODEL else path.name
            return cls(name, mean, covariance.reshape(FEATURES, FEATURES))

    @classmethod
    def fit(cls, photographs: Iterable[ArrayLike], name: str = "fitted") -> "NiqeModel":
        """Fit a model to the sharpest blocks of each photograph."""
        chosen = [np.empty((0, FEATURES))]
        for features, sharpness in map(_block_features, photographs):
            chosen.append(features[sharpness > _SHARPNESS_SHARE * sharpness.max()])
        return cls(name, *_gaussian(np.concatenate(chosen)))

    def save(self, path: str | PathLike[str]) -> None:
        with atomic_path(Path(path)) as partial, partial.open("wb") as file:
            np.savez(file, mu_pris_param=self.mean[None], cov_pris_param=self.covariance)


def niqe(picture: ArrayLike, model: NiqeModel | str | PathLike[str] | None = None) -> float:
    """How far a picture's local statistics lie from a pristine model's; lower is better.

    The picture is uint8, uint16, or float from 0 to 1. The default model is the shipped one.
    """
    if not isinstance(model, NiqeModel):
        model = NiqeModel.load(SHIPPED_MODEL if model is None else model)
    mean, covariance = _gaussian(_block_features(picture)[0])
    offset = model.mean - mean
    precision = np.linalg.pinv((model.covariance + covariance) / 2)
    return math.sqrt(max(offset @ precision @ offset, 0))


def _gaussian(features: Array) -> tuple[Array, Array]:
    """The mean and covariance of the blocks' features."""
    complete = features[np.isfinite(features).all(axis=1)]
    if len(complete) < 2:
        raise InputError(f"NIQE needs texture in at least two {BLOCK}x{BLOCK} blocks")
    return np.nanmean(features, axis=0), np.cov(complete, rowvar=False)


def _block_features(picture: ArrayLike) -> tuple[Array, Array]:
    """Each whole block's 36 features, NaN where it is too flat for one, and its sharpness."""
    luma = 16 + rounded_grey(as_picture(picture), _STUDIO_LUMA)
    rows, columns = (side // BLOCK for side in luma.shape)
    if rows * columns < 2:
        raise InputError(f"NIQE needs room for two {BLOCK}x{BLOCK} blocks, not {size_text(luma)}")
    luma = luma[: rows * BLOCK, : columns * BLOCK]
    fine, sharpness = _scale_features(luma, BLOCK)
    # The taps are multiples of 1/256, so float32 holds their sums exactly.
    halved = cv2.sepFilter2D(
        luma, cv2.CV_32F, _HALVING_TAPS, _HALVING_TAPS, anchor=(3, 3), borderType=cv2.BORDER_REFLECT
    )[::2, ::2]
    return np.hstack([fine, _scale_features(halved, BLOCK // 2)[0]]), sharpness


def _scale_features(luma: Array, block: int) -> tuple[Array, Array]:
    """Each block's 18 features at one scale, and its sharpness, a row of blocks at a time."""

    def measure(rows: slice) -> tuple[Array, Array]:
        around, inner = widened(rows, WINDOW[1], len(luma))
        wide = luma[around].astype(np.float64)
        mean, variance = local_moments(wide)
        centred, deviation = (wide - mean)[inner], np.sqrt(np.abs(variance[inner]))
        # In a flat area this is rounding error, whose sign would otherwise decide the fit.
        centred[np.abs(centred) < 1e-9] = 0
        features = _coefficient_features(blocks_of(centred / (deviation + 1), block))
        return features, deviation.reshape(block, -1, block).mean(axis=(0, 2))

    measured: list[tuple[Array, Array]] = []
    in_order(split(len(luma), block), measure, measured.append)
    features, sharpness = map(np.concatenate, zip(*measured, strict=True))
    return features, sharpness


def _coefficient_features(blocks: Array) -> Array:
    """18 features for each block of mean-subtracted, contrast-normalised coefficients."""
    shape, left, right, _ = _fit_asymmetric_gaussian(blocks)
    features = [shape, (left + right) / 2]
    for shift in _NEIGHBOURS:
        products = blocks * np.roll(blocks, shift, axis=(1, 2))
        shape, left, right, mean = _fit_asymmetric_gaussian(products)
        features += [shape, mean, left, right]
    return np.stack(features, axis=1)


def _fit_asymmetric_gaussian(blocks: Array) -> tuple[Array, Array, Array, Array]:
    """An asymmetric generalised Gaussian's shape, left and right scales and mean, by moments."""
    values = blocks.reshape(len(blocks), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    energies = [np.einsum("bn,bn->b", side, side) for side in sides]
    with np.errstate(invalid="ignore"):
        left, right = (
            np.sqrt(energy / (side != 0).sum(axis=1, dtype=np.int32))
            for energy, side in zip(energies, sides, strict=True)
        )
        skew = left / right
        ratio = (sides[1].sum(axis=1) - sides[0].sum(axis=1)) ** 2 / (
            sum(energies) * values.shape[1]
        )
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, gamma1, gamma2, gamma3 = _shape_table()
    ratios = gamma2**2 / (gamma1 * gamma3)
    # As in the authors' code, a flat block takes the lowest shape and has no scales.
    nearest = np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.nan_to_num(ratio))
    to_scale = np.sqrt(gamma1 / gamma3)[nearest]
    left, right = left * to_scale, right * to_scale
    return shapes[nearest], left, right, (right - left) * (gamma2 / gamma1)[nearest]


@cache
def _shape_table() -> tuple[Array, ...]:
    """The candidate shapes, and the gamma function of 1, 2 and 3 over each."""
    shapes = np.arange(200, 10001) / 1000
    return shapes, *(np.array([math.gamma(k / shape) for shape in shapes]) for k in (1, 2, 3))
