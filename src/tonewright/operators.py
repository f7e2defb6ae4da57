"""Operators: each turns a reduced scene into a tone field."""

from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.field import ToneField, lift
from tonewright.model import Network, load_model
from tonewright.reduce import Reduced
from tonewright.spec import OperatorSpec
from tonewright.tiles import run_tiled

OPERATORS = ("natural", "unet", "curve")
SHIPPED_MODELS = Path(__file__).parent / "models"
_CURVE_KNEE = 0.9
# A flat image must not have its rounding errors stretched.
_LEAST_STRETCHED_RANGE = 0.25


class Operator(Protocol):
    @property
    def spec(self) -> OperatorSpec: ...

    def __call__(self, scene: Reduced) -> ToneField: ...


@dataclass(frozen=True)
class NetworkOperator:
    """A trained generator at the working size, lifted to a tone field."""

    network: Network
    spec: OperatorSpec

    def __call__(self, scene: Reduced) -> ToneField:
        width = scene.luminance.shape[1]
        # Half a turn on each side counts every pixel twice, so the statistics stay the same.
        margin = width // 2 if scene.wraps else 0
        compressed, coverage = (
            np.pad(plane, [(0, 0), (margin, margin)], "wrap")
            for plane in (scene.compressed, scene.coverage)
        )
        luma = self._run(compressed, coverage, scene)[:, margin : margin + width]
        return lift(scene, self._finish(luma, scene))

    def unlifted(self, scene: Reduced) -> ToneField:
        """The network's own output for a scene of any size, run in tiles."""
        assert self.spec.reach is not None
        luma = run_tiled(
            lambda tile: self._run(tile, np.ones_like(tile), scene),
            scene.compressed,
            self.spec.reach,
            wraps=scene.wraps,
        )
        return ToneField(scene, luma * 0, self._finish(luma, scene), np.asarray, (0.0, 1.0))

    def _run(self, compressed: Floats, coverage: Floats, scene: Reduced) -> Floats:
        span = np.full((1, 1, 1, 1), scene.curve.span, np.float32)
        return self.network(compressed[None, None], coverage[None, None], span)[0, 0]

    def _finish(self, luma: Floats, scene: Reduced) -> Floats:
        if not (self.spec.stretch and scene.coverage.any()):
            return luma
        low, high = np.percentile(luma[scene.coverage > 0], [0.5, 99.5]).tolist()
        shortfall = max(_LEAST_STRETCHED_RANGE - (high - low), 0)
        return (luma - low + shortfall / 2) / (high - low + shortfall)


class CurveOperator:
    """The fitted compression curve alone: one global curve, and no network."""

    spec = OperatorSpec()

    def __call__(self, scene: Reduced) -> ToneField:
        ones = np.ones_like(scene.luminance)
        return ToneField(scene, ones, ones * 0, _shoulder, domain=(0.0, 1.5))


def _shoulder(compressed: Floats) -> Floats:
    room = 1 - _CURVE_KNEE
    above = np.maximum(compressed - _CURVE_KNEE, 0)
    return compressed - above + room * np.tanh(above / room)


def tileable(operator: Operator) -> NetworkOperator:
    """The operator, if it can run at an image's own size."""
    if not isinstance(operator, NetworkOperator) or operator.spec.reach is None:
        raise InputError("only the unet operator runs at full size")
    return operator


def model_path(name: str, model: str | PathLike[str] | None) -> Path | None:
    """The weights that the operator runs: `model` if given, else the shipped ones, if any."""
    if name not in OPERATORS:
        raise InputError(f"unknown operator {name!r}; choose from {', '.join(OPERATORS)}")
    if name != "curve":
        return SHIPPED_MODELS / f"{name}.onnx" if model is None else Path(model)
    if model is not None:
        raise InputError("the curve operator takes no model")
    return None


def load_operator(
    name: str = "natural",
    model: str | PathLike[str] | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Operator:
    if (path := model_path(name, model)) is None:
        return CurveOperator()
    return _load_shipped(path) if model is None else NetworkOperator(*load_model(path))


@cache
def _load_shipped(path: Path) -> Operator:
    return NetworkOperator(*load_model(path))
