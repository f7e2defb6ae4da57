"""The `diffusion` operator: Tonewright's variant of the method, lifted to a tone field."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tonewright.arrays import Floats
from tonewright.image.panorama import across_seam
from tonewright.operators.base import Operator
from tonewright.operators.diffusion.decomposition import (
    STABILISER,
    Conditions,
    blur,
    decompose,
)
from tonewright.operators.diffusion.design import Design
from tonewright.operators.diffusion.exposure import Exposure, expose
from tonewright.operators.diffusion.flatness import flatten_where_even
from tonewright.operators.diffusion.published import as_published
from tonewright.operators.diffusion.sampling import Model, Sampling, generate
from tonewright.tone.field import ToneField, lift
from tonewright.tone.reduce import Reduced
from tonewright.tone.spec import OperatorSpec

# Luma per natural-log unit, at which a scene's structure is as strong as a photograph's.
_PHOTOGRAPH_CONTRAST = 0.35
# Structure fades where the light varies by less than this many times its noise, or than the grain.
_NOISE_MARGIN, _GRAIN = 1.5, 0.005
# The model knows no black or white, so its luma rolls off this far from them.
_TOE, _SHOULDER = 0.04, 0.12

MeterLoader = Callable[[], Operator]


@dataclass(frozen=True)
class DiffusionOperator:
    model: Model
    load_meter: MeterLoader
    """Gives the operator whose picture sets the mean luma, if the model's design asks for one."""
    sampling: Sampling = field(default_factory=Sampling)

    @property
    def spec(self) -> OperatorSpec:
        return self.model.design.spec

    def __call__(self, scene: Reduced) -> ToneField:
        exposure = self.expose(scene)
        conditions = scene_conditions(exposure, self.model.design)
        return lift_sample(exposure, self.paint(conditions, wraps=scene.wraps))

    def unlifted(self, scene: Reduced) -> ToneField:
        """The method as published, for a scene at full size."""
        return as_published(self.model, scene, self.sampling)

    def expose(self, scene: Reduced) -> Exposure:
        is_metered = self.model.design.metering == "natural"
        return expose(scene, self.load_meter() if is_metered else None)

    def paint(self, conditions: Conditions, *, wraps: bool) -> Floats:
        return generate(self.model, conditions, self.sampling, wraps=wraps)


def scene_conditions(exposure: Exposure, design: Design) -> Conditions:
    """The structure, faded where noise explains it, and the blurred luma."""

    def structure(light: Floats, noise: Floats) -> Floats:
        _, deviation, coefficients = decompose(_PHOTOGRAPH_CONTRAST * light)
        variance = (deviation - STABILISER) ** 2
        floor = _PHOTOGRAPH_CONTRAST**2 * ((_NOISE_MARGIN * noise) ** 2 + _GRAIN**2)
        return coefficients * variance / (variance + floor)

    def blurred(luma: Floats) -> Floats:
        return blur(luma, design.blur)

    wraps = exposure.scene.wraps
    return Conditions(
        _filtered(structure, wraps, exposure.light, exposure.noise),
        _filtered(blurred, wraps, exposure.luma),
    )


def lift_sample(exposure: Exposure, sampled: Floats) -> ToneField:
    """The tone field of the sampled luma, which changes the curve only where there is structure."""
    scene = exposure.scene
    change = _filtered(flatten_where_even, scene.wraps, sampled - exposure.luma, exposure.light)
    # What a file states has rolled off already.
    restored = exposure.is_stated * (exposure.luma - _rolled_off(exposure.luma))
    return lift(scene, _rolled_off(exposure.luma + change) + restored)


def _rolled_off(luma: Floats) -> Floats:
    over, under = np.maximum(luma - (1 - _SHOULDER), 0), np.maximum(_TOE - luma, 0)
    return luma - over * over / (over + _SHOULDER) + under * under / (under + _TOE)


def _filtered(run: Callable[..., Floats], wraps: bool, *planes: Floats) -> Floats:
    """Run a filter, across the seam if the planes wrap."""
    width = planes[0].shape[1]
    return across_seam(run, width // 2 if wraps else 0, *planes)
