"""From the arrays that callers have to the pixels that a format holds."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from tonewright.arrays import Pixels
from tonewright.errors import InputError
from tonewright.quantise import Quantiser
from tonewright.strips import for_each_strip

# From this quality up, lossy formats spend the bytes that it takes to keep skies from banding.
KEEPS_DITHER_FROM = 95
# Resampling overshoots white a little, and is clipped. More is linear light or 0 to 255.
_MOST_OVERSHOOT = 2.0


def as_image(array: ArrayLike) -> Pixels:
    """The array as HxWx1, HxWx3 or HxWx4."""
    image = np.asarray(array)
    if image.size == 0 or not (image.ndim == 2 or image.shape[2:] in [(1,), (3,), (4,)]):
        raise InputError(
            f"expected an HxW, HxWx3 or HxWx4 array with pixels, not shape {image.shape}"
        )
    return np.atleast_3d(image)


def as_pillow(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def stored(picture: Pixels, *, deep: bool, alpha: bool) -> Pixels:
    """Contiguous integers: 16-bit where both the picture and the format are `deep`, else 8-bit.

    Without `alpha` the picture is laid over black.
    """
    is_float = picture.dtype.kind == "f"
    if not is_float and picture.dtype.newbyteorder("=") not in (np.uint8, np.uint16):
        raise InputError(f"a picture must be uint8, uint16 or float, not {picture.dtype}")
    if is_float and not -_MOST_OVERSHOOT <= picture.min() <= picture.max() <= _MOST_OVERSHOOT:
        raise InputError(
            "a float picture must hold values from 0 to 1; tone-map linear light first, "
            "or write it as .exr"
        )
    height, width, channels = picture.shape
    dtype = np.dtype(np.uint16 if deep and picture.dtype != np.uint8 else np.uint8)
    flatten = channels == 4 and not alpha
    if picture.dtype == dtype and not flatten:
        # Unlike ascontiguousarray, this also resets the stride of a side of one pixel.
        return picture.ravel().reshape(picture.shape)

    white = np.float32(1 if is_float else np.iinfo(picture.dtype).max)
    quantiser = Quantiser(dtype, width)
    result = np.empty((height, width, 3 if flatten else channels), dtype)

    def convert(strip: slice) -> None:
        values = np.divide(picture[strip], white, dtype=np.float32, order="C").clip(0, 1)
        if flatten:
            values = values[..., :3] * values[..., 3:]
        result[strip] = np.atleast_3d(quantiser(cv2.split(values), strip))

    for_each_strip(height, width, convert)
    return result
