"""pixFID (Vinker et al. 2021): the Fréchet distance with 64 samples from each picture."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.metrics.pictures import as_picture, full_scale, size_text

RESAMPLES = 100

_BORDER = 10
_SIDE = 299
_Z_95 = 1.959964


class PixFid(NamedTuple):
    """The distance, and its 95 % interval. One picture has no interval."""

    pixfid: float
    low: float | None
    high: float | None


class Inception:
    """Describes a picture as 64 cells of 768 features. Needs the `fid` extra."""

    def __init__(self, weights: str | PathLike[str] | None = None) -> None:
        """Without `weights`, a safetensors file, the published ones are downloaded once."""
        with needs_extra("fid"):
            from tonewright.metrics.inception import load_network
        self._network = load_network(None if weights is None else Path(weights), _SIDE)

    def __call__(self, image: ArrayLike) -> Floats:
        picture = as_picture(image)
        if min(picture.shape[:2]) <= 2 * _BORDER:
            raise InputError(
                f"pixFID needs over {2 * _BORDER} pixels a side, not {size_text(picture)}"
            )
        inner = np.atleast_3d(picture)[_BORDER:-_BORDER, _BORDER:-_BORDER, :3]
        small = cv2.resize(inner.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        signed = np.atleast_3d(small * np.float32(2 / full_scale(picture)) - 1)
        batch = np.broadcast_to(signed.transpose(2, 0, 1), (1, 3, _SIDE, _SIDE))
        features = self._network(np.ascontiguousarray(batch))[0]
        return features.reshape(len(features), -1).T


class Reference:
    """The Gaussian of a set of photographs, from each one's cells x features."""

    def __init__(self, features: Iterable[Floats]) -> None:
        cells = _stack(features)
        samples = cells.reshape(-1, cells.shape[2])
        self._mean = samples.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(samples, rowvar=False))
        self._trace = variances.sum()
        self._root = axes * np.sqrt(variances.clip(0))

    def pixfid(self, features: Iterable[Floats], resamples: int = RESAMPLES) -> PixFid:
        """The distance of a set of pictures, with a bootstrap over whole pictures.

        Repeating pictures raises the distance, so the resamples' percentiles would all lie too
        high. The interval is the value plus or minus 1.96 times their deviation.
        """
        cells = _stack(features) - self._mean
        projected, count = cells @ self._root, len(cells)
        value = self._distance(cells, projected, np.ones(count, int))
        if count < 2 or resamples < 2:
            return PixFid(value, None, None)
        draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, resamples)
        values = [self._distance(cells, projected, repeats) for repeats in draws]
        margin = _Z_95 * float(np.std(values, ddof=1))
        return PixFid(value, max(value - margin, 0.0), value + margin)

    def _distance(self, cells: Floats, projected: Floats, repeats: Floats) -> float:
        """The squared Fréchet distance, with each picture counted `repeats` times."""
        drawn = repeats > 0
        weights = np.repeat(repeats[drawn], cells.shape[1])
        scale = np.sqrt(weights / (weights.sum() - 1))[:, None]
        samples, rotated = (each[drawn].reshape(len(weights), -1) for each in (cells, projected))
        offset = weights @ samples / weights.sum()
        trace = np.sum(((samples - offset) * scale) ** 2)
        spread = (rotated - offset @ self._root) * scale
        # Either product has the eigenvalues of the two covariances' product.
        gram = spread.T @ spread if len(spread) > spread.shape[1] else spread @ spread.T
        shared = np.sqrt(np.linalg.eigvalsh(gram).clip(0)).sum()
        return max(float(offset @ offset + trace + self._trace - 2 * shared), 0.0)


def pixfid(
    pictures: Iterable[ArrayLike],
    photographs: Iterable[ArrayLike],
    *,
    weights: str | PathLike[str] | None = None,
    resamples: int = RESAMPLES,
) -> PixFid:
    """How unlike a set of ordinary photographs a set of pictures is; lower is better."""
    describe = Inception(weights)
    return Reference(map(describe, photographs)).pixfid(map(describe, pictures), resamples)


def _stack(features: Iterable[Floats]) -> Floats:
    if not (pictures := list(features)):
        raise InputError("pixFID needs at least one picture in each set")
    return np.array(pictures, np.float64)
