"""The operator that has no network."""

from dataclasses import replace

import numpy as np

from tonewright.arrays import Floats
from tonewright.tone.field import ToneField
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions, region_threshold
from tonewright.tone.spec import OperatorSpec

_CURVE_KNEE = 0.9


class CurveOperator:
    """The fitted compression curve alone: one global curve, and no network."""

    spec = OperatorSpec()

    def __call__(self, scene: Reduced) -> ToneField:
        ones = np.ones_like(scene.luminance)
        return ToneField(scene, ones, ones * 0, _shoulder, domain=(0.0, 1.5))

    def meter(self, scene: Reduced) -> Metering:
        return Metering(scene.curve, region_threshold=region_threshold(scene))

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        scene = replace(scene, curve=metering.curve)
        return replace(self(scene), regions=Regions(scene, metering.region_threshold))


def _shoulder(compressed: Floats) -> Floats:
    room = 1 - _CURVE_KNEE
    above = np.maximum(compressed - _CURVE_KNEE, 0)
    return compressed - above + room * np.tanh(above / room)
