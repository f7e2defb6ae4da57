"""Sharpen a finished picture's edges, and leave its noise and smooth areas alone.

This is an unsharp mask on luma. It acts where nearby gradients share a direction, as those of
noise do not, and a pixel hardly passes its neighbours' range, so no rim forms. It measures nothing
of the whole picture, so strips, regions and the frames of a clip all agree.
"""

from typing import Any

import cv2
import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.quantise import Quantiser, quantise
from tonewright.image.rows import Image, Rows
from tonewright.image.scene import AnyScene
from tonewright.image.strips import widened

RAW_AMOUNT = 1.0
REACH = 4
"""A pixel depends on those that are up to this far from it."""
_LUMA = np.array([[0.299, 0.587, 0.114, 0]], np.float32)
# The detail between these two blurs is strengthened. Anything finer is mostly grain.
_BLURS = ((3, 3), 0.55), ((7, 7), 1.3)
_GAIN = 1.6
_WINDOW = np.full(7, 1 / 7, np.float32)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
# Gradients, in white per pixel. Weaker ones never make an edge, and stronger ones are never noise.
_FAINTEST_EDGE, _STRONGEST_NOISE = 0.6 / 255, 5 / 255
# Sharpening fades in between these ratios of the gradient's power across an edge to that along it.
_EDGE_FROM, _EDGE_AT = 3.0, 7.0
# How far a pixel may pass its brightest or darkest neighbour.
_MOST_RIM = 2 / 255


def amount_for(scene: AnyScene, amount: float | None) -> float:
    """The amount that was set, or else the default for this scene."""
    if amount is not None:
        return amount
    return RAW_AMOUNT if "raw" in scene.metadata else 0.0


def sharpened(
    picture: Image, amount: float, dtype: np.dtype, corner: tuple[int, int] = (0, 0)
) -> Rows:
    """Sharpen float32 RGB or straight RGBA, and round it to `dtype`.

    `corner` is the row and column of the first pixel, if this is a part of a larger picture.
    """
    height, width, channels = picture.shape
    quantiser = Quantiser(dtype, width, corner[1])

    def make(strip: slice) -> Array:
        rows, inner = widened(strip, REACH, height)
        pixels = picture[rows]
        luma = cv2.transform(pixels, _LUMA[:, :channels])
        # What lies under an empty pixel is no part of the picture.
        opacity = cv2.erode(pixels[..., 3], _NEIGHBOURS, iterations=REACH) if channels > 3 else None
        planes = (
            pixels,
            luma,
            np.subtract(*(cv2.GaussianBlur(luma, *blur) for blur in _BLURS)),
            cv2.erode(luma, _NEIGHBOURS),
            cv2.dilate(luma, _NEIGHBOURS),
            _structure_tensor(luma),
        )
        return run(
            _sharpen,
            np.empty((strip.stop - strip.start, width, channels), dtype),
            *(each[inner] for each in planes),
            _GAIN * amount * (1 if opacity is None else opacity[inner]),
            *quantiser.rounding(slice(strip.start + corner[0], strip.stop + corner[0])),
        )

    return Rows(picture.shape, dtype, make)


def _structure_tensor(luma: Array) -> Array:
    """The local means of the gradient's products: xx, xy and yy."""
    across, down = (cv2.Sobel(luma, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    products = run(_products, np.empty((*luma.shape, 3), np.float32), across, down)
    return cv2.sepFilter2D(products, -1, _WINDOW, _WINDOW)


def _products(x: Any, y: Any) -> list[Any]:
    return [x * x, x * y, y * y]


def _sharpen(
    pixel: Planes,
    luma: Any,
    detail: Any,
    darkest: Any,
    brightest: Any,
    tensor: Planes,
    gain: Any,
    *rounding: Any,
) -> list[Array]:
    """The kernel: add `detail` where the tensor shows an edge, within the neighbours' range."""
    xx, xy, yy = tensor
    spread = np.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)
    across, along = (xx + yy + spread) / 2, (xx + yy - spread) / 2
    noise = np.clip(along, _FAINTEST_EDGE**2, _STRONGEST_NOISE**2)
    share = np.clip((across / noise - _EDGE_FROM) / (_EDGE_AT - _EDGE_FROM), 0, 1)
    wanted = detail * gain * share
    change = np.clip(wanted, darkest - luma - _MOST_RIM, brightest - luma + _MOST_RIM)
    return quantise(*rounding, *(each + change for each in pixel[:3]), *pixel[3:])
