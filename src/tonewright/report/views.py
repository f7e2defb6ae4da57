"""What a page shows of a scene: its name as text, and previews, crops and maps as data URLs."""

import base64
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import whole
from tonewright.metrics.pictures import full_scale, weighted_sum
from tonewright.options import shape_within

CROP = 160

_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 92),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
# Crops are chosen on a grid of this many cells to a crop's side.
_CELLS = 8


class Crop(NamedTuple):
    label: str
    top: int
    left: int


def visible(text: str) -> str:
    """The text with control characters and undecodable bytes as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def choose_crops(rgb: Array) -> list[Crop]:
    """The brightest and the darkest detail, and the strongest edge. Only the scene decides."""
    light = whole(weighted_sum(rgb, LUMINANCE_WEIGHTS)).clip(0)
    floor = 1e-3 * (light[light > 0].mean() if light.any() else 1)
    stops = np.log2(light + floor)
    cell = CROP // _CELLS
    rows, columns = (side // cell for side in stops.shape)
    if min(rows, columns) < _CELLS:
        return [Crop("Corner", 0, 0)]
    cells = stops[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    windows = np.lib.stride_tricks.sliding_window_view(cells.mean(axis=(1, 3)), (_CELLS, _CELLS))
    level, spread = windows.mean(axis=(2, 3)), windows.std(axis=(2, 3))
    # The spread draws a crop away from a bare sky or an empty backdrop.
    merits = {"Highlights": level + spread, "Shadows": spread / 2 - level, "Edge": spread}
    crops, taken = [], np.zeros(level.shape)
    for label, merit in merits.items():
        row, column = map(int, np.unravel_index(np.argmax(merit - 1000 * taken), merit.shape))
        crops.append(Crop(label, row * cell, column * cell))
        near = (slice(max(at - _CELLS // 2, 0), at + _CELLS // 2 + 1) for at in (row, column))
        taken[tuple(near)] = 1
    return crops


def preview(picture: Array, long_side: int) -> str:
    return _encoded(_shrink(picture, long_side), full_scale(picture), "jpeg", _JPEG)


def crop(picture: Array, place: Crop) -> str:
    """Lossless, so that any artefact in it is the method's own."""
    window = picture[place.top : place.top + CROP, place.left : place.left + CROP]
    return _encoded(window, full_scale(picture), "png", (cv2.IMWRITE_PNG_COMPRESSION, 6))


def fidelity_preview(fidelity: Array, long_side: int) -> str:
    """White where the scene's structure is kept, black where it is lost or invented."""
    return _encoded(_shrink(fidelity, long_side), 1, "jpeg", _JPEG)


def _shrink(image: Array, long_side: int) -> Array:
    size = shape_within(image.shape, long_side)[::-1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _encoded(image: Array, white: float, kind: str, options: tuple[int, ...]) -> str:
    bgr = cv2.convertScaleAbs(image[..., ::-1] if image.ndim == 3 else image, alpha=255 / white)
    return data_url(f"image/{kind}", cv2.imencode(f".{kind}", bgr, options)[1].tobytes())


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
