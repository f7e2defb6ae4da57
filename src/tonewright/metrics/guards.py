"""Artefact guards: measurements of faults that a good TMQI can hide."""

from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array

_HEIGHT, _WIDTH = 768, 1024
_HORIZON = _HEIGHT // 2
_SUN_ROW, _SUN_COLUMN = 150, 150
# From 4 px above the horizon upward, and 400 px or more from the sun.
_OPEN_SKY = np.s_[: _HORIZON - 3, _SUN_COLUMN + 400 :]


class Sky(NamedTuple):
    """The horizon scene's open sky, in 8-bit luma levels."""

    halo: float
    """The span of its row means."""
    blotches: float
    """The span of the sky after a blur that removes noise."""
    noise: float
    brightest: float


def luma(picture: Array) -> Array:
    """Rec. 601 luma, in the picture's own levels."""
    return picture @ np.array([0.299, 0.587, 0.114])


def octave_noise(height: int, width: int, rng: np.random.Generator) -> Array:
    """Noise of unit deviation with equal energy per octave."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    white = np.fft.rfft2(rng.standard_normal((height, width)))
    noise = np.fft.irfft2(white / frequency, (height, width))
    return noise / noise.std()


def horizon_scene(sun_radius: float = 40, sky_noise: float = 0, seed: int = 0) -> Array:
    """A flat sky with a sun, over textured ground that is 64 times darker."""
    rng = np.random.default_rng(seed)
    scene = np.exp(0.6 * octave_noise(_HEIGHT, _WIDTH, rng))
    scene[:_HORIZON] = 64 * (1 + sky_noise * rng.standard_normal((_HORIZON, _WIDTH)))
    rows, columns = np.ogrid[:_HEIGHT, :_WIDTH]
    scene[np.hypot(rows - _SUN_ROW, columns - _SUN_COLUMN) < sun_radius] = 2000
    return np.repeat(scene[..., None], 3, axis=2).astype(np.float32)


def measure_sky(picture: Array) -> Sky:
    """Measure a rendition of `horizon_scene`."""
    sky = luma(picture)[_OPEN_SKY]
    smooth = cv2.GaussianBlur(sky, (0, 0), 4)
    return Sky(
        halo=float(np.ptp(sky.mean(axis=1))),
        blotches=float(np.ptp(smooth)),
        noise=float((sky - smooth).std()),
        brightest=float(sky.max()),
    )
