"""Visible and near-infrared fusion: tone and colour from one, structure from the stronger."""

import cv2
import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.errors import InputError
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import luminance, luminance_of
from tonewright.image.rows import Image, Rows, whole
from tonewright.operators.diffusion.decomposition import Conditions, conditions_of
from tonewright.operators.diffusion.flatness import flatten_where_even
from tonewright.operators.diffusion.operator import DiffusionOperator
from tonewright.tone.reduce import working_shape

# In working pixels: the sigmas of the detail that is compared, and of the area that votes.
_DETAIL_SIGMA, _AREA_SIGMA = 2.0, 4.0
# Contrast under one 8-bit level decides nothing.
_LEAST_ENERGY = (1 / 255) ** 2
# An edge that the visible image shows this strongly stays its own.
_AMPLE_ENERGY = (12 / 255) ** 2
# The calmest tenth of an image shows its noise. Noise alone can reach this many times that energy.
_CALM_SHARE, _NOISE_MARGIN = 0.1, 2.0
# Where the images run against each other by more than this correlation, the infrared is negated.
_OPPOSED = -0.3
# Of a picture's midtones.
_LUMA_PER_LOG_UNIT = 0.2


def fuse(visible: Image, infrared: Array, operator: DiffusionOperator) -> Rows:
    """Fuse an HxWx3 sRGB picture with an aligned HxW one. All are float32, from 0 to 1."""
    height, width = visible.shape[:2]
    if (height, width) != infrared.shape:
        raise InputError(
            f"the images must be aligned and of one size, but the visible is {width}x{height} "
            f"and the infrared {infrared.shape[1]}x{len(infrared)}"
        )
    grey = whole(Rows((height, width), visible.dtype, lambda rows: luminance(visible[rows])))
    size = working_shape(height, width, operator.model.design.working_size)[::-1]
    small_luma, small_ir = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (grey, infrared)
    )
    del grey
    share, sign = _infrared_share(small_luma, small_ir)
    change = _painted_change(small_luma, small_ir, share, sign, operator)
    enlarged = _enlarged([change, share, share * sign, small_luma, small_ir], height, width)

    def make(rows: slice) -> Array:
        rgb, planes = visible[rows], enlarged[rows].swapaxes(0, 1)
        return run(_fused, np.empty(rgb.shape, np.float32), rgb, infrared[rows], *planes)

    return Rows(visible.shape, visible.dtype, make)


def _fused(rgb: Planes, infrared: Array, *enlarged: Array) -> list[Array]:
    """One pixel. Detail too fine for the working size is shared out as the structure was."""
    change, share, signed_share, small_luma, small_ir = enlarged
    finest = signed_share * (infrared - small_ir) - share * (luminance_of(rgb) - small_luma)
    # One amount added to all three channels leaves the colour differences as they were.
    return [np.clip(plane + (change + finest), 0, 1) for plane in rgb]


def _painted_change(
    small_luma: Array, small_ir: Array, share: Array, sign: Array, operator: DiffusionOperator
) -> Array:
    """What the model adds to the visible luma at the working size, with no change of brightness."""
    design = operator.model.design
    own, other = (conditions_of(each, design.blur) for each in (small_luma, small_ir))
    structure = own.structure + share * (sign * other.structure - own.structure)
    painted = operator.paint(Conditions(structure, own.luma), wraps=False)

    # Where the infrared has nothing to add, the visible image stays as it is.
    lights = small_luma / _LUMA_PER_LOG_UNIT, small_ir / _LUMA_PER_LOG_UNIT
    change = share * flatten_where_even(painted - small_luma, *lights)
    change -= (
        share * _blur(change, 2 * design.blur) / np.maximum(_blur(share, 2 * design.blur), 0.1)
    )
    return change


def _enlarged(planes: list[Array], height: int, width: int) -> Rows:
    """The planes at this size, by cubic interpolation, as rows x planes x columns."""

    def resized(plane: Array, size: tuple[int, int]) -> Array:
        return cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC)

    count = len(planes[0])
    wide = np.stack([resized(each, (width, count)) for each in planes], axis=1)
    # Resizing the identity gives the weight of each working row in each full-size one.
    weights = resized(np.eye(count, dtype=np.float32), (count, height))

    def make(rows: slice) -> Array:
        used = weights[rows].any(axis=0)
        return np.einsum("yt,tpx->ypx", weights[rows][:, used], wide[used])

    return Rows((height, *wide.shape[1:]), wide.dtype, make)


def _infrared_share(visible: Array, infrared: Array) -> tuple[Array, Array]:
    """The infrared's share of the structure, and the sign that makes it agree with the visible."""
    first, second = (each - _blur(each, _DETAIL_SIGMA) for each in (visible, infrared))
    energies = [_blur(detail**2, _AREA_SIGMA) for detail in (first, second)]
    noises = [float(np.quantile(energy, _CALM_SHARE)) for energy in energies]
    own, other = (
        np.maximum(energy - _NOISE_MARGIN * noise, 0)
        for energy, noise in zip(energies, noises, strict=True)
    )
    # Contrast counts against each image's own noise, so a clean flash beats a grainy night shot.
    other *= max((noises[0] + _LEAST_ENERGY) / (noises[1] + _LEAST_ENERGY), 1)
    other = np.minimum(other, _AMPLE_ENERGY)
    share = np.clip(2 * (other - own) / (other + own + _LEAST_ENERGY), 0, 1)
    # Foliage is dark to the eye and bright in the infrared, so a shared edge may be reversed.
    correlation = _blur(first * second, _AREA_SIGMA) / np.sqrt(
        (energies[0] + _LEAST_ENERGY) * (energies[1] + _LEAST_ENERGY)
    )
    return _blur(share, _DETAIL_SIGMA), np.tanh(10 * (correlation - _OPPOSED))


def _blur(plane: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(plane, (0, 0), sigma)
