"""Training views: square cuts of HDR luminance, made as hard as real captures."""

import math

import cv2
import numpy as np

from tonewright.arrays import Floats, smoothstep
from tonewright.image.panorama import perspective_view
from tonewright.image.rgb import srgb_to_linear


def is_panorama(image: Floats) -> bool:
    return bool(image.shape[1] == 2 * image.shape[0])


def random_crop(image: Floats, size: int, rng: np.random.Generator, least: float = 0.4) -> Floats:
    """A square of at least this share of the short side, scaled to `size`."""
    short = min(image.shape[:2])
    side = int(rng.integers(min(max(size, least * short), short), short + 1))
    top, left = (rng.integers(extent - side + 1) for extent in image.shape[:2])
    square = image[top : top + side, left : left + side]
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)


def random_view(image: Floats, size: int, rng: np.random.Generator) -> Floats:
    if is_panorama(image):
        yaw, pitch, fov = np.radians([rng.uniform(0, 360), rng.normal(0, 12), rng.uniform(55, 105)])
        view = perspective_view(image, size, float(yaw), float(pitch), float(fov))
    else:
        view = random_crop(image, size, rng)
    return view[:, ::-1] if rng.random() < 0.5 else view


def with_power(view: Floats, power: float) -> Floats:
    """The view with its range, in stops, times this."""
    mean = view.mean() or 1
    return mean * (view / mean) ** np.float32(power)


def with_opening(room: Floats, outside: Floats, rng: np.random.Generator) -> Floats:
    """Cut a window into one view and show another through it, much brighter, with lens glare."""
    size = len(room)
    height, width = (rng.uniform(0.15, 0.6, 2) * size).astype(int)
    top, left = rng.integers(size - height), rng.integers(size - width)
    opening = np.zeros_like(room)
    opening[top : top + height, left : left + width] = 1
    ratio = math.exp(rng.uniform(2, 6)) * typical(room) / typical(outside)
    daylight = outside * opening * np.float32(ratio)
    glare = cv2.GaussianBlur(daylight, (0, 0), size / 50) * np.float32(rng.uniform(0, 0.01))
    return room * (1 - opening) + daylight + glare


def with_noise(view: Floats, rng: np.random.Generator) -> Floats:
    """Add sensor noise that drowns the darkest part of the view."""
    deviation = 0.4 * float(np.quantile(view, rng.uniform(0.02, 0.5)))
    return np.maximum(view + deviation * rng.standard_normal(view.shape, np.float32), 0)


def typical(view: Floats) -> float:
    return float(np.sqrt(view).mean() ** 2) + 1e-12


def undone(photograph: Floats, rng: np.random.Generator) -> Floats:
    """Light that a camera might have turned into this luma: brighter regions and highlights."""
    size = len(photograph)
    luma = photograph.astype(np.float32)
    regions = cv2.bilateralFilter(luma, 7, 0.15, size / 32)
    start = rng.uniform(0.25, 0.9)
    # A camera spends less of its range on highlights that fill more of the frame.
    bright = smoothstep(luma + rng.random() * (regions - luma), start, 1.05)
    stops = rng.uniform(0.5, 5 - 3 * min(3 * float(bright.mean()), 1))
    stretch = (regions + 0.05) ** np.float32(rng.uniform(0, 0.5))
    return (srgb_to_linear(luma) * stretch * 2 ** (stops * bright)).astype(np.float32)


def halves(images: list[Floats], size: int) -> list[Floats]:
    """Each image cut in two across its long side, and each half rescaled to a square."""
    return [
        cv2.resize(half, (size, size), interpolation=cv2.INTER_AREA)
        for image in images
        for half in np.array_split(image, 2, axis=int(image.shape[1] >= image.shape[0]))
        if half.size
    ]
