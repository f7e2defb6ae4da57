"""The method as Zhu et al. published it: their conditions, size and tiles, and nothing added."""

import math
from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.operators.diffusion.decomposition import Conditions, blur, local_moments
from tonewright.operators.diffusion.sampling import Model, Sampling, generate
from tonewright.tone.curve import Curve, fit_curve
from tonewright.tone.field import ToneField
from tonewright.tone.reduce import Reduced
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec

SHORT_SIDE, TILE = 960, 640
# The number of tiles grows with the long side, and has no other bound.
_MAX_ASPECT = 16
# The blur's sigma over the long side. At half its height, this Gaussian is 2 % of that side wide.
_BLUR_SHARE = 0.02 / math.sqrt(8 * math.log(2))
# In the authors' release, for luminance over its maximum.
_STABILISER = 1e-7


def as_published(model: Model, scene: Reduced, sampling: Sampling) -> ToneField:
    """Sample the luma at a short side of 960, and resize it to `scene`, which is at full size."""
    luminance = _resized(scene.luminance, published_shape(*scene.luminance.shape))
    curve = fit_curve(luminance, OperatorSpec(lambda_factor=model.design.lambda_factor))
    luma = generate(model, published_conditions(luminance, curve), sampling, tile=TILE)
    luma = _resized(luma, scene.luminance.shape)
    return ToneField(replace(scene, curve=curve), luma * 0, luma, np.asarray, (0.0, 1.0))


def published_shape(height: int, width: int) -> tuple[int, int]:
    """The rows and columns at a short side of 960, with a long side that the networks can halve."""
    short = min(height, width)
    if max(height, width) > _MAX_ASPECT * short:
        raise InputError(
            f"diffusion at full size takes an image at most {_MAX_ASPECT} times as long as it is "
            f"wide, not {width}x{height}"
        )
    rows, columns = (round(side * SHORT_SIDE / short / SIDE_MULTIPLE) for side in (height, width))
    return rows * SIDE_MULTIPLE, columns * SIDE_MULTIPLE


def published_conditions(luminance: Floats, curve: Curve) -> Conditions:
    """The MSCN map of linear luminance, and the blurred log curve."""
    # In float32, the rounding error of a local variance would be far above the stabiliser.
    relative = luminance.astype(np.float64) / (luminance.max() or 1)
    mean, variance = local_moments(relative)
    structure = (relative - mean) / (np.sqrt(np.abs(variance)) + _STABILISER)
    luma = blur(curve(luminance).clip(0, 1), _BLUR_SHARE * max(luminance.shape))
    return Conditions(structure.astype(np.float32), luma)


def _resized(plane: Floats, shape: tuple[int, ...]) -> Floats:
    """Bilinear when enlarging, and by area when shrinking, which would otherwise alias."""
    method = cv2.INTER_AREA if shape[0] < len(plane) else cv2.INTER_LINEAR
    return cv2.resize(plane, shape[::-1], interpolation=method)
