"""Tone-structure decomposition, and the two conditions. Images are planes of luma, 0 to 1."""

import math
from functools import singledispatch
from typing import Any, NamedTuple

import cv2

from tonewright.arrays import Array

# The sigma and radius of the 7x7 window of Mittal et al. 2012.
WINDOW = (7 / 6, 3)
# Variation under two 8-bit levels is not raised to full strength, so noise stays faint.
STABILISER = 2 / 255
# The square root's gradient is infinite at 0.
_LEAST_VARIANCE = 1e-7


class Decomposition(NamedTuple):
    """The image is exactly mean + deviation x structure."""

    mean: Any
    deviation: Any
    structure: Any
    """Mean-subtracted, contrast-normalised (MSCN) coefficients."""


class Conditions(NamedTuple):
    """All that the model is told about the picture to make: its structure and its blurred luma."""

    structure: Array
    luma: Array


@singledispatch
def blur(image: Any, sigma: float, radius: int | None = None) -> Array:
    """A Gaussian blur, with the edges repeated. `model.py` registers one for tensors."""
    side = 2 * (radius or math.ceil(3 * sigma)) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)


def local_moments(image: Array) -> tuple[Array, Array]:
    """The mean and the variance under the 7x7 window. Rounding can make a variance negative."""
    mean = blur(image, *WINDOW)
    return mean, blur(image**2, *WINDOW) - mean**2


def decompose(image: Any) -> Decomposition:
    """Split an array or a tensor into tone, the local mean and deviation, and structure (TSD)."""
    centred = image - 0.5
    mean, variance = local_moments(centred)
    deviation = variance.clip(min=_LEAST_VARIANCE) ** 0.5 + STABILISER
    return Decomposition(mean + 0.5, deviation, (centred - mean) / deviation)


def conditions_of(photograph: Array, sigma: float) -> Conditions:
    """A photograph's structure, and its luma blurred by `sigma`."""
    return Conditions(decompose(photograph).structure, blur(photograph, sigma))
