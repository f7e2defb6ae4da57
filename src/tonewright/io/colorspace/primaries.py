"""Matrices between linear Rec. 709 and the linear RGB of other colour spaces."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.io.refusals import UnknownColorspace

# Chromaticities are the CIE x and y of red, green, blue and white.
D50, D65 = (0.3457, 0.3585), (0.3127, 0.3290)
_ACES_WHITE = (0.32168, 0.33767)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
REC709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65)
REC2020 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65)
DISPLAY_P3 = (*_P3, *D65)
DCI_P3 = (*_P3, 0.314, 0.351)
ADOBE_RGB = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *D65)
PROPHOTO = (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001, *D50)
AP0 = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.0770, *_ACES_WHITE)
AP1 = (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, *_ACES_WHITE)
XYZ = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)
# What a picture can be made for. Both have the sRGB curve.
_OUTPUT_GAMUTS = {"srgb": REC709, "p3": DISPLAY_P3}

BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
# Files round their chromaticities; closer than this is the same colour space.
_SAME = 5e-4
# No eye adapts further, and an infrared camera's "white" would reverse a channel.
_CONE_RATIOS = (0.1, 10)


def to_rec709(chromaticities: Sequence[float]) -> Array | None:
    """The matrix, with Bradford adaptation of the white to D65. None when nothing would change."""
    if np.allclose(chromaticities, REC709, rtol=0, atol=_SAME):
        return None
    from_xyz = np.linalg.inv(to_xyz(REC709))
    if np.allclose(chromaticities, XYZ, rtol=0, atol=_SAME):
        # The equal-energy "white" only says that the channels are X, Y and Z: it is no illuminant.
        return from_xyz
    with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(all="raise"):
        source = to_xyz(chromaticities)
        matrix = from_xyz @ adaptation(source.sum(axis=1)) @ source
        if np.abs(matrix).max() < 1e3:
            return matrix
    raise UnknownColorspace("its chromaticities describe no colour space")


def from_rec709(gamut: str) -> Array | None:
    """The matrix from linear Rec. 709 to the gamut's linear RGB. None when nothing would change."""
    if gamut not in _OUTPUT_GAMUTS:
        raise InputError(f"unknown gamut {gamut!r}; choose from {', '.join(_OUTPUT_GAMUTS)}")
    matrix = to_rec709(_OUTPUT_GAMUTS[gamut])
    return None if matrix is None else np.linalg.inv(matrix)


def distance(first: Array | None, second: Array | None) -> float:
    """The largest difference between two matrices, where None is the one that changes nothing."""
    first, second = (np.eye(3) if each is None else each for each in (first, second))
    return float(np.abs(first - second).max())


def adaptation(white: Array) -> Array:
    """The Bradford matrix that takes CIE XYZ seen under this white, itself in XYZ, to D65."""
    cones = (BRADFORD @ white) / (BRADFORD @ to_xyz(REC709).sum(axis=1))
    return np.linalg.inv(BRADFORD) @ np.diag(1 / cones.clip(*_CONE_RATIOS)) @ BRADFORD


def to_xyz(chromaticities: Sequence[float]) -> Array:
    """The matrix from linear RGB with these chromaticities to CIE XYZ."""
    x, y = np.reshape(np.asarray(chromaticities, np.float64), (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])
