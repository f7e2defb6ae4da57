"""The arrays that callers of the library pass in and get back."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.errors import InputError
from tonewright.image.development import Geometry
from tonewright.image.repair import finite
from tonewright.image.scene import Scene

# Pillow's modes whose arrays are grey, RGB or straight RGBA values.
_PLAIN_MODES = ("L", "RGB", "RGBA", "F", "I;16", "I;16B", "I;16L")
# NumPy's functions whose result is still the same kind of picture.
_RETOUCHING = {
    *("add", "subtract", "multiply", "divide", "floor_divide", "positive", "absolute"),
    *("clip", "minimum", "maximum", "fmin", "fmax", "rint", "floor", "ceil"),
}


def as_array(image: ArrayLike | Scene) -> Array:
    """An array, tensor, Pillow image or scene as HxW, HxWx1, HxWx3 or HxWx4 numbers."""
    try:
        array = np.asarray(_unwrapped(image))
        if array.dtype.name == "bfloat16":
            array = array.astype(np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot take this {type(image).__name__} as an image: {cause}") from error
    if array.dtype.kind not in "buif":
        raise InputError(f"expected an image of real numbers, not this {type(image).__name__}")
    if array.size == 0 or not (array.ndim == 2 or array.shape[2:] in [(1,), (3,), (4,)]):
        raise InputError(
            f"expected an HxW, HxWx1, HxWx3 or HxWx4 array with pixels, not shape {array.shape}"
        )
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _unwrapped(image: Any) -> Any:
    # A caller who holds one of these has imported its library.
    torch, pillow = sys.modules.get("torch"), sys.modules.get("PIL.Image")
    if torch is not None and isinstance(image, torch.Tensor):
        return (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
    if pillow is not None and isinstance(image, pillow.Image) and image.mode not in _PLAIN_MODES:
        if image.mode == "I":
            return image.convert("I;16")
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image


def as_scene(image: ArrayLike | Scene) -> Scene:
    """Take an image of linear floats as a scene, and repair what is not finite."""
    if isinstance(image, Scene):
        return image
    array = np.atleast_3d(as_array(image))
    if array.dtype.kind != "f":
        raise InputError(f"expected linear light as floats, not {array.dtype}")
    array = finite(array)
    if array.itemsize > 4 and max(array.max(), -array.min()) > FLOAT_MAX:
        array = array.clip(-FLOAT_MAX, FLOAT_MAX)
    if array.shape[2] == 1:
        array = np.broadcast_to(array, (*array.shape[:2], 3))
    return Scene(array[..., :3], array[..., 3] if array.shape[2] == 4 else None)


@dataclass(frozen=True)
class Finish:
    """What `tonemap` did that the pixels do not show."""

    gamut: str = "srgb"
    geometry: Geometry = field(default_factory=Geometry)
    panorama: bool | None = None


class Picture(np.ndarray):
    """An array that keeps its `Finish` when it is sliced, copied, scaled, blended or clipped.

    Anything else gives a plain array: a power, for one, is how a caller makes light of it.
    """

    finish: Finish | None = None

    def __array_finalize__(self, original: Any) -> None:
        self.finish = finish_of(original)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        if return_scalar:
            return plain[()]
        if context and context[0].__name__ in _RETOUCHING and self.finish is not None:
            return marked(plain, self.finish)
        return plain


def marked(pixels: Array, finish: Finish) -> Array:
    """Attach `finish` to the pixels. Integers with the default finish stay a plain array."""
    if pixels.dtype.kind != "f" and finish == Finish():
        return pixels
    picture = pixels.view(Picture)
    picture.finish = finish
    return picture


def finish_of(pixels: object) -> Finish | None:
    return pixels.finish if isinstance(pixels, Picture) else None
