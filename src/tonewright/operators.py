"""Operators: each turns a reduced scene into a tone field."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.field import ToneField, lift
from tonewright.looks.look import Look
from tonewright.metering import Metering
from tonewright.model import Model, Network
from tonewright.reduce import Reduced
from tonewright.spec import OperatorSpec
from tonewright.tiles import run_tiled

_CURVE_KNEE = 0.9
# A flat image must not have its rounding errors stretched.
_LEAST_STRETCHED_RANGE = 0.25


class Operator(Protocol):
    @property
    def spec(self) -> OperatorSpec: ...

    def __call__(self, scene: Reduced) -> ToneField: ...


@runtime_checkable
class Lockable(Operator, Protocol):
    """An operator that can render one image with the global quantities of another."""

    def meter(self, scene: Reduced) -> Metering: ...

    def locked(self, scene: Reduced, metering: Metering) -> ToneField: ...


@dataclass(frozen=True)
class NetworkOperator:
    """A trained generator at the working size, lifted to a tone field."""

    network: Network
    spec: OperatorSpec

    def __call__(self, scene: Reduced) -> ToneField:
        luma = _luma(self.network, scene)
        return lift(scene, _stretched(luma, self._stretch(luma, scene)))

    def meter(self, scene: Reduced) -> Metering:
        metering = Metering(scene.curve)
        if isinstance(self.network, Model) and self.network.has_globals:
            metering = Metering(scene.curve, *self.network.globals(*_inputs(scene)))
        if self.spec.stretch:
            metering = replace(metering, stretch=self._stretch(_luma(self.network, scene), scene))
        return metering

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        scene, network = replace(scene, curve=metering.curve), self.network
        if isinstance(network, Model) and network.has_globals:
            network = partial(network, held=metering)
        return lift(scene, _stretched(_luma(network, scene), metering.stretch))

    def unlifted(self, scene: Reduced) -> ToneField:
        """The network's own output for a scene of any size, run in tiles."""
        assert self.spec.reach is not None

        def run(tile: Floats) -> Floats:
            planes = tile[None, None]
            return self.network(planes, np.ones_like(planes), _span(scene))[0, 0]

        luma = run_tiled(run, scene.compressed, self.spec.reach, wraps=scene.wraps)
        luma = _stretched(luma, self._stretch(luma, scene))
        return ToneField(scene, luma * 0, luma, np.asarray, (0.0, 1.0))

    def _stretch(self, luma: Floats, scene: Reduced) -> tuple[float, float]:
        if not (self.spec.stretch and scene.coverage.any()):
            return 0.0, 1.0
        low, high = np.percentile(luma[scene.coverage > 0], [0.5, 99.5]).tolist()
        shortfall = max(_LEAST_STRETCHED_RANGE - (high - low), 0)
        return low - shortfall / 2, high + shortfall / 2


def _span(scene: Reduced) -> Floats:
    return np.full((1, 1, 1, 1), scene.curve.span, np.float32)


def _margin(scene: Reduced) -> int:
    """Half a turn on each side counts every pixel twice, so the statistics stay the same."""
    return scene.luminance.shape[1] // 2 if scene.wraps else 0


def _inputs(scene: Reduced) -> list[Floats]:
    planes = (scene.compressed, scene.coverage)
    padding = [(0, 0), (_margin(scene),) * 2]
    return [*(np.pad(plane, padding, "wrap")[None, None] for plane in planes), _span(scene)]


def _luma(network: Network, scene: Reduced) -> Floats:
    left = _margin(scene)
    return network(*_inputs(scene))[0, 0, :, left : left + scene.luminance.shape[1]]


def _stretched(luma: Floats, stretch: tuple[float, float]) -> Floats:
    return (luma - stretch[0]) / (stretch[1] - stretch[0])


class CurveOperator:
    """The fitted compression curve alone: one global curve, and no network."""

    spec = OperatorSpec()

    def __call__(self, scene: Reduced) -> ToneField:
        ones = np.ones_like(scene.luminance)
        return ToneField(scene, ones, ones * 0, _shoulder, domain=(0.0, 1.5))

    def meter(self, scene: Reduced) -> Metering:
        return Metering(scene.curve)

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        return self(replace(scene, curve=metering.curve))


def _shoulder(compressed: Floats) -> Floats:
    room = 1 - _CURVE_KNEE
    above = np.maximum(compressed - _CURVE_KNEE, 0)
    return compressed - above + room * np.tanh(above / room)


@dataclass(frozen=True)
class WithLook:
    """An operator, finished with a look."""

    operator: Operator
    look: Look

    @property
    def spec(self) -> OperatorSpec:
        return self.operator.spec

    def __call__(self, scene: Reduced) -> ToneField:
        return self.look.applied_to(self.operator(scene))

    def meter(self, scene: Reduced) -> Metering:
        return lockable(self.operator).meter(scene)

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        return self.look.applied_to(lockable(self.operator).locked(scene, metering))

    def unlifted(self, scene: Reduced) -> ToneField:
        return self.look.applied_to(tileable(self.operator).unlifted(scene))


@dataclass(frozen=True)
class Locked:
    """An operator that keeps to one metering, whatever image it is shown."""

    operator: Lockable
    metering: Metering

    @property
    def spec(self) -> OperatorSpec:
        return untrimmed(self.operator.spec)

    def __call__(self, scene: Reduced) -> ToneField:
        return self.operator.locked(scene, self.metering)


def untrimmed(spec: OperatorSpec) -> OperatorSpec:
    """Frames must share one scale, however much of each is empty."""
    return replace(spec, trim=False)


def lockable(operator: Operator) -> Lockable:
    """The operator, if images can share its global quantities."""
    if isinstance(operator, WithLook):
        lockable(operator.operator)
    if not isinstance(operator, Lockable):
        raise InputError("diffusion paints each image anew, so it cannot keep to other images")
    return operator


def tileable(operator: Operator) -> NetworkOperator | WithLook:
    """The operator, if it can run at an image's own size."""
    if isinstance(operator, WithLook):
        tileable(operator.operator)
    elif not isinstance(operator, NetworkOperator) or operator.spec.reach is None:
        raise InputError("only the unet operator runs at full size")
    return operator
