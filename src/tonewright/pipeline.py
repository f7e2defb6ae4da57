"""The one way through: reduce, operator, lift, apply."""

from dataclasses import replace
from os import PathLike

import cv2
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tonewright.apply import apply
from tonewright.arrays import FLOAT_MAX, Pixels
from tonewright.controls import Controls
from tonewright.errors import InputError
from tonewright.operators import Operator, load_operator, tileable
from tonewright.panorama import looks_like_panorama
from tonewright.quantise import Quantiser
from tonewright.reduce import reduce
from tonewright.repair import finite
from tonewright.scene import Scene

_OUTPUT_TYPES = (np.uint8, np.uint16, np.float32)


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
    dtype: DTypeLike = np.uint8,
) -> Pixels:
    """Turn scene-linear Rec. 709 light, in any unit, into an sRGB picture.

    `rgb` is a float HxW, HxWx3 or premultiplied HxWx4 array, or what `read` returns. The picture
    has the same layout, with straight alpha. `dtype` is uint8, uint16, or float32 from 0 to 1.
    `size` limits the long side. `panorama` joins the left and right edges; None detects it.
    `full_size` runs the `unet` operator on every pixel, as its paper does.
    """
    controls = Controls(exposure, contrast, detail, saturation, highlights, shadows, warmth)
    scene = rgb if isinstance(rgb, Scene) else _scene_of(np.asarray(rgb))
    scene = settle_panorama(scene, panorama)
    picture = render(
        scene, load_operator(operator, model), controls, size=size, full_size=full_size, dtype=dtype
    )
    is_grey = not isinstance(rgb, Scene) and np.ndim(rgb) == 2
    return picture[..., 1].copy() if is_grey else picture


def settle_panorama(scene: Scene, panorama: bool | None = None) -> Scene:
    """Decide `scene.panorama`: by the user's word, else by the file's tags, else by the pixels."""
    if panorama is None:
        panorama = looks_like_panorama(scene.rgb) if scene.panorama is None else scene.panorama
    return replace(scene, panorama=panorama)


def render(
    scene: Scene,
    operator: Operator,
    controls: Controls,
    *,
    size: int | None = None,
    dtype: DTypeLike = np.uint8,
    full_size: bool = False,
    keep_alpha: bool = True,
) -> Pixels:
    """`tonemap` for a loaded scene and operator. Without `keep_alpha` the backdrop is black."""
    pixel_type = np.dtype(dtype)
    if pixel_type not in _OUTPUT_TYPES:
        raise InputError(f"dtype must be uint8, uint16 or float32, not {pixel_type}")
    if size is not None and size < 1:
        raise InputError(f"size must be at least 1, not {size}")
    run = tileable(operator).unlifted if full_size else operator
    field = run(reduce(scene, operator.spec, full_size=full_size, over_black=not keep_alpha))
    alpha = scene.alpha if keep_alpha else None
    if size is None or size >= max(scene.rgb.shape[:2]):
        return apply(scene.rgb, alpha, field, controls, pixel_type)
    # Shrinking the light instead of the picture would make every highlight swell.
    return _shrink(apply(scene.rgb, alpha, field, controls, np.dtype(np.uint16)), size, pixel_type)


def _shrink(picture: Pixels, long_side: int, dtype: np.dtype) -> Pixels:
    height, width = (
        max(1, round(side * long_side / max(picture.shape[:2]))) for side in picture.shape[:2]
    )

    def shrunk(plane: Pixels) -> Pixels:
        return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) / np.float32(65535)

    if picture.shape[2] == 3:
        planes = list(cv2.split(shrunk(picture)))
    else:
        # Weighting by alpha keeps the colour of empty pixels out of the edges.
        opacity = picture[..., 3] / np.float32(65535)
        alpha = shrunk(picture[..., 3].astype(np.float32))
        planes = [shrunk(picture[..., c] * opacity) / np.maximum(alpha, 1e-9) for c in range(3)]
        planes.append(alpha)
    return Quantiser(dtype, width)(planes, slice(0, height))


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
