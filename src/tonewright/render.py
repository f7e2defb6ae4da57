"""The one way through: reduce, operator, lift, apply."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import DTypeLike

from tonewright.apply import apply
from tonewright.arrays import Pixels
from tonewright.controls import Controls
from tonewright.errors import InputError
from tonewright.operators import Operator, tileable
from tonewright.panorama import looks_like_panorama
from tonewright.quantise import Quantiser
from tonewright.reduce import reduce
from tonewright.scene import Scene

_OUTPUT_TYPES = (np.uint8, np.uint16, np.float32)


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
