"""The one way through: reduce, operator, lift, apply."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import DTypeLike

from tonewright.apply import applied
from tonewright.arrays import Pixels
from tonewright.colour import Planes
from tonewright.controls import Controls
from tonewright.errors import InputError
from tonewright.field import ToneField
from tonewright.operators import Operator, tileable
from tonewright.panorama import looks_like_panorama
from tonewright.quantise import Quantiser
from tonewright.reduce import reduce
from tonewright.rows import Rows, whole
from tonewright.scene import AnyScene, Scene
from tonewright.shrink import area_average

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
    run = tileable(operator).unlifted if full_size else operator
    field = run(reduce(scene, operator.spec, full_size=full_size, over_black=not keep_alpha))
    return whole(
        rendered(scene, field, controls, size=size, dtype=np.dtype(dtype), keep_alpha=keep_alpha)
    )


def rendered(
    scene: AnyScene,
    field: ToneField,
    controls: Controls,
    *,
    size: int | None,
    dtype: np.dtype,
    keep_alpha: bool,
) -> Rows:
    """The picture that the field gives, rendered as its rows are asked for."""
    if dtype not in _OUTPUT_TYPES:
        raise InputError(f"dtype must be uint8, uint16 or float32, not {dtype}")
    if size is not None and size < 1:
        raise InputError(f"size must be at least 1, not {size}")
    alpha = scene.alpha if keep_alpha else None
    if size is None or size >= max(scene.rgb.shape[:2]):
        return applied(scene.rgb, alpha, field, controls, dtype)
    # Shrinking the light instead of the picture would make every highlight swell.
    return _shrunk(applied(scene.rgb, alpha, field, controls, np.dtype(np.float32)), size, dtype)


def _shrunk(picture: Rows, long_side: int, dtype: np.dtype) -> Rows:
    shape, channels = (len(picture), picture.shape[1]), picture.shape[2]
    height, width = (max(1, round(side * long_side / max(shape))) for side in shape)

    def weighted(strip: slice) -> Planes:
        planes = cv2.split(picture[strip])
        # Weighting by alpha keeps the colour of empty pixels out of the edges.
        return planes if channels == 3 else [*(each * planes[3] for each in planes[:3]), planes[3]]

    totals = area_average(weighted, channels, shape, (height, width))
    quantiser = Quantiser(dtype, width)

    def make(strip: slice) -> Pixels:
        planes = list(totals[:, strip])
        if channels == 4:
            planes[:3] = [each / np.maximum(planes[3], 1e-9) for each in planes[:3]]
        return quantiser(planes, strip)

    return Rows((height, width, channels), dtype, make)
