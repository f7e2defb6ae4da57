"""From the arrays that callers have to the pixels that a format holds."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image as Pillow
from PIL import ImageColor

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.conversion import as_array
from tonewright.image.quantise import Colour, Quantiser
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear
from tonewright.image.rows import Image, Rows, anywhere
from tonewright.io.colorspace.primaries import from_rec709

BLACK = (0.0, 0.0, 0.0)
# From this quality up, lossy formats spend the bytes that it takes to keep skies from banding.
KEEPS_DITHER_FROM = 95
# Resampling overshoots white a little, and is clipped. More is linear light or 0 to 255.
_MOST_OVERSHOOT = 2.0


def as_image(array: ArrayLike | Rows) -> Image:
    """The array as HxWx1, HxWx3 or HxWx4."""
    return array if isinstance(array, Rows) else np.atleast_3d(as_array(array))


def as_pillow(pixels: Array) -> Pillow.Image:
    return Pillow.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def as_light(picture: Array, gamut: str) -> Array:
    """The linear Rec. 709 light that a float picture shows, with premultiplied alpha."""
    light = picture.astype(np.float32)
    light[..., :3] = srgb_to_linear(light[..., :3])
    if light.shape[2] > 1 and (matrix := from_rec709(gamut)) is not None:
        light[..., :3] = light[..., :3] @ np.linalg.inv(matrix).T
    if light.shape[2] == 4:
        light[..., :3] *= light[..., 3:]
    return light


def white_of(picture: Image) -> np.float32:
    """The value that stands for white in this array. Raises if it cannot be a picture."""
    is_float = picture.dtype.kind == "f"
    if not is_float and picture.dtype.newbyteorder("=") not in (np.uint8, np.uint16):
        raise InputError(f"a picture must be uint8, uint16 or float, not {picture.dtype}")
    if is_float and anywhere(picture, lambda part: not np.abs(part).max() <= _MOST_OVERSHOOT):
        raise InputError(
            "a float picture must hold values from 0 to 1; tone-map linear light first, "
            "or write it as .exr"
        )
    return np.float32(1 if is_float else np.iinfo(picture.dtype).max)


def parse_colour(text: str, gamut: str = "srgb") -> Colour:
    """A CSS colour as display values from 0 to 1, in the picture's gamut."""
    try:
        *levels, alpha = ImageColor.getcolor(text, "RGBA")  # type: ignore[misc]
    except (ValueError, TypeError, AttributeError):
        levels, alpha = [], 0
    if alpha != 255 or max(levels) > 255:
        raise InputError(
            f"background must be an opaque colour such as white or #336699, not {text!r}"
        )
    colour = np.divide(levels, 255)
    if (matrix := from_rec709(gamut)) is not None:
        colour = linear_to_srgb(matrix @ srgb_to_linear(colour))
    red, green, blue = colour.tolist()
    return red, green, blue


def as_levels(pixels: Array, white: np.float32, background: Colour | None) -> Array:
    """The pixels as floats from 0 to 1, laid over the background if there is one."""
    levels = np.divide(pixels, white, dtype=np.float32, order="C").clip(0, 1)
    if background is None or levels.shape[2] != 4:
        return levels
    alpha = levels[..., 3:]
    return levels[..., :3] * alpha + np.array(background, np.float32) * (1 - alpha)


def stored(picture: Image, *, deep: bool, background: Colour | None) -> Image:
    """The picture as integers: 16-bit where both the picture and the format are `deep`, else 8-bit.

    With a `background`, the picture is laid over it as a browser would, and has no alpha.
    """
    white = white_of(picture)
    height, width, channels = picture.shape
    dtype = np.dtype(np.uint16 if deep and picture.dtype != np.uint8 else np.uint8)
    flatten = channels == 4 and background is not None
    if picture.dtype == dtype and not flatten:
        return picture

    quantiser = Quantiser(dtype, width)

    def convert(strip: slice) -> Array:
        return quantiser(cv2.split(as_levels(picture[strip], white, background)), strip)

    return Rows((height, width, 3 if flatten else channels), dtype, convert)
