"""The operator that has no network."""

import numpy as np

from tonewright.arrays import Array
from tonewright.operators.base import MeteredOperator
from tonewright.tone.field import ToneField
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions
from tonewright.tone.spec import OperatorSpec

_CURVE_KNEE = 0.9


class CurveOperator(MeteredOperator):
    """The fitted compression curve alone: one global curve, and no network."""

    spec = OperatorSpec()

    def measure(self, scene: Reduced) -> Metering:
        return Metering(scene.curve)

    def render(self, scene: Reduced, held: Metering | None, regions: Regions) -> ToneField:
        ones = np.ones_like(scene.luminance)
        return ToneField(scene, ones, ones * 0, _shoulder, domain=(0.0, 1.5), regions=regions)


def _shoulder(compressed: Array) -> Array:
    room = 1 - _CURVE_KNEE
    above = np.maximum(compressed - _CURVE_KNEE, 0)
    return compressed - above + room * np.tanh(above / room)
