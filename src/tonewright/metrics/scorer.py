"""Every per-picture score at once, under the names that the commands print."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.metrics.btmqi import BtmqiModel, btmqi
from tonewright.metrics.niqe import SHIPPED_MODEL, NiqeModel, niqe

Scores = dict[str, float | None]


class Scorer:
    """Holds the models of the metrics that need no source image."""

    def __init__(self, niqe_model: Path | None = None, btmqi_model: Path | None = None) -> None:
        self.niqe_model = NiqeModel.load(niqe_model or SHIPPED_MODEL)
        self._btmqi_model = None if btmqi_model is None else BtmqiModel.load(btmqi_model)

    def __call__(self, picture: Array) -> Scores:
        """NIQE, which is None for a picture too small or flat for it, and BTMQI given its model."""
        scores: Scores = {"niqe": None}
        with suppress(InputError):
            scores["niqe"] = niqe(picture, self.niqe_model)
        if self._btmqi_model is not None:
            scores["btmqi"] = btmqi(picture, self._btmqi_model)
        return scores


def mean_scores(scenes: Sequence[Mapping[str, Scores]]) -> dict[str, Scores]:
    """Each method's means, from each scene's scores by method.

    A score that one method lacks for a scene is left out for all, so that the means compare.
    """

    def mean(method: str, key: str) -> float | None:
        complete = [each for each in scenes if all(row[key] is not None for row in each.values())]
        return fmean(each[method][key] or 0 for each in complete) if complete else None

    methods = scenes[0] if scenes else {}
    return {method: {key: mean(method, key) for key in keys} for method, keys in methods.items()}
