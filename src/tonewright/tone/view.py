"""Views: fixed transforms from scene light to display light, which know nothing of the image."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import luminance_of
from tonewright.image.rows import Image, Rows
from tonewright.tone.adjust import adjust_field
from tonewright.tone.controls import Controls
from tonewright.tone.curve import BRIGHTEST, STATED_HEADROOM, compress
from tonewright.tone.field import NATURAL_SLOPE, FullSizeMap, ToneField, mix
from tonewright.tone.framing import EMPTY_ALPHA
from tonewright.tone.metering import Stated
from tonewright.tone.reduce import Reduced
from tonewright.tone.stated import stated_field

View = Callable[[Array], Array]
"""From HxWx3 scene light, with white at 1, to display light from 0 to 1. Both are Rec. 709."""

# The specification's F90, Ks and Kd.
_FRESNEL, _COMPRESSION_START, _DESATURATION = 0.04, 0.76, 0.15
# Over white: where the light of a transparent surface starts to be a glow, and is.
_GLOW = (16.0, 64.0)


def pbr_neutral(light: Array) -> Array:
    """The Khronos PBR Neutral tone mapper, by the equations of its specification."""
    return run(_pbr_neutral, np.empty(light.shape, np.float32), light)


def _pbr_neutral(light: Planes) -> list[Array]:
    red, green, blue = (np.maximum(plane, 0) for plane in light)
    least = np.minimum(np.minimum(red, green), np.minimum(blue, 2 * _FRESNEL))
    planes = [plane - (least - least * least / (4 * _FRESNEL)) for plane in (red, green, blue)]
    # Held at the start of compression, the equations give a darker colour back as it is.
    peak = np.maximum(np.maximum(planes[0], planes[1]), np.maximum(planes[2], _COMPRESSION_START))
    shown = 1 - (1 - _COMPRESSION_START) ** 2 / (peak + 1 - 2 * _COMPRESSION_START)
    kept = 1 / (_DESATURATION * (peak - shown) + 1)
    return [shown * (plane / peak * kept + 1 - kept) for plane in planes]


def view_field(scene: Reduced, white: float, view: View) -> ToneField:
    """A field that changes nothing but for the view. Controls and looks can then adjust it."""
    return replace(stated_field(scene, Stated("finished", white)), view=view)


def through_view(
    rgb: Image, alpha: Image | None, field: ToneField, controls: Controls, across: slice
) -> tuple[Rows, ToneField, Controls]:
    """The image after the field's view, and the field and controls that remain to be applied.

    Exposure, detail, shadows and highlights act before the view. Only the columns `across` are lit.
    """
    view, scene, curve = field.view, field.scene, field.scene.curve
    assert view is not None
    white, shape = curve.white / STATED_HEADROOM, (*rgb.shape[:2], 3)
    plain = view_field(scene, white, view)
    adjusted = adjust_field(replace(controls, exposure=0.0), field)
    changes = (adjusted.slope - plain.slope) / curve.span, adjusted.offset - plain.offset
    maps = [
        FullSizeMap(each.astype(np.float32), scene, shape[0], shape[1], across) for each in changes
    ]

    def make(strip: slice) -> Array:
        light = rgb[strip][:, across]
        exposed = run(
            _exposed,
            np.empty((*light.shape[:2], 4), np.float32),
            light,
            None if alpha is None else alpha[strip][:, across],
            white,
            1 / curve.lam,
            2.0**controls.exposure,
            *(each for stretched in maps for each in stretched.between(strip)),
        )
        shown = np.zeros((len(light), *shape[1:]), np.float32)
        shown[:, across] = view(exposed[..., :3]) * exposed[..., 3:]
        return shown

    return (
        Rows(shape, np.dtype(np.float32), make),
        replace(field, slope=plain.slope, offset=plain.offset, view=None),
        replace(controls, exposure=0.0, detail=1.0, shadows=0.0, highlights=0.0),
    )


def _exposed(
    rgb: Planes, alpha: Array | None, white: float, toe: float, gain: float, *maps: Array
) -> list[Array]:
    """The straight colour to show the view, and what to multiply its result by."""
    light = [np.clip(plane / white, -BRIGHTEST, BRIGHTEST) for plane in rgb]
    opacity: Any = 1.0
    if alpha is not None:
        # Light that its alpha cannot account for is a glow, and is not divided by it.
        alpha = np.clip(alpha, 0, 1)
        surface = luminance_of(light) / np.maximum(alpha, EMPTY_ALPHA)
        glow = np.clip((surface - _GLOW[0]) / (_GLOW[1] - _GLOW[0]), 0, 1)
        opacity = np.where(alpha > EMPTY_ALPHA, alpha + glow * (1 - alpha), 1)
        light = [plane / opacity for plane in light]
        # Some views lift black, which must not fill what is empty.
        opacity = np.where(alpha + surface > 0, opacity, 0)
    level = compress(luminance_of(light) / STATED_HEADROOM, toe)
    local_gain = np.exp((level * mix(*maps[:3]) + mix(*maps[3:])) / NATURAL_SLOPE)
    return [*(plane * (gain * local_gain) for plane in light), opacity * white]
