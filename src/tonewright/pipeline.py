"""The one way through: prepare, reduce, operator, lift, apply."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TypedDict, Unpack

import cv2
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tonewright.arrays import Array, Planes
from tonewright.errors import InputError
from tonewright.image.conversion import Finish, as_array, as_scene, marked
from tonewright.image.development import AUTO, Development, Geometry
from tonewright.image.fringes import defringed
from tonewright.image.panorama import settle_panorama
from tonewright.image.quantise import Colour, Quantiser, laid_over
from tonewright.image.reframe import reframe
from tonewright.image.resample import area_average
from tonewright.image.rows import Rows, whole
from tonewright.image.scene import AnyScene, Scene, SceneT, StatedExposure
from tonewright.image.sharpen import amount_for, sharpened
from tonewright.io.colorspace.primaries import from_rec709
from tonewright.io.read.reader import read
from tonewright.operators.base import Locked, Operator, lockable, tileable, untrimmed
from tonewright.operators.registry import load_operator
from tonewright.options import Size, parse_choice, shape_within, take_group
from tonewright.tone.apply import shaded_rows
from tonewright.tone.controls import METERINGS, PRESETS, Controls
from tonewright.tone.denoise import denoised
from tonewright.tone.field import ToneField
from tonewright.tone.reduce import reduce
from tonewright.tone.white_balance import balanced

_OUTPUT_TYPES = (np.uint8, np.uint16, np.float32)


class Adjustments(TypedDict, total=False):
    """The options of `Controls`, `Development` and `Geometry`, spelled out for editors."""

    exposure: float
    contrast: float
    detail: float
    saturation: float
    highlights: float
    shadows: float
    whites: float
    blacks: float
    warmth: float
    sharpen: float | None
    white_balance: str | float | tuple[float, float]
    tint: float
    denoise: float | None
    crop: str | Sequence[float] | None
    straighten: float
    perspective: float | str
    lens: bool


def tonemap(
    rgb: ArrayLike | Scene,
    operator: str = "natural",
    *,
    model: str | PathLike[str] | None = None,
    view: str | None = None,
    ocio: str | PathLike[str] | None = None,
    metering: str = "auto",
    preset: str | None = None,
    size: Size | None = None,
    panorama: bool | None = None,
    full_size: bool = False,
    match: ArrayLike | Scene | str | PathLike[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: DTypeLike = np.uint8,
    gamut: str = "srgb",
    **adjustments: Unpack[Adjustments],
) -> Array:
    """Turn scene-linear Rec. 709 light, in any unit, into an sRGB picture.

    `rgb` is a float HxW, HxWx1, HxWx3 or premultiplied HxWx4 array or tensor, or what `read`
    returns. The picture has the same layout, with straight alpha.
    `dtype` is uint8, uint16, or float32 from 0 to 1.
    `view` is a fixed transform in place of the operator: pbr-neutral, aces, or a view of the
    OpenColorIO config `ocio`.
    `gamut` is srgb, or p3 for Display P3.
    `preset` is the kind of picture to aim for: interior, landscape or night.
    `size` limits the long side, or is a box such as (2048, 1365).
    `panorama` joins the left and right edges; None detects it.
    `full_size` runs `unet` or `diffusion` as its paper does, with no tone field.
    `match` is an image or a path, in the same unit, whose curve and global quantities are used.
    `steps` and `seed` are for the `diffusion` operator. `device` is auto, cpu or cuda.
    `adjustments` are the options of `Controls`, `Development` and `Geometry`.
    """
    _refuse_batch(getattr(rgb, "shape", ()))
    values = dict(adjustments)
    controls, development, geometry = (
        take_group(group, values) for group in (Controls, Development, Geometry)
    )
    if values:
        raise InputError(f"unknown setting {next(iter(values))!r}")

    def prepared(image: ArrayLike | Scene) -> Scene:
        scene = prepare(as_scene(image), metering, development, geometry, preset)
        return settle_panorama(scene, panorama)

    operator, gamut, device = (str(each).lower() for each in (operator, gamut, device))
    image = rgb if isinstance(rgb, Scene) else as_array(rgb)
    scene, primaries = prepared(image), from_rec709(gamut)
    loaded = load_operator(
        operator, model, steps=steps, seed=seed, device=device, view=view, ocio=ocio
    )
    if match is not None:
        if full_size:
            raise InputError("match does not go with full_size")
        if isinstance(match, str | PathLike):
            match = read(match)
        reference = reduce(prepared(match), untrimmed(loaded.spec))
        if not reference.coverage.any():
            raise InputError("the image to match is all black")
        loaded = Locked(lockable(loaded), lockable(loaded).meter(reference))
    picture = render(
        scene, loaded, controls, size=size, full_size=full_size, dtype=dtype, primaries=primaries
    )
    if not isinstance(image, Scene) and image.shape[2:] in [(), (1,)]:
        picture = picture[..., 1].reshape(*picture.shape[:2], *image.shape[2:]).copy()
    if geometry.perspective == AUTO:
        geometry = scene.metadata.get("reframed", replace(geometry, perspective=0.0))
    return marked(picture, Finish(gamut, geometry, panorama))


def _refuse_batch(shape: Sequence[int]) -> None:
    is_channels_first = len(shape) == 3 and shape[0] in (1, 3, 4) and shape[2] not in (1, 3, 4)
    if is_channels_first or len(shape) == 4:
        raise InputError(
            f"tonemap takes one HxWxC image, not shape {tuple(shape)}; "
            "for a batch or channels first, use tonewright.nn.ToneMapper"
        )


def prepare(
    scene: SceneT,
    metering: str,
    development: Development,
    geometry: Geometry,
    preset: str | None = None,
) -> SceneT:
    """Denoise, balance and reframe the scene, and settle how it will be metered."""
    metering = parse_choice("metering", metering, METERINGS)
    preset = None if preset is None else parse_choice("preset", preset, tuple(PRESETS))
    scene = denoised(defringed(scene) if geometry.lens else scene, development.denoise)
    scene = reframe(balanced(scene, development), geometry)
    if preset is not None or metering == "average":
        is_camera = scene.exposure is not None and scene.exposure.kind == "camera"
        return replace(
            scene, exposure=scene.exposure if is_camera else None, preset=preset or metering
        )
    if metering == "scene":
        return replace(scene, exposure=None)
    if metering == "file":
        stated = scene.exposure or StatedExposure("render")
        kind = "display" if stated.kind == "camera" else stated.kind
        return replace(scene, exposure=replace(stated, kind=kind, insisted=True))
    return scene


def render(
    scene: Scene,
    operator: Operator,
    controls: Controls,
    *,
    size: Size | None = None,
    dtype: DTypeLike = np.uint8,
    full_size: bool = False,
    keep_alpha: bool = True,
    primaries: Array | None = None,
) -> Array:
    """`tonemap` for a loaded scene and operator. Without `keep_alpha` the backdrop is black."""
    run = tileable(operator).unlifted if full_size else operator
    field = run(reduce(scene, operator.spec, full_size=full_size, over_black=not keep_alpha))
    return whole(
        picture_rows(
            scene,
            field,
            controls,
            size=size,
            dtype=np.dtype(dtype),
            keep_alpha=keep_alpha,
            primaries=primaries,
        )
    )


def picture_rows(
    scene: AnyScene,
    field: ToneField,
    controls: Controls,
    *,
    size: Size | None,
    dtype: np.dtype,
    keep_alpha: bool,
    primaries: Array | None = None,
    background: Colour | None = None,
) -> Rows:
    """The picture that the field gives, rendered as its rows are asked for.

    `primaries` takes linear Rec. 709 to the picture's. A `background` takes the place of alpha.
    """
    if dtype not in _OUTPUT_TYPES:
        raise InputError(f"dtype must be uint8, uint16 or float32, not {dtype}")
    shape = shape_within(scene.rgb.shape, size)
    alpha = scene.alpha if keep_alpha else None
    rendition = None if scene.exposure is None else scene.exposure.rendition
    shade = partial(
        shaded_rows, scene.rgb, alpha, field, controls, rendition=rendition, primaries=primaries
    )

    def made(kind: np.dtype) -> Rows:
        if background is None or alpha is None:
            return shade(kind)
        return laid_over(shade(np.dtype(np.float32)), background, kind)

    def sized(kind: np.dtype) -> Rows:
        if shape == scene.rgb.shape[:2]:
            return made(kind)
        # Shrinking the light instead of the picture would make every highlight swell.
        return _shrunk(made(np.dtype(np.float32)), *shape, kind)

    amount = amount_for(scene, controls.sharpen)
    return sharpened(sized(np.dtype(np.float32)), amount, dtype) if amount else sized(dtype)


def _shrunk(picture: Rows, height: int, width: int, dtype: np.dtype) -> Rows:
    shape, channels = (len(picture), picture.shape[1]), picture.shape[2]

    def weighted(strip: slice) -> Planes:
        planes = cv2.split(picture[strip])
        # Weighting by alpha keeps the colour of empty pixels out of the edges.
        return planes if channels == 3 else [*(each * planes[3] for each in planes[:3]), planes[3]]

    totals = area_average(weighted, channels, shape, (height, width))
    quantiser = Quantiser(dtype, width)

    def make(strip: slice) -> Array:
        planes = list(totals[:, strip])
        if channels == 4:
            planes[:3] = [each / np.maximum(planes[3], 1e-9) for each in planes[:3]]
        return quantiser(planes, strip)

    return Rows((height, width, channels), dtype, make)
