"""Rec. 709 RGB: its luminance, and the sRGB encoding."""

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array, Planes

LUMINANCE_WEIGHTS = np.array([0.2126, 0.7152, 0.0722])
_WEIGHTS = LUMINANCE_WEIGHTS.astype(np.float32)
# A float file may overshoot white a little.
_BRIGHTEST_PICTURE = 1.1


def luminance(rgb: Array) -> Array:
    """Rec. 709 luminance of float32 linear RGB, never negative."""
    return np.maximum(cv2.transform(rgb, _WEIGHTS[None]), 0)


def luminance_of(planes: Planes) -> Array:
    """Luminance from three planes, in a form that a kernel can run."""
    red, green, blue = (weight * plane for weight, plane in zip(_WEIGHTS, planes, strict=True))
    return np.clip(red + green + blue, 0, FLOAT_MAX)


def is_hdr(rgb: Array) -> bool:
    """Whether float32 linear RGB is brighter than a finished picture can be."""
    return bool(luminance(rgb).max() > _BRIGHTEST_PICTURE)


def srgb_to_linear(encoded: Array) -> Array:
    """Decode sRGB values from 0 to 1 (IEC 61966-2-1)."""
    power = ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4
    return np.where(encoded <= 0.04045, encoded / 12.92, power)


def linear_to_srgb(linear: Array) -> Array:
    """Encode linear values from 0 to 1 as sRGB (IEC 61966-2-1)."""
    power = 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055
    return np.where(linear <= 0.0031308, linear * 12.92, power)
