"""What an operator is, and the wrappers that add a look to one or hold its metering."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from tonewright.errors import InputError
from tonewright.tone.field import ToneField
from tonewright.tone.look import Look
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions, region_threshold
from tonewright.tone.spec import OperatorSpec
from tonewright.tone.stated import read_stated, stated_field, stated_metering


class Operator(Protocol):
    @property
    def spec(self) -> OperatorSpec: ...

    def __call__(self, scene: Reduced) -> ToneField: ...


@runtime_checkable
class Lockable(Operator, Protocol):
    """An operator that can render one image with the global quantities of another."""

    def meter(self, scene: Reduced) -> Metering: ...

    def locked(self, scene: Reduced, metering: Metering) -> ToneField: ...


@runtime_checkable
class Tileable(Operator, Protocol):
    """An operator that can give its own output, in tiles, for a scene at full size."""

    def unlifted(self, scene: Reduced) -> ToneField: ...


class MeteredOperator(ABC):
    """A `Lockable` that follows a file's stated exposure if its spec says so, and else meters."""

    spec: OperatorSpec

    @abstractmethod
    def measure(self, scene: Reduced) -> Metering:
        """All that the operator decides from the whole image."""

    @abstractmethod
    def render(self, scene: Reduced, held: Metering | None, regions: Regions) -> ToneField:
        """The field for that metering, or with None for the scene's own."""

    def __call__(self, scene: Reduced) -> ToneField:
        if stated := read_stated(scene):
            return stated_field(scene, stated)
        return self.render(scene, None, Regions(scene))

    def meter(self, scene: Reduced) -> Metering:
        return stated_metering(scene) or replace(
            self.measure(scene), region_threshold=region_threshold(scene)
        )

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        scene = replace(scene, curve=metering.curve)
        regions = Regions(scene, metering.region_threshold)
        if metering.stated is None:
            return self.render(scene, metering, regions)
        return replace(stated_field(scene, metering.stated), regions=regions)


@dataclass(frozen=True)
class WithLook:
    """An operator, finished with a look."""

    operator: Operator
    look: Look

    @property
    def spec(self) -> OperatorSpec:
        return self.operator.spec

    def __call__(self, scene: Reduced) -> ToneField:
        return self.look.finish(self.operator(scene))

    def meter(self, scene: Reduced) -> Metering:
        return lockable(self.operator).meter(scene)

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        return self.look.finish(lockable(self.operator).locked(scene, metering))

    def unlifted(self, scene: Reduced) -> ToneField:
        return self.look.finish(tileable(self.operator).unlifted(scene))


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


def tileable(operator: Operator) -> Tileable:
    """The operator, if it can run as its paper does, with no tone field."""
    if isinstance(operator, WithLook):
        tileable(operator.operator)
    sees_everything = isinstance(operator, MeteredOperator) and operator.spec.reach is None
    if sees_everything or not isinstance(operator, Tileable):
        raise InputError("only the unet and diffusion operators run at full size")
    return operator
