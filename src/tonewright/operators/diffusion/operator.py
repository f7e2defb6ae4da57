"""The `diffusion` operator: Tonewright's variant of the method, and the method as published."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.panorama import across_seam
from tonewright.operators.base import Operator
from tonewright.operators.diffusion.decomposition import (
    STABILISER,
    Conditions,
    blur,
    decompose,
    local_moments,
)
from tonewright.operators.diffusion.exposure import ExposedScene, expose
from tonewright.operators.diffusion.flatness import flatten_where_even
from tonewright.operators.diffusion.model_file import Design, Model, open_model
from tonewright.operators.diffusion.sampling import Sampling, generate
from tonewright.tone.curve import Curve, fit_curve
from tonewright.tone.field import ToneField, lift
from tonewright.tone.reduce import Reduced
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec

# Luma per natural-log unit, at which a scene's structure is as strong as a photograph's.
_PHOTOGRAPH_CONTRAST = 0.35
# Structure fades where the light varies by less than this many times its noise, or than the grain.
_NOISE_MARGIN, _GRAIN = 1.5, 0.005
# The model knows no black or white, so its luma rolls off this far from them.
_TOE, _SHOULDER = 0.04, 0.12

_PUBLISHED_SHORT_SIDE, _PUBLISHED_TILE = 960, 640
# The number of tiles grows with the long side, and has no other bound.
_MAX_ASPECT = 16
# The blur's sigma over the long side. At half its height, this Gaussian is 2 % of that side wide.
_PUBLISHED_BLUR = 0.02 / math.sqrt(8 * math.log(2))
# In the authors' release, for luminance over its maximum.
_PUBLISHED_STABILISER = 1e-7


@dataclass(frozen=True)
class DiffusionOperator:
    model: Model
    load_meter: Callable[[], Operator]
    """Gives the operator whose picture sets the mean luma, if the model's design asks for one."""
    sampling: Sampling = field(default_factory=Sampling)

    @property
    def spec(self) -> OperatorSpec:
        return self.model.design.spec

    def __call__(self, scene: Reduced) -> ToneField:
        """Tonewright's variant: expose the scene, sample its luma, and lift that to a field."""
        design = self.model.design
        exposed = expose(scene, self.load_meter() if design.metering == "natural" else None)
        conditions = scene_conditions(exposed, design)
        return lift_sample(exposed, self.paint(conditions, wraps=scene.wraps))

    def unlifted(self, scene: Reduced) -> ToneField:
        """As published: sample at a short side of 960, and resize to the full-size `scene`."""
        luminance = _resized(scene.luminance, published_shape(*scene.luminance.shape))
        curve = fit_curve(luminance, OperatorSpec(lambda_factor=self.model.design.lambda_factor))
        conditions = published_conditions(luminance, curve)
        luma = generate(self.model, conditions, self.sampling, tile=_PUBLISHED_TILE)
        luma = _resized(luma, scene.luminance.shape)
        return ToneField(replace(scene, curve=curve), luma * 0, luma, np.asarray, (0.0, 1.0))

    def paint(self, conditions: Conditions, *, wraps: bool) -> Array:
        """Sample the luma of a picture that meets these conditions."""
        return generate(self.model, conditions, self.sampling, wraps=wraps)


def load_diffusion(
    path: Path, device: str, steps: int | None, seed: int, load_meter: Callable[[], Operator]
) -> DiffusionOperator:
    """Open a model file as an operator. `steps` None is the paper's 20."""
    sampling = Sampling(Sampling.steps if steps is None else steps, seed)
    return DiffusionOperator(open_model(path, device), load_meter, sampling)


def scene_conditions(exposed: ExposedScene, design: Design) -> Conditions:
    """The variant's conditions: structure, faded where noise explains it, and blurred luma."""

    def structure(light: Array, noise: Array) -> Array:
        _, deviation, coefficients = decompose(_PHOTOGRAPH_CONTRAST * light)
        variance = (deviation - STABILISER) ** 2
        floor = _PHOTOGRAPH_CONTRAST**2 * ((_NOISE_MARGIN * noise) ** 2 + _GRAIN**2)
        return coefficients * variance / (variance + floor)

    margin = _seam_margin(exposed.scene)
    luma = across_seam(lambda plane: blur(plane, design.blur), margin, exposed.luma)
    return Conditions(across_seam(structure, margin, exposed.light, exposed.noise), luma)


def lift_sample(exposed: ExposedScene, sampled: Array) -> ToneField:
    """The tone field of the sampled luma, which changes the curve only where there is structure."""
    scene, luma = exposed.scene, exposed.luma
    change = across_seam(flatten_where_even, _seam_margin(scene), sampled - luma, exposed.light)
    # What a file states has rolled off already.
    restored = exposed.is_stated * (luma - _rolled_off(luma))
    return lift(scene, _rolled_off(luma + change) + restored)


def published_shape(height: int, width: int) -> tuple[int, ...]:
    """The rows and columns at a short side of 960, with a long side that the networks can halve."""
    short = min(height, width)
    if max(height, width) > _MAX_ASPECT * short:
        raise InputError(
            f"diffusion at full size takes an image at most {_MAX_ASPECT} times as long as it is "
            f"wide, not {width}x{height}"
        )
    sides = (side * _PUBLISHED_SHORT_SIDE / short for side in (height, width))
    return tuple(round(side / SIDE_MULTIPLE) * SIDE_MULTIPLE for side in sides)


def published_conditions(luminance: Array, curve: Curve) -> Conditions:
    """The paper's conditions: the MSCN map of linear luminance, and the blurred log curve."""
    # In float32, the rounding error of a local variance would be far above the stabiliser.
    relative = luminance.astype(np.float64) / (luminance.max() or 1)
    mean, variance = local_moments(relative)
    structure = (relative - mean) / (np.sqrt(np.abs(variance)) + _PUBLISHED_STABILISER)
    luma = blur(curve(luminance).clip(0, 1), _PUBLISHED_BLUR * max(luminance.shape))
    return Conditions(structure.astype(np.float32), luma)


def _seam_margin(scene: Reduced) -> int:
    """How many columns past its seam a filter must see of a scene: none unless it wraps."""
    return scene.luminance.shape[1] // 2 if scene.wraps else 0


def _rolled_off(luma: Array) -> Array:
    """The luma with a soft toe and shoulder, which keep it between 0 and 1."""
    over, under = np.maximum(luma - (1 - _SHOULDER), 0), np.maximum(_TOE - luma, 0)
    return luma - over * over / (over + _SHOULDER) + under * under / (under + _TOE)


def _resized(plane: Array, shape: tuple[int, ...]) -> Array:
    """Bilinear when enlarging, and by area when shrinking, which would otherwise alias."""
    method = cv2.INTER_AREA if shape[0] < len(plane) else cv2.INTER_LINEAR
    return cv2.resize(plane, shape[::-1], interpolation=method)
