"""Correct a scene's lens, turn it, set it upright and crop it, as a `Geometry` asks."""

import itertools
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from tonewright.arrays import Array, Planes
from tonewright.image.development import AUTO, Geometry
from tonewright.image.kernels.loop import as_float32
from tonewright.image.lens import Profile, marked_corrected, profile_of
from tonewright.image.perspective import SIDE, find_tilt
from tonewright.image.resample import Lookup, area_average, shift, warped
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.rows import Image, cropped, whole
from tonewright.image.scene import AnyScene, SceneT, each_image
from tonewright.options import shape_within

# The camera's upward tilt that a perspective of 1 undoes.
_FULL_TILT = math.radians(35)
# In image diagonals: a 28 mm lens. Another lens needs only another place on the slider.
_FOCAL_LENGTH = 0.65
# A smaller tilt is within the error of finding it, and not worth resampling for.
_UNNOTICED = math.radians(0.15)


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the pixels of a reframed picture come from."""

    shape: tuple[int, int]
    to_source: NDArray[np.float64]
    """A homography on (x, y, 1), with (0, 0) at the outer corner of the first pixel."""

    def locate(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Where these places of the frame lie in the source, once its lens is corrected."""
        across, down, depth = (a * x + b * y + c for a, b, c in self.to_source)
        return across / depth, down / depth


def reframe(scene: SceneT, geometry: Geometry) -> SceneT:
    """The scene with its lens corrected and in the wanted frame, in one resampling."""
    geometry = levelled(scene, geometry)
    lens = _lens_for(scene, geometry)
    is_framed = geometry != Geometry(lens=geometry.lens)
    if lens is None and not is_framed:
        return scene
    placed = placement(scene.rgb.shape[:2], geometry)

    def moved(image: Image) -> Image:
        if lens or geometry.straighten or geometry.perspective:
            return _resampled(image, placed, lens)
        (left, top), (height, width) = placed.to_source[:2, 2].astype(int), placed.shape
        return cropped(image, (slice(top, top + height), slice(left, left + width)))

    scene = each_image(scene, moved)
    if lens is not None:
        scene = marked_corrected(scene, "distortion", "vignetting")
    # Tags that give places in the image no longer hold.
    notes = {"reframed": geometry} if is_framed else {}
    return replace(scene, metadata=scene.metadata | notes, panorama=False)


def levelled(scene: AnyScene, geometry: Geometry) -> Geometry:
    """The geometry with numbers in place of `auto`. Its own turn is added to the one found."""
    if geometry.perspective != AUTO:
        return geometry
    shape = len(scene.rgb), scene.rgb.shape[1]

    def brightness(strip: slice) -> Planes:
        return [cv2.transform(as_float32(scene.rgb[strip]), LUMINANCE_WEIGHTS[None] / 2)]

    small = area_average(brightness, 1, shape, shape_within(shape, SIDE))[0]
    if lens := _lens_for(scene, geometry):
        small = whole(_resampled(small, placement(small.shape, Geometry()), lens))
    roll, convergence = find_tilt(small) or (0, 0)
    tilt = math.atan(convergence * _FOCAL_LENGTH)
    if max(abs(roll), abs(tilt)) < _UNNOTICED:
        return replace(geometry, perspective=0.0)
    return replace(
        geometry,
        straighten=round(min(max(geometry.straighten + math.degrees(roll), -45), 45), 2),
        perspective=round(min(max(tilt / _FULL_TILT, -1), 1), 3),
    )


def source_point(
    scene: AnyScene, geometry: Geometry, point: tuple[float, float]
) -> tuple[float, float]:
    """Where a point of the frame lies in the picture as read. Both are shares of the sides."""
    shape = scene.rgb.shape[:2]
    placed = placement(shape, levelled(scene, geometry))
    x, y = placed.locate(*np.multiply(point, placed.shape[::-1]))
    if lens := _lens_for(scene, geometry):
        x, y = lens.locate(x, y, shape)[:2]
    return float(np.clip(x / shape[1], 0, 1)), float(np.clip(y / shape[0], 0, 1))


def _lens_for(scene: AnyScene, geometry: Geometry) -> Profile | None:
    """The profile, if it is wanted and has distortion or vignetting to correct."""
    lens = profile_of(scene) if geometry.lens else None
    return None if lens is None or (lens.distortion is None and lens.gain is None) else lens


def _resampled(image: Image, placed: Placement, lens: Profile | None) -> Image:
    def locate(x: Array, y: Array) -> Lookup:
        x, y = placed.locate(x, y)
        lookup = Lookup(x, y) if lens is None else lens.locate(x, y, image.shape)
        # Vignetting dims the light, and not its alpha.
        return lookup if len(image.shape) == 3 else lookup._replace(gain=None)

    return warped(image, placed.shape, locate)


def placement(shape: tuple[int, ...], geometry: Geometry) -> Placement:
    """Lay out the frame in a source of this height and width. `auto` must be `levelled` first."""
    height, width = shape
    upright = _upright_to_source(math.hypot(width, height), geometry)
    share, middle = _largest_frame(upright, width, height)
    # The picture never gets more pixels than it had.
    size = [max(1, math.floor(side * min(share, 1) + 1e-6)) for side in (width, height)]
    edges = geometry.edges_in((size[1], size[0]))
    (left, right), (top, bottom) = map(_kept, size, (edges[::2], edges[1::2]))
    step = max(share, 1)
    to_upright = shift(0, middle) @ np.diag([step, step, 1])
    to_upright = to_upright @ shift(left - size[0] / 2, top - size[1] / 2)
    to_source = shift(width / 2, height / 2) @ upright @ to_upright
    return Placement((bottom - top, right - left), to_source)


def _kept(length: int, shares: tuple[float, ...]) -> tuple[int, int]:
    """The start and the stop of a crop, in pixels. At least one is kept."""
    start = min(round(shares[0] * length), length - 1)
    return start, max(round(shares[1] * length), start + 1)


def _upright_to_source(diagonal: float, geometry: Geometry) -> NDArray[np.float64]:
    """The homography of the camera's tilt and then its roll, about the image's centre."""
    tilt, turn = float(geometry.perspective) * _FULL_TILT, math.radians(geometry.straighten)
    cos, sin = math.cos(turn), math.sin(turn)
    foreshortening = -math.sin(tilt) / (_FOCAL_LENGTH * diagonal)
    tilted = np.array([[1, 0, 0], [0, math.cos(tilt), 0], [0, foreshortening, 1]])
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ tilted


def _largest_frame(upright: NDArray[np.float64], width: int, height: int) -> tuple[float, float]:
    """The largest frame of the source's shape that it fills: its scale, and its centre's height."""
    if (upright == np.eye(3)).all():
        return 1, 0
    # Each edge of the source as a line, with a x + b y + c positive inside.
    edges = np.array([[1, 0, width], [-1, 0, width], [0, 1, height], [0, -1, height]]) * (1, 1, 0.5)
    a, b, c = (edges @ upright).T
    reach = (np.abs(a) * width + np.abs(b) * height) / 2
    # An edge allows a scale that is linear in the height, so the best lies where two agree.
    slope, scale = b / reach, c / reach
    heights = [
        (scale[other] - scale[one]) / (slope[one] - slope[other])
        for one, other in itertools.combinations(range(4), 2)
        if slope[one] * slope[other] < 0
    ]
    return max((float((slope * each + scale).min()), float(each)) for each in [0, *heights])
