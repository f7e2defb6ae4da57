"""A quick likeness of a view, for while a slider moves.

A new frame or white balance needs passes over the whole image, and the operator again. Until those
are done, a draft borrows the field of the settings before, is rendered in that field's own frame,
and is then moved into the new one.
"""

import math
import mmap
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from tonewright.arrays import FLOAT_MAX, Floats, Pixels
from tonewright.image.lens import Profile
from tonewright.image.reframe import Placement, each_image
from tonewright.image.rows import whole
from tonewright.image.scene import Scene
from tonewright.image.strips import for_each_strip
from tonewright.image.warp import shift
from tonewright.tone.field import ToneField
from tonewright.tone.framing import EMPTY_ALPHA

# Two cores render this many within a slider's 100 ms, with time left to show them.
DRAFT_PIXELS = 400_000
# So many times more are still in time, where that saves a step.
SLACK = 1.5
# OpenCV addresses pixels with 16 bits.
_LONGEST_WARPED_SIDE = 30_000
# Rendering looks a little past its region.
_MARGIN = 4
_LENS_GRID = 8
_LEAST_COVER = 0.9

Box = tuple[int, int, int, int]
"""Left, top, width and height."""
Homography = NDArray[np.float64]
_LARGEST_ROOT = np.float32(0.999 * FLOAT_MAX**0.25)


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a draft is rendered: a region of a canvas that holds the field's frame, scaled down."""

    canvas: tuple[int, int]
    frame: tuple[slice, slice]
    region: tuple[slice, slice]
    region_to_source: Homography
    view_to_region: Homography | None
    """None if the region is the view."""
    view_size: tuple[int, int]
    box: Box

    @property
    def region_size(self) -> tuple[int, int]:
        rows, columns = self.region
        return columns.stop - columns.start, rows.stop - rows.start

    @property
    def source_scale(self) -> float:
        """The draft's pixels to one of the source's."""
        return 1 / math.hypot(*self.region_to_source[:2, 0] / self.region_to_source[2, 2])


def lay_out(box: Box, wanted: Placement, of_field: Placement) -> Layout:
    """Plan a draft of this box of the wanted frame, with a field that was made for another."""
    affordable = math.sqrt(DRAFT_PIXELS / (box[2] * box[3]))
    if box[2:] != wanted.shape[::-1]:
        # Taking every second or third pixel leaves no beat pattern.
        affordable = 1 / math.ceil(1 / (affordable * math.sqrt(SLACK)))
    scale = min(1, affordable)
    view_size = max(1, round(box[2] * scale)), max(1, round(box[3] * scale))
    same = wanted.shape == of_field.shape and (wanted.to_source == of_field.to_source).all()
    to_field = np.eye(3) if same else np.linalg.inv(of_field.to_source) @ wanted.to_source
    corners = [(box[0] + x, box[1] + y) for x in (0, box[2]) for y in (0, box[3])]
    reached = cv2.perspectiveTransform(np.array([corners], np.float64), to_field)[0]
    scale = min(scale, math.sqrt(SLACK * DRAFT_PIXELS / np.ptp(reached, axis=0).prod()))

    frame_size = np.maximum(np.rint(np.multiply(of_field.shape[::-1], scale)), 1).astype(int)
    scales = frame_size / of_field.shape[::-1]
    start = np.floor(reached.min(axis=0) * scales + 1e-6).astype(int)
    stop = np.maximum(np.ceil(reached.max(axis=0) * scales - 1e-6).astype(int), start + 1)
    offset = np.maximum(-start, 0)
    from_region = np.diag([*1 / scales, 1]) @ shift(*start)
    view_to_region = None
    if same:
        left, top, right, bottom = (round(each) for each in (*start / scales, *stop / scales))
        box = left, top, right - left, bottom - top
    else:
        from_view = shift(*box[:2]) @ np.diag([*np.divide(box[2:], view_size), 1])
        view_to_region = np.linalg.inv(from_region) @ to_field @ from_view
    width, height = (np.maximum(frame_size, stop) + offset).tolist()
    return Layout(
        (height, width),
        _slices(offset, offset + frame_size),
        _slices(start + offset, stop + offset),
        of_field.to_source @ from_region,
        view_to_region,
        view_size,
        box,
    )


