"""`tonemap`, the library's way in."""

from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tonewright.arrays import FLOAT_MAX, Pixels
from tonewright.controls import Controls
from tonewright.errors import InputError
from tonewright.operators import load_operator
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
    `steps` and `seed` are for the `diffusion` operator. `device` is auto, cpu or cuda.
    """
    controls = Controls(exposure, contrast, detail, saturation, highlights, shadows, warmth)
    scene = rgb if isinstance(rgb, Scene) else _scene_of(np.asarray(rgb))
    scene = settle_panorama(scene, panorama)
    loaded = load_operator(operator, model, steps=steps, seed=seed, device=device)
    picture = render(scene, loaded, controls, size=size, full_size=full_size, dtype=dtype)
    is_grey = not isinstance(rgb, Scene) and np.ndim(rgb) == 2
    return picture[..., 1].copy() if is_grey else picture


def _scene_of(array: Pixels) -> Scene:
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
