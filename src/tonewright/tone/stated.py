"""The picture of a file that states its exposure: midtones stay, and bright regions come down."""

import math
from dataclasses import replace

import numpy as np

from tonewright.arrays import Array, smoothstep
from tonewright.image.rgb import linear_to_srgb
from tonewright.tone.colour import ColourStyle
from tonewright.tone.coverage import Ranks, log_light
from tonewright.tone.curve import SHOULDER, STATED_HEADROOM, STATED_TOE, stated_curve
from tonewright.tone.field import NATURAL_SLOPE, ToneField, lift_tone
from tonewright.tone.metering import Metering, Stated
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import RegionGrid, region_threshold

_LOG_TOE = math.log(STATED_TOE)
_DOMAIN = (NATURAL_SLOPE * _LOG_TOE, NATURAL_SLOPE * math.log(100))
# Over white. Darker pixels are shown as they are.
_SHOULDER_KNEE = 0.745
# Under 1, so that the shoulder arrives at white, at about 6 times its light.
_REACH = 0.95
# A render is in another unit if its brightest part is as dark, or its middle as bright, as this.
_ABSURDLY_DARK, _ABSURDLY_BRIGHT = math.log(0.011), math.log(5.0)


# A display's highlights are graded to glow, so regions come down to a ceiling, over white, that
# falls from the first value to the second as more of the frame is over.
_DISPLAY_CEILINGS = (0.9, 0.16)
# The light over white at which a pixel starts to count as over, and at which it fully does.
_OVER = (0.9, 1.8)
# The share of the frame that takes the ceiling halfway down.
_OVER_SHARE = 0.04
# A render's rule is fixed, so that more light is never darker. Regions stay just under white from
# the first light to the second, which holds a white backdrop and a window's view, and then run on.
_RENDER_PLATEAU = (0.92, 9.0)
# Of a region's log light, above the ceiling and above the plateau.
_DISPLAY_SLOPE, _RENDER_SLOPE = 0.45, 0.6
# Over white: where a render's saturated light has lost half of the depth that darkening gives it.
_BLEACHING_LIGHT = 12.0
_COLOURS = {
    "finished": ColourStyle(knee=1.0),
    "display": ColourStyle(knee=0.93),
    "render": ColourStyle(knee=0.97, toe=0.5, bleach=STATED_HEADROOM / _BLEACHING_LIGHT),
}


def read_stated(scene: Reduced) -> Stated | None:
    """None if the scene states nothing that can be shown as it is."""
    exposure = scene.exposure
    if exposure is None or exposure.kind == "camera":
        return None
    if exposure.kind == "finished" and scene.rendition is None:
        return Stated("finished", exposure.white)
    kind = "render" if exposure.kind == "render" else "display"
    light = log_light(scene.luminance[::2, ::2]) - math.log(exposure.white)
    if not exposure.is_certain and scene.coverage.any():
        brightest = Ranks(light, scene.coverage[::2, ::2]).mean(0.95, 1)
        middle = Ranks(light, light > -60).mean(0.3, 0.9)
        if brightest < _ABSURDLY_DARK or middle > _ABSURDLY_BRIGHT:
            return None
    if kind == "render":
        return Stated(kind, exposure.white)
    # It starts slowly, so that a glint changes nothing.
    over = float(smoothstep(light, *np.log(_OVER)).mean()) / _OVER_SHARE
    return Stated(kind, exposure.white, over**2 / (1 + over**2))


def stated_metering(scene: Reduced) -> Metering | None:
    """The same in the form that other images can share."""
    if (stated := read_stated(scene)) is None:
        return None
    scene = replace(scene, curve=stated_curve(stated.white))
    return Metering(scene.curve, stated=stated, region_threshold=region_threshold(scene))


def stated_field(scene: Reduced, stated: Stated) -> ToneField:
    scene = replace(scene, curve=stated_curve(stated.white))
    if stated.kind == "finished":
        ones = np.ones_like(scene.luminance)
        slope, offset = ones * (NATURAL_SLOPE * scene.curve.span), ones * _DOMAIN[0]
        return ToneField(scene, slope, offset, _clipped, _DOMAIN, colour=_COLOURS["finished"])
    field = lift_tone(scene, _tone(scene, stated))
    finished = Stated("finished", stated.white)
    rendition = None if scene.rendition is None else stated_field(scene.rendition, finished)
    return replace(
        field,
        response=_with_shoulder,
        domain=_DOMAIN,
        colour=_COLOURS[stated.kind],
        of_rendition=rendition,
    )


def stated_luma(scene: Reduced, stated: Stated) -> Array:
    """The display luma at the working size that the scene states."""
    if scene.rendition is not None or stated.kind == "finished":
        return linear_to_srgb(np.minimum((scene.rendition or scene).luminance / stated.white, 1))
    return _with_shoulder(_tone(replace(scene, curve=stated_curve(stated.white)), stated))


def _tone(scene: Reduced, stated: Stated) -> Array:
    grid = RegionGrid(scene)
    darkening = grid.at_pixels(_darkening(grid.base + _LOG_TOE, stated) * grid.is_area)
    light = scene.compressed * scene.curve.span + _LOG_TOE - darkening
    return NATURAL_SLOPE * light


def _darkening(base: Array, stated: Stated) -> Array:
    """How far a region of this log light over white comes down, in natural-log units."""
    if stated.kind == "render":
        start, end = (_excess(base - math.log(each), 0.2) for each in _RENDER_PLATEAU)
        return start - _RENDER_SLOPE * end
    ceiling = float(np.interp(stated.overexposure, (0, 1), np.log(_DISPLAY_CEILINGS)))
    # A lower ceiling gets a wider knee.
    return (1 - _DISPLAY_SLOPE) * _excess(base - ceiling, 0.3 + 0.5 * stated.overexposure)


def _excess(values: Array, width: float) -> Array:
    """The positive part, with a parabola for a knee, so that all under -`width` is exactly 0."""
    over = np.maximum(values + width, 0)
    return np.where(over < 2 * width, over * over / (4 * width), over - width)


def _light(tone: Array) -> Array:
    """The inverse of `stated_curve`, over white."""
    bent = np.maximum(np.exp(np.minimum(tone, _DOMAIN[1]) / NATURAL_SLOPE) - STATED_TOE, 0)
    return bent / (1 - bent / (SHOULDER * STATED_HEADROOM))


def _clipped(tone: Array) -> Array:
    return linear_to_srgb(np.minimum(_light(tone), 1))


def _with_shoulder(tone: Array) -> Array:
    light, room = _light(tone), 1 - _SHOULDER_KNEE
    above = np.maximum(light - _SHOULDER_KNEE, 0)
    return linear_to_srgb(np.minimum(light - above + room * above / (room + _REACH * above), 1))
