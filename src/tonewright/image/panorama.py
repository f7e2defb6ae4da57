"""360 degree panoramas: recognising an untagged one, filtering across the seam, and views."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import luminance
from tonewright.image.rows import Image, columns_of
from tonewright.image.scene import Scene

_SAMPLES = 128
_MIN_HEIGHT = 32
# In natural-log units: less variation than this is a plain backdrop.
_PLAIN = 0.02
# What is blank differs from the corners by less than this share of what the picture does.
_BLANK = 0.1
# As a share of the height. A circle that touches the edge narrows by two thirds over these columns.
_NARROWING = 0.15


def looks_like_panorama(rgb: Image) -> bool:
    """Whether the image is exactly 2:1, with textured edges that match and poles that converge."""
    if not poles_converge(rgb):
        return False
    floor = _floor(rgb)
    columns = columns_of(rgb, telling_columns(rgb.shape[1]))
    if _has_blank_surround(columns):
        return False
    first, last, near_first, near_last = (_profile(column, floor) for column in columns)
    # A backdrop's falloff shifts whole columns; only texture changes their shape.
    texture = (_roughness(first - near_first) + _roughness(last - near_last)) / 2
    seam = float(np.abs(first - last).mean())
    return texture > _PLAIN and seam < 2 * texture and _roughness(first - last) < 0.8 * texture


def poles_converge(rgb: Image) -> bool:
    """Whether the image is 2:1 and its top and bottom rows are smooth. It reads only five rows."""
    height, width = rgb.shape[:2]
    if width != 2 * height or height < _MIN_HEIGHT:
        return False
    floor = _floor(rgb)
    # Near a pole, a whole row shows one small spot, so it barely changes from pixel to pixel.
    poles, horizon = (
        np.mean([_roughness(_profile(rgb[row : row + 1][0], floor)) for row in rows])
        for rows in ((0, height - 1), (height * eighth // 8 for eighth in (3, 4, 5)))
    )
    return bool(poles < 0.6 * horizon)


def telling_columns(width: int) -> list[int]:
    """The columns that `looks_like_panorama` reads: the edges, and one a little in from each."""
    return [0, -1, width // 16, -1 - width // 16]


def _has_blank_surround(columns: list[Array]) -> bool:
    """Whether the picture narrows toward both edges, within blank corners, as two fisheyes do.

    Such edges match and such poles are plain, but only because there is nothing there.
    """
    light = np.stack([_shrunk(_luminance(column)) for column in columns])
    tenth = light.shape[1] // 10
    corners = np.r_[:tenth, -tenth:0]
    departure = np.abs(light - np.median(light[:, corners]))
    is_blank = departure <= _BLANK * np.median(departure[2:, 3 * tenth : -3 * tenth])
    narrowing = is_blank[:2].mean(axis=1) - is_blank[2:].mean(axis=1)
    return bool(is_blank[:, corners].mean() > 0.9 and narrowing.min() > _NARROWING)


def _floor(rgb: Image) -> float:
    """A little light, in the image's unit, to add before taking logarithms."""
    middle = len(rgb) // 2
    return 1e-4 * float(_luminance(rgb[middle : middle + 1][0]).mean(dtype=np.float64)) + 1e-30


def _profile(line: Array, floor: float) -> Array:
    """The log luminance along a row or column, at a few places."""
    return _shrunk(np.log(_luminance(line).astype(np.float64) + floor))


def _shrunk(row: Array) -> Array:
    return cv2.resize(row, (min(_SAMPLES, row.size), 1), interpolation=cv2.INTER_AREA)[0]


def _roughness(profile: Array) -> float:
    return float(np.abs(np.diff(profile)).mean())


def _luminance(line: Array) -> Array:
    return luminance(np.ascontiguousarray(line[None], np.float32))


def perspective_view(panorama: Array, size: int, yaw: float, pitch: float, fov: float) -> Array:
    """A pinhole view of an equirectangular image. Angles are in radians; pitch is upward."""
    across = ((np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1) * math.tan(fov / 2)
    right, down = np.meshgrid(across, across)
    up = math.sin(pitch) - down * math.cos(pitch)
    ahead = math.cos(pitch) + down * math.sin(pitch)
    height, width = panorama.shape[:2]
    columns = ((np.arctan2(right, ahead) + yaw) / math.tau + 0.5) % 1 * width - 0.5
    rows = (0.5 - np.arctan2(up, np.hypot(right, ahead)) / math.pi) * height - 0.5
    rows = rows.clip(0, height - 1)
    return cv2.remap(panorama, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def with_margin(plane: Array, margin: int) -> Array:
    """The plane, continued across its seam by `margin` columns on each side."""
    return np.pad(plane, [(0, 0), (margin, margin)], "wrap")


def across_seam(run: Callable[..., Array], margin: int, *planes: Array) -> Array:
    """Run a filter that sees `margin` columns past the seam. With 0, it sees the planes alone."""
    if not margin:
        return run(*planes)
    return run(*(with_margin(plane, margin) for plane in planes))[:, margin:-margin]


def settle_panorama(scene: Scene, panorama: bool | None = None) -> Scene:
    """Decide `scene.panorama`: by the user's word, else by the file's tags, else by the pixels."""
    if panorama is None:
        panorama = looks_like_panorama(scene.rgb) if scene.panorama is None else scene.panorama
    return replace(scene, panorama=panorama)
