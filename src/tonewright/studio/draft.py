"""A quick likeness of a view, for while a slider moves.

A new frame or white balance needs passes over the whole image, and the operator again. A draft
needs neither: it samples only its own pixels from the source, and borrows the field of the settings
before, moved to where those pixels lie.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.development import CAMERA_DENOISE, Geometry
from tonewright.image.kernels.loop import as_float32
from tonewright.image.lens import Profile, profile_of
from tonewright.image.reframe import Placement, each_image
from tonewright.image.resample import shift
from tonewright.image.rows import Image, whole
from tonewright.image.scene import Scene
from tonewright.jobs.settings import Settings
from tonewright.operators.registry import OPERATORS
from tonewright.options import shape_within
from tonewright.studio.library import MEGABYTE
from tonewright.studio.stages import DRAFT_PIXELS, Box, Cache, Mapped, Stages
from tonewright.tone.denoise import Noise, denoised, noise_of
from tonewright.tone.field import ToneField
from tonewright.tone.regions import Regions

# So many times more pixels than a draft's are still in time, where that saves a step.
SLACK = 1.5
# The small copy of the scene serves a draft that enlarges it by no more than this.
_MOST_ENLARGEMENT = 1.5
# OpenCV addresses pixels with 16 bits.
_LONGEST_SAMPLED_SIDE = 30_000
# A lens bends slowly, so places are worked out at every so many pixels, and are linear in between.
_GRID = 8
_LEAST_COVER = 0.9
_WARM_UP_BOX = (0, 0, 128, 128)
_TILES, _MOVED, _NOISES = (Cache(always_keep=2) for _ in range(3))
_OVERVIEWS, _WARMED = Cache(30 * MEGABYTE, always_keep=2), Cache(MEGABYTE)


def affordable_pixels(settings: Settings) -> int:
    """An OpenColorIO view, such as ACES, takes over ten times as long for each pixel."""
    return DRAFT_PIXELS if settings.view in (None, "pbr-neutral") else DRAFT_PIXELS // 6


def nearest_field(stages: Stages) -> Mapped:
    """The settings' own field if it is kept, and else the latest that covers their frame."""
    settings, alike = stages.settings, stages.mapped_before()
    alike.sort(key=lambda each: (not each.is_for(settings), each.geometry != settings.geometry))
    covering = (each for each in alike if _covers(stages.frame(each.geometry), stages.frame()))
    return (next(covering, None) or _overview(stages)) if alike else stages.mapped()


def _covers(of_field: Placement, wanted: Placement) -> bool:
    """Whether a field knows enough of the wanted frame. Past its edges it is only a guess."""
    shares = np.linspace(0.02, 0.98, 9)
    points = np.dstack(np.meshgrid(shares, shares)) * wanted.shape[::-1]
    reached = cv2.perspectiveTransform(points, np.linalg.inv(of_field.to_source) @ wanted.to_source)
    inside = ((reached >= 0) & (reached <= of_field.shape[::-1])).all(axis=2)
    return bool(inside.mean() >= _LEAST_COVER)


def _overview(stages: Stages) -> Mapped:
    """A rough field of the whole source, for a draft that leaves the frames mapped so far."""
    names = ["metering", "preset", "lens"]
    names += (
        [] if OPERATORS[stages.settings.operator].slow else ["operator", "model", "view", "ocio"]
    )
    chosen = stages.settings.flat()
    quick = replace(stages, settings=Settings.of(denoise=0, **{n: chosen[n] for n in names}))
    key = quick.mapping, quick.settings.geometry, "overview"
    return _OVERVIEWS.get(key, lambda: replace(quick.small().mapped(), key=key, development=None))


def warm_up(stages: Stages, mapped: Mapped) -> None:
    """Draft a corner once, to compile and cache what each slider's first move would wait for."""

    def draft_first_moves() -> bool:
        stages.small()
        fields = [mapped] if mapped.geometry == Geometry() else [mapped, _overview(stages)]
        developed = stages.changed(tint=0.5, denoise=CAMERA_DENOISE, detail=2)
        # Each makes another kernel, or another map that a field keeps.
        for each, warmth, saturation, highlights in product(fields, (0, 1), (1, 2), (0, -0.5)):
            moved = developed.changed(warmth=warmth, saturation=saturation, highlights=highlights)
            render(moved, moved.finished(each), each.geometry, _WARM_UP_BOX, 1)
        return True

    _WARMED.get(mapped.key, draft_first_moves)


def render(stages: Stages, field: ToneField, made_for: Geometry, box: Box, size: int) -> Array:
    """A draft of this box of the frame, with a long side of at most `size`."""
    settings, frame = stages.settings, stages.frame()
    step = max(math.sqrt(box[2] * box[3] / affordable_pixels(settings)), 1)
    if box[2:] != frame.shape[::-1]:
        # Taking every second or third pixel leaves no beat pattern.
        step = math.ceil(step / math.sqrt(SLACK))
    shape = max(1, round(box[3] / step)), max(1, round(box[2] / step))
    placed = Placement(shape, frame.to_source @ shift(*box[:2]) @ _scaling(shape, box[:1:-1]))
    key = stages.key, settings.development, settings.geometry, box, shape
    tile = _TILES.get(key, partial(_developed_tile, stages, placed, box, step))
    move = partial(_moved_field, field, stages.frame(made_for), placed)
    # The field is kept beside its moved copy, so that no other can take its id.
    _, moved = _MOVED.get((key, id(field)), lambda: (field, move()))
    pixels = whole(stages.changed(sharpen=0).picture(tile, moved))
    return cv2.resize(pixels, shape_within(shape, size)[::-1], interpolation=cv2.INTER_AREA)


