"""The picture of a file that states its exposure: midtones stay, and bright regions come down."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tonewright.arrays import Floats, smoothstep
from tonewright.image.rgb import linear_to_srgb
from tonewright.tone.camera import one_frame
from tonewright.tone.colour import ColourStyle
from tonewright.tone.curve import SHOULDER, STATED_HEADROOM, STATED_TOE, stated_curve
from tonewright.tone.field import ToneField, lift_tone
from tonewright.tone.metering import Stated
from tonewright.tone.outliers import Ranks, log_light
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import RegionGrid
from tonewright.tone.response import NATURAL_SLOPE

_LOG_TOE = math.log(STATED_TOE)
_LOG_MID_GREY = math.log(0.18)
# One RAW frame is shown this far as a camera would show it, and is metered for the rest.
_CAMERA_TRUST = 0.6
_DOMAIN = (NATURAL_SLOPE * _LOG_TOE, NATURAL_SLOPE * math.log(100))
# Over white. Darker pixels are shown as they are.
_SHOULDER_KNEE = 0.745
# Under 1, so that the shoulder arrives at white, at about 6 times its light.
_REACH = 0.95
# A render is in another unit if its brightest part is as dark, or its middle as bright, as this.
_ABSURDLY_DARK, _ABSURDLY_BRIGHT = np.log([0.006, 0.02]), np.log([3.0, 8.0])


@dataclass(frozen=True)
class _Rule:
    """Regions above a ceiling are darkened. It falls as more of the frame is over."""

    highest: float
    lowest: float
    over: tuple[float, float]
    """The light over white at which a pixel starts to count as over, and at which it fully does."""
    share: float
    """The share of the frame that takes the ceiling halfway down."""
    slope: float
    """Of a region's log light above the ceiling."""
    contrast: float = 1.0
    """Around mid-grey."""


# A display's highlights are graded to glow. A render's backdrop is lit a little over to be white.
_RULES = {
    "display": _Rule(0.9, 0.16, (0.9, 1.8), 0.04, 0.45),
    "render": _Rule(0.95, 0.5, (2.5, 8.0), 0.08, 0.14),
    "camera": _Rule(1.5, 1.5, (1.0, 2.0), 1.0, 0.5, contrast=1.12),
}
_COLOURS = {
    "finished": ColourStyle(knee=1.0),
    "display": ColourStyle(knee=0.93),
    "render": ColourStyle(knee=0.93, toe=0.5),
}


def read_stated(scene: Reduced) -> Stated | None:
    """None if the scene states nothing that can be shown as it is."""
    exposure = scene.exposure
    if exposure is None:
        return None
    if exposure.kind == "camera":
        trust = _CAMERA_TRUST * one_frame(scene)
        return Stated("camera", exposure.white, trust=trust) if trust else None
    if exposure.kind == "finished" and scene.rendition is None:
        return Stated("finished", exposure.white)
    kind = "render" if exposure.kind == "render" else "display"
    light = log_light(scene.luminance[::2, ::2]) - math.log(exposure.white)
    trust = 1.0
    if not exposure.is_certain and scene.coverage.any():
        ranks = Ranks(light, scene.coverage[::2, ::2])
        trust = float(
            smoothstep(ranks.mean(0.95, 1), *_ABSURDLY_DARK)
            * (1 - smoothstep(Ranks(light, light > -60).mean(0.3, 0.9), *_ABSURDLY_BRIGHT))
        )
    rule = _RULES[kind]
    # It starts slowly, so that a glint changes nothing.
    over = float(smoothstep(light, *np.log(rule.over)).mean()) / rule.share
    pressure = over**2 / (1 + over**2)
    return Stated(kind, exposure.white, pressure, trust) if trust else None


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


def stated_luma(scene: Reduced, stated: Stated | None = None) -> Floats | None:
    """The display luma at the working size that the scene states, if it does."""
    if (stated := stated or read_stated(scene)) is None:
        return None
    if scene.rendition is not None or stated.kind == "finished":
        return linear_to_srgb(np.minimum((scene.rendition or scene).luminance / stated.white, 1))
    return _with_shoulder(_tone(replace(scene, curve=stated_curve(stated.white)), stated))


def _tone(scene: Reduced, stated: Stated) -> Floats:
    rule, grid = _RULES[stated.kind], RegionGrid(scene)
    ceiling = math.log(rule.highest) + stated.pressure * math.log(rule.lowest / rule.highest)
    # The knee is a parabola, wider for a lower ceiling, so that all below it stays exactly.
    width = 0.3 + 0.5 * stated.pressure
    over = np.maximum(grid.base + _LOG_TOE - ceiling + width, 0)
    excess = np.where(over < 2 * width, over * over / (4 * width), over - width)
    darkening = grid.at_pixels((1 - rule.slope) * excess * grid.is_area)
    light = scene.compressed * scene.curve.span + _LOG_TOE - darkening
    return NATURAL_SLOPE * (_LOG_MID_GREY + rule.contrast * (light - _LOG_MID_GREY))


def _light(tone: Floats) -> Floats:
    """The inverse of `stated_curve`, over white."""
    bent = np.maximum(np.exp(np.minimum(tone, _DOMAIN[1]) / NATURAL_SLOPE) - STATED_TOE, 0)
    return bent / (1 - bent / (SHOULDER * STATED_HEADROOM))


def _clipped(tone: Floats) -> Floats:
    return linear_to_srgb(np.minimum(_light(tone), 1))


def _with_shoulder(tone: Floats) -> Floats:
    light, room = _light(tone), 1 - _SHOULDER_KNEE
    above = np.maximum(light - _SHOULDER_KNEE, 0)
    return linear_to_srgb(np.minimum(light - above + room * above / (room + _REACH * above), 1))
