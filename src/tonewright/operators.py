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
from tonewright.model import InputSpec, Network, load_model
from tonewright.reduce import Reduced

OPERATORS = ("natural", "curve")
SHIPPED_MODELS = Path(__file__).parent / "models"
_CURVE_KNEE = 0.9


class Operator(Protocol):
    @property
    def spec(self) -> InputSpec: ...

    def __call__(self, scene: Reduced) -> ToneField: ...


@dataclass(frozen=True)
class NetworkOperator:
    """A trained generator at the working size, lifted to a tone field."""

    network: Network
    spec: InputSpec

    def __call__(self, scene: Reduced) -> ToneField:
        span = np.full((1, 1, 1, 1), scene.curve.span, np.float32)
        width = scene.luminance.shape[1]
        # Half a turn on each side counts every pixel twice, so the statistics stay the same.
        margin = width // 2 if scene.wraps else 0
        compressed, coverage = (
            np.pad(plane, [(0, 0), (margin, margin)], "wrap")[None, None]
            for plane in (scene.compressed, scene.coverage)
        )
        luma = self.network(compressed, coverage, span)
        return lift(scene, luma[0, 0, :, margin : margin + width])


class CurveOperator:
    """The fitted compression curve alone: one global curve, and no network."""

    spec = InputSpec(working_size=512, lambda_factor=1.0)

    def __call__(self, scene: Reduced) -> ToneField:
        ones = np.ones_like(scene.luminance)
        return ToneField(scene, ones, ones * 0, _shoulder, domain=(0.0, 1.5))


def _shoulder(compressed: Floats) -> Floats:
    room = 1 - _CURVE_KNEE
    above = np.maximum(compressed - _CURVE_KNEE, 0)
    return compressed - above + room * np.tanh(above / room)


def model_path(name: str, model: str | PathLike[str] | None) -> Path | None:
    """The weights that the operator runs: `model` if given, else the shipped ones, if any."""
    if name not in OPERATORS:
        raise InputError(f"unknown operator {name!r}; choose from {', '.join(OPERATORS)}")
    if name != "curve":
        return SHIPPED_MODELS / f"{name}.onnx" if model is None else Path(model)
    if model is not None:
        raise InputError("the curve operator takes no model")
    return None


def load_operator(name: str = "natural", model: str | PathLike[str] | None = None) -> Operator:
    if (path := model_path(name, model)) is None:
        return CurveOperator()
    return _load_shipped(path) if model is None else NetworkOperator(*load_model(path))


@cache
def _load_shipped(path: Path) -> Operator:
    return NetworkOperator(*load_model(path))