def _developed_tile(stages: Stages, placed: Placement, box: Box, step: float) -> Scene:
    """The draft's light, denoised and balanced. It has a pixel for each `step` of the frame's."""
    scene, development = stages.scene, stages.settings.development
    lens = profile_of(scene) if stages.settings.geometry.lens else None
    small = stages.small().scene if box[2:] == stages.frame().shape[::-1] else None

    def measure(pyramid: list[Image]) -> list[Noise]:
        """Once for a place and a scale, since it takes longer than the rest of a draft."""
        place = stages.key, box[:2], round(math.log2(box[2])), round(math.log2(step))
        return _NOISES.get(place, partial(noise_of, pyramid))

    if small and len(scene.rgb) <= _MOST_ENLARGEMENT * step * len(small.rgb):
        tile = _sample(scene, placed, lens, small)
    elif (clean := stages.denoised(if_ready=True)) is not None:
        tile = _sample(clean, placed, lens)
    else:
        tile = denoised(_sample(scene, placed, lens), development.denoise, measure)
    balance = stages.balancer().resolve(development)
    return tile if balance is None else balance.apply(tile)


def _sample(
    scene: Scene, placed: Placement, lens: Profile | None, copy: Scene | None = None
) -> Scene:
    """The draft's light, seen through the lens: from the scene, or from a smaller `copy` of it."""
    full_shape, scene = scene.rgb.shape, copy or scene
    shape = scene.rgb.shape[:2]
    nodes = np.meshgrid(*((np.arange(n // _GRID + 3) - 0.5) * _GRID for n in placed.shape[::-1]))
    x, y = Placement(shape, _scaling(full_shape, shape) @ placed.to_source).locate(*nodes)
    x, y, gain = (x, y, None) if lens is None else lens.locate(x, y, shape)
    step = math.ceil(max(shape) / _LONGEST_SAMPLED_SIDE)

    def at_pixels(values: Array) -> Array:
        enlarged = cv2.resize(values.astype(np.float32), None, fx=_GRID, fy=_GRID)
        return enlarged[_GRID:, _GRID:][: placed.shape[0], : placed.shape[1]]

    # The nearest pixel touches no others of a large image, and keeps the noise as it is.
    how = cv2.INTER_NEAREST if copy is None else cv2.INTER_LINEAR
    x, y = (at_pixels((each - 0.5) / step) for each in (x, y))

    def sampled(image: Array) -> Array:
        # OpenCV cannot move half floats, so they go as integers.
        stored = image.view(np.uint16) if image.dtype == np.float16 else image
        tile = cv2.remap(stored[::step, ::step], x, y, how, borderMode=cv2.BORDER_REPLICATE)
        return as_float32(tile.view(image.dtype))

    tile = each_image(scene, sampled)
    return tile if gain is None else replace(tile, rgb=tile.rgb * at_pixels(gain)[..., None])


def _moved_field(field: ToneField, frame: Placement, placed: Placement) -> ToneField:
    """The field that was made for `frame`, as that of a draft."""
    scene, size = field.scene, np.array(placed.shape[::-1])
    # The maps span only the frame's window, which leaves out letterbox bars.
    rows, columns = (range(n)[part] for n, part in zip(frame.shape, scene.window, strict=True))
    height, width = field.slope.shape
    to_maps = _scaling((len(rows), len(columns)), (height, width))
    to_maps = to_maps @ shift(-columns.start, -rows.start) @ np.linalg.inv(frame.to_source)
    to_maps = to_maps @ placed.to_source
    corners = np.array([[(0, 0), (width, 0), (0, height), (width, height)]], float)
    reached = np.rint(cv2.perspectiveTransform(corners, np.linalg.inv(to_maps))[0]).astype(int)
    start = reached.min(axis=0).clip(0, size - 1)
    stop = reached.max(axis=0).clip(start + 1, size)
    move = partial(
        cv2.warpPerspective,
        M=shift(-0.5, -0.5) @ to_maps @ shift(*start + 0.5),
        dsize=stop - start,
        flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    luminance, coverage = move(scene.luminance), move(scene.coverage)
    window = slice(start[1], stop[1]), slice(start[0], stop[0])
    scene = replace(scene, luminance=luminance, coverage=coverage, window=window, wraps=False)
    return replace(
        field,
        scene=scene,
        slope=move(field.slope),
        offset=move(field.offset),
        regions=_MovedRegions(scene, original=field.regions, move=move),
        of_rendition=field.of_rendition and _moved_field(field.of_rendition, frame, placed),
    )


@dataclass(frozen=True, kw_only=True)
class _MovedRegions(Regions):
    """The whole picture's shadows and highlights, which a part of it could not tell."""

    original: Regions | None
    move: Callable[[Array], Array]

    @cached_property
    def brightness(self) -> tuple[Array, Array]:
        assert self.original is not None
        slope, offset = self.original.brightness
        return self.move(slope), self.move(offset)


def _scaling(shape: tuple[int, ...], new_shape: tuple[int, ...]) -> Array:
    """The homography from an image of one height and width to the same image at another."""
    return np.diag([new_shape[1] / shape[1], new_shape[0] / shape[0], 1])