def covers(of_field: Placement, wanted: Placement) -> bool:
    """Whether a field knows enough of the wanted frame. Past its edges it is only a guess."""
    shares = np.linspace(0.02, 0.98, 9)
    points = np.dstack(np.meshgrid(shares, shares)) * wanted.shape[::-1]
    reached = cv2.perspectiveTransform(points, np.linalg.inv(of_field.to_source) @ wanted.to_source)
    inside = ((reached >= 0) & (reached <= of_field.shape[::-1])).all(axis=2)
    return bool(inside.mean() >= _LEAST_COVER)


def sample(
    scene: Scene, full_shape: tuple[int, ...], layout: Layout, lens: Profile | None = None
) -> Scene:
    """The region's light, from the source or from a smaller copy of it, seen through the lens."""
    shape, (width, height) = scene.rgb.shape[:2], layout.region_size
    to_scene = np.diag([*np.divide(shape[::-1], full_shape[1::-1]), 1]) @ layout.region_to_source
    is_copy = shape != full_shape[:2]
    if lens is None or max(shape) > _LONGEST_WARPED_SIDE:
        return each_image(scene, lambda image: _warp(image, to_scene, (width, height), is_copy))

    # A lens bends slowly, so it is looked up on a grid, which reaches one cell past the region.
    grid = [(np.arange(side // _LENS_GRID + 3) - 0.5) * _LENS_GRID for side in (width, height)]
    places = lens.locate(*Placement((height, width), to_scene).locate(*np.meshgrid(*grid)), shape)

    def dense(values: Floats) -> Floats:
        enlarged = cv2.resize(values.astype(np.float32), None, fx=_LENS_GRID, fy=_LENS_GRID)
        return enlarged[_LENS_GRID:, _LENS_GRID:][:height, :width]

    x, y = dense(places.x - 0.5), dense(places.y - 0.5)
    how = cv2.INTER_LINEAR if is_copy else cv2.INTER_NEAREST
    remap = partial(cv2.remap, map1=x, map2=y, interpolation=how, borderMode=cv2.BORDER_REPLICATE)
    tile = each_image(scene, partial(_moved, move=remap))
    if places.gain is not None:
        np.multiply(tile.rgb, dense(places.gain)[..., None], out=tile.rgb)
    return tile


def on_canvas(tile: Scene, layout: Layout) -> Scene:
    """The tile at its place in a scene of the canvas's size, whose other parts take no memory."""

    def placed(image: Pixels) -> Pixels:
        if image.shape[:2] == layout.canvas:
            return image
        shape = (*layout.canvas, *image.shape[2:])
        # NumPy would ask for huge pages, and clearing those takes longer than the rendering.
        canvas: Pixels = np.ndarray(
            shape, image.dtype, mmap.mmap(-1, math.prod(shape) * image.itemsize)
        )
        around = [
            slice(max(part.start - _MARGIN, 0), min(part.stop + _MARGIN, side))
            for part, side in zip(layout.region, layout.canvas, strict=True)
        ]
        borders = [
            (inner.start - outer.start, outer.stop - inner.stop)
            for inner, outer in zip(layout.region, around, strict=True)
        ]
        canvas[*around] = cv2.copyMakeBorder(image, *borders[0], *borders[1], cv2.BORDER_REPLICATE)
        return canvas

    return each_image(tile, placed)


def field_on_canvas(field: ToneField, shape: tuple[int, int], layout: Layout) -> ToneField:
    """The field of an image of this `shape`, moved to where that image lies on the canvas."""

    def placed(window: slice, side: int, frame: slice) -> slice:
        length = frame.stop - frame.start
        start, stop = (round(end * length / side) for end in window.indices(side)[:2])
        start = min(start, length - 1)
        return slice(frame.start + start, frame.start + max(stop, start + 1))

    rows, columns = map(placed, field.scene.window, shape, layout.frame)
    return replace(field, scene=replace(field.scene, window=(rows, columns)))


def as_view(picture: Pixels, layout: Layout, scale: float) -> Pixels:
    """The view from the rendered region, with at most `scale` pixels to each of the frame's."""
    if layout.view_to_region is not None:
        picture = _warp(picture, layout.view_to_region, layout.view_size, smooth=True)
    width, height = (max(1, round(side * scale)) for side in layout.box[2:])
    if width >= picture.shape[1]:
        return picture
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def _warp(image: Pixels, to_image: Homography, size: tuple[int, int], smooth: bool) -> Pixels:
    """Without `smooth` it takes the nearest pixel, and so touches no others of a large image."""
    step = math.ceil(max(image.shape) / _LONGEST_WARPED_SIDE)
    matrix = shift(-0.5, -0.5) @ np.diag([1 / step, 1 / step, 1]) @ to_image @ shift(0.5, 0.5)
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)
    return _moved(
        image[::step, ::step],
        lambda pixels: cv2.warpPerspective(pixels, matrix, size, None, flags, cv2.BORDER_REPLICATE),
    )


def _moved(image: Pixels, move: Callable[[Pixels], Pixels]) -> Pixels:
    """OpenCV cannot move half floats, so they go as integers, and come back as float32."""
    if image.dtype != np.float16:
        return move(image)
    return move(image.view(np.uint16)).view(np.float16).astype(np.float32)


def _slices(start: NDArray[np.int_], stop: NDArray[np.int_]) -> tuple[slice, slice]:
    return slice(int(start[1]), int(stop[1])), slice(int(start[0]), int(stop[0]))


def shrink(scene: Scene, width: int, height: int) -> Scene:
    """A smaller copy of the scene, for drafts and thumbnails."""
    exposure = scene.exposure
    if exposure is not None and exposure.rendition is not None:
        rendition, _ = _shrunk(whole(exposure.rendition), scene.alpha, width, height)
        exposure = replace(exposure, rendition=rendition)
    rgb, alpha = _shrunk(scene.rgb, scene.alpha, width, height)
    return replace(scene, rgb=rgb, alpha=alpha, exposure=exposure)


def _shrunk(
    rgb: Floats, alpha: Floats | None, width: int, height: int
) -> tuple[Floats, Floats | None]:
    """Average fourth roots, which is close to shrinking the finished picture.

    Averaging the light itself would make every highlight swell.
    """
    narrow = np.empty((len(rgb), width, 3 if alpha is None else 4), np.float32)

    def narrow_strip(strip: slice) -> None:
        light = rgb[strip].astype(np.float32, copy=False)
        # A wide-gamut colour keeps its negative channel.
        roots = np.copysign(np.sqrt(np.sqrt(np.abs(light))), light)
        if alpha is not None:
            opacity = alpha[strip].astype(np.float32).clip(0, 1)[..., None]
            # The root of the straight colour, weighted by its alpha.
            roots = np.dstack([roots * np.where(opacity > EMPTY_ALPHA, opacity**0.75, 0), opacity])
        narrow[strip] = cv2.resize(roots, (width, len(roots)), interpolation=cv2.INTER_AREA)

    for_each_strip(len(rgb), rgb.shape[1], narrow_strip)
    small = cv2.resize(narrow, (width, height), interpolation=cv2.INTER_AREA)
    if alpha is None:
        return _light(small), None
    opacity = small[..., 3:].clip(0, 1)
    light = _light(small[..., :3] / np.maximum(opacity, EMPTY_ALPHA))
    return light * opacity, opacity[..., 0].copy()


def _light(roots: Floats) -> Floats:
    return np.copysign(np.square(np.square(roots.clip(-_LARGEST_ROOT, _LARGEST_ROOT))), roots)
