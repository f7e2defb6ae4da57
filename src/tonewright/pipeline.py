"""`tonemap`, the library's way in."""

from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tonewright.arrays import FLOAT_MAX, Pixels
from tonewright.catalogue import load_operator
from tonewright.controls import Controls
from tonewright.errors import InputError
from tonewright.operators import Locked, lockable, untrimmed
from tonewright.reduce import reduce
from tonewright.render import render, settle_panorama
from tonewright.repair import finite
from tonewright.scene import Scene


def tonemap(
    rgb: ArrayLike | Scene,
    operator: str = "natural",
    *,
    model: str | PathLike[str] | None = None,
    exposure: float = 0.0,
    contrast: float = 1.0,
    detail: float = 1.0,
    saturation: float = 1.0,
    highlights: float = 0.0,
    shadows: float = 0.0,
    warmth: float = 0.0,
    size: int | None = None,
    panorama: bool | None = None,
    full_size: bool = False,
    match: ArrayLike | Scene | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: DTypeLike = np.uint8,
) -> Pixels:
    """Turn scene-linear Rec. 709 light, in any unit, into an sRGB picture.

    `rgb` is a float HxW, HxWx3 or premultiplied HxWx4 array, or what `read` returns. The picture
    has the same layout, with straight alpha. `dtype` is uint8, uint16, or float32 from 0 to 1.
    `size` limits the long side. `panorama` joins the left and right edges; None detects it.
    `full_size` runs the `unet` operator on every pixel, as its paper does.
    `match` is an image in the same unit, whose curve and global quantities are used.
    `steps` and `seed` are for the `diffusion` operator. `device` is auto, cpu or cuda.
    """
    controls = Controls(exposure, contrast, detail, saturation, highlights, shadows, warmth)
    scene = settle_panorama(_scene_of(rgb), panorama)
    loaded = load_operator(operator, model, steps=steps, seed=seed, device=device)
    if match is not None:
        if full_size:
            raise InputError("match does not go with full_size")
        reference = reduce(settle_panorama(_scene_of(match), panorama), untrimmed(loaded.spec))
        if not reference.coverage.any():
            raise InputError("the image to match is all black")
        loaded = Locked(lockable(loaded), lockable(loaded).meter(reference))
    picture = render(scene, loaded, controls, size=size, full_size=full_size, dtype=dtype)
    is_grey = not isinstance(rgb, Scene) and np.ndim(rgb) == 2
    return picture[..., 1].copy() if is_grey else picture


def _scene_of(image: ArrayLike | Scene) -> Scene:
    if isinstance(image, Scene):
        return image
    array = np.asarray(image)
    if array.size == 0 or not (array.ndim == 2 or array.shape[2:] in [(3,), (4,)]):
        raise InputError(
            f"expected an HxW, HxWx3 or HxWx4 array with pixels, not shape {array.shape}"
        )
    if array.dtype.kind != "f":
        raise InputError(f"expected linear light as floats, not {array.dtype}")
    array = finite(array)
    if array.itemsize > 4 and max(array.max(), -array.min()) > FLOAT_MAX:
        array = array.clip(-FLOAT_MAX, FLOAT_MAX)
    if array.ndim == 2:
        array = np.broadcast_to(array[..., None], (*array.shape, 3))
    return Scene(array[..., :3], array[..., 3] if array.shape[2] == 4 else None)
