"""Measure pictures, and fit the look that gives natural's renditions the photographs' traits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.rgb import LUMINANCE_WEIGHTS
from tonewright.image.scene import Scene
from tonewright.operators.registry import load_operator
from tonewright.progress import report
from tonewright.tone.apply import apply
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField
from tonewright.tone.framing import inside_border
from tonewright.tone.look import Look
from tonewright.tone.reduce import reduce

# The first few give the depth of the blacks.
QUANTILES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.995)
# Every picture is measured with the area of a square of this side, which also removes its noise.
_SIDE = 256
_TEXTURE_SIGMAS = (1, 4)
_TEXTURE_WINDOW = 17
# The crisp part of a picture counts, so that a blurred background or a clear sky does not.
_CRISP_QUANTILE = 0.9
_OPAQUE = 0.9
_LEAST_PIXELS = 500
_LEAST_RANGE = 2 / 255

_DETAIL_RANGE = (0.75, 1.25)
_MOST_SATURATION = 1.8
# Less colour than this is a black-and-white photograph's compression noise.
_GREY = 1.5 / 255
# Subjects alone can make two sets differ by these natural-log ratios.
_TEXTURE_CHANCE = 0.2
_COLOUR_CHANCE = 0.3

LUMAS = np.linspace(0, 1, 65)
# The unknowns are the logarithms of the slope at these lumas.
_KNOTS = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1])
# Flatter would lose the picture, and steeper would show noise and halos.
_SLOPES = (0.25, 2.0)
# A set is faded if even its darkest photographs hold nothing near black.
_DARKEST_SHARE = 0.1
_NEAR_BLACK = 12 / 255
_MOST_FADED = 0.4
# No tone is pushed past this luma, 243 levels, so a bright look cannot burn out a sky.
_HIGHLIGHT = 61
# Penalties on the log slope's changes and on its size, beside errors in standard deviations.
_SMOOTHNESS = 1.5
_RESTRAINT = 1.0
_LEAST_ERROR = 2 / 255
# In standard errors.
_TONE_CHANCE = 1.5
_MOST_STEPS = 200
# In the units of the solver's unknowns, which are taken to be near 1.
_DIFFERENCE = 1e-7
_SETTLED = 1e-6


class Traits(NamedTuple):
    """In display values from 0 to 1."""

    tones: Array
    """Luma at `QUANTILES`."""
    texture: float
    colour: float


def measure(picture: Array) -> Traits | None:
    """The traits of float sRGB, with or without straight alpha. None if it shows nothing."""
    picture = with_area(picture[inside_border(picture)], _SIDE)
    rgb = picture[..., :3]
    solid = picture[..., 3] > _OPAQUE if picture.shape[2] == 4 else np.ones(rgb.shape[:2], bool)
    # A cut-out's outline is no texture.
    window = np.ones((_TEXTURE_WINDOW,) * 2, np.uint8)
    inner = cv2.erode(solid.astype(np.uint8), window).astype(bool)
    if inner.sum() < _LEAST_PIXELS:
        return None
    luma = rgb @ LUMINANCE_WEIGHTS.astype(np.float32)
    tones = np.quantile(luma[solid], QUANTILES)
    if tones[-1] - tones[0] < _LEAST_RANGE:
        return None
    fine, coarse = (cv2.GaussianBlur(luma, (0, 0), sigma) for sigma in _TEXTURE_SIGMAS)
    texture = cv2.blur(np.abs(fine - coarse), window.shape)[inner]
    return Traits(
        tones, float(np.quantile(texture, _CRISP_QUANTILE)), _colour(rgb[solid], luma[solid])
    )


def _colour(rgb: Array, luma: Array) -> float:
    """Mean chroma, less what luma alone explains: a cast or a sepia tone is not saturation."""
    red, green, blue = rgb[::5].T.astype(np.float64)
    chroma = np.stack([red - green, (red + green) / 2 - blue], axis=1)
    powers = np.vander(luma[::5].astype(np.float64), 4)
    rest = chroma - powers @ np.linalg.lstsq(powers, chroma)[0]
    return float(np.hypot(*rest.T).mean())


def with_area(image: Array, side: int) -> Array:
    """The image resized to the area of a square of this side."""
    height, width = image.shape[:2]
    scale = side / math.sqrt(height * width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Rendition:
    """A small scene that the operator has seen, ready to be shown with any look."""

    scene: Scene
    field: ToneField

    @classmethod
    def of(cls, scene: Scene) -> "Rendition":
        operator = load_operator()
        return cls(scene, operator(reduce(scene, operator.spec)))

    def picture(self, look: Look) -> Array:
        field = look.finish(self.field)
        return apply(self.scene.rgb, self.scene.alpha, field, Controls(), np.dtype(np.float32))


def fit_look(photographs: Sequence[Traits], renditions: Sequence[Rendition]) -> Look:
    """Fit the curve, then detail and saturation, and then the curve again to allow for those."""
    wanted_tones, wanted_texture, wanted_colour = _summary(photographs)

    def traits_with(look: Look, step: int) -> tuple[Array, float, float]:
        report("Learning", step, 3)
        measured = [traits for each in renditions if (traits := measure(each.picture(look)))]
        if not measured:
            raise InputError("the HDR images show nothing to learn on")
        return _summary(measured)

    tones, _, _ = traits_with(Look(), 0)
    _, texture, colour = traits_with(Look(fit_tone_curve(tones, wanted_tones)), 1)
    detail = np.clip(_style_factor(wanted_texture, texture, _TEXTURE_CHANCE), *_DETAIL_RANGE)
    if np.median([each.colour for each in photographs]) < _GREY:
        saturation = 0.0
    elif not colour:
        saturation = 1.0
    else:
        saturation = min(_style_factor(wanted_colour, colour, _COLOUR_CHANCE), _MOST_SATURATION)
    look = Look(detail=round(float(detail), 2), saturation=round(saturation, 2))
    tones, _, reached = traits_with(look, 2)
    if saturation > 1:
        # Vivid colours have little room left, so the pictures gain less than they are given.
        saturation = min(saturation * saturation * colour / reached, _MOST_SATURATION)
        look = replace(look, saturation=round(saturation, 2))
    report("Learning", 3, 3)
    return replace(look, curve=fit_tone_curve(tones, wanted_tones))


def _summary(pictures: Sequence[Traits]) -> tuple[Array, float, float]:
    """Every picture's tones, the typical texture, and the typical colour of those in colour."""
    tones, texture, colour = map(np.array, zip(*pictures, strict=True))
    colour = colour[colour >= _GREY]
    return tones, float(_typical(texture)), float(_typical(colour)) if colour.size else 0.0


def _style_factor(wanted: float, present: float, chance: float) -> float:
    """The factor from `present` to `wanted`, less the part that the subjects could explain."""
    change = np.log(max(wanted, 1e-6) / max(present, 1e-6))
    return float(np.exp(_beyond_chance(change, chance)))


def fit_tone_curve(tones: Array, wanted: Array) -> tuple[float, ...]:
    """The curve at `LUMAS`. Both arguments hold one row of luma quantiles for each picture.

    Where the wanted pictures disagree, or are few, the curve stays closer to no change.
    """
    error = np.hypot(wanted.std(axis=0) / np.sqrt(len(wanted)), _LEAST_ERROR)

    present = _typical(tones)
    target = present + _beyond_chance(_typical(wanted) - present, _TONE_CHANCE * error)
    floor = np.quantile(wanted[:, 0], _DARKEST_SHARE)
    black = float(np.clip(floor - _NEAR_BLACK, 0, _MOST_FADED))

    def residuals(log_slopes: Array) -> Array:
        reached = _typical(np.interp(tones, LUMAS, _curve(black, log_slopes)))
        return np.concatenate([
            (reached - target) / error, _SMOOTHNESS * np.diff(log_slopes), _RESTRAINT * log_slopes
        ])  # fmt: skip

    # A faded look shows the darkest tones, and must not raise their noise with them.
    steepest = np.where((_KNOTS < 0.1) & (black > 0), 1 - black, _SLOPES[1])
    start = np.minimum(np.log(steepest), 0) - 0.05
    fitted = least_squares(residuals, start, np.log(_SLOPES[0]), np.log(steepest))
    return tuple(_curve(black, fitted).round(5).tolist())


def _curve(black: float, log_slopes: Array) -> Array:
    rises = np.exp(np.interp((LUMAS[:-1] + LUMAS[1:]) / 2, _KNOTS, log_slopes)) * LUMAS[1]
    curve = np.concatenate([[0], rises.cumsum()])
    curve = black + curve * min((LUMAS[_HIGHLIGHT] - black) / curve[_HIGHLIGHT], 1)
    curve[_HIGHLIGHT:] = np.minimum(curve, LUMAS)[_HIGHLIGHT:]
    return curve


def _typical(values: Array) -> Array:
    """The mean down the first axis, without the tenth at either end, such as a stray screenshot."""
    stray = len(values) // 10
    return np.sort(values, axis=0)[stray : len(values) - stray].mean(axis=0)


def _beyond_chance(change: Array, chance: Array | float) -> Array:
    """Nearly all of a change that is much larger than chance, and little of a smaller one."""
    return change**3 / (change**2 + chance**2)


def least_squares(
    residuals: Callable[[Array], Array], start: Array, low: float, high: Array | float
) -> Array:
    """Levenberg-Marquardt from `start`, with each unknown held between `low` and `high`."""
    point, errors, damping = start, residuals(start), 1.0
    nudges = _DIFFERENCE * np.eye(len(start))
    for _ in range(_MOST_STEPS):
        slopes = np.array([residuals(point + nudge) - errors for nudge in nudges]) / _DIFFERENCE
        gradient = slopes @ errors
        # An unknown that presses on its bound sits out this step, so that the rest make up for it.
        slopes[((point <= low) & (gradient > 0)) | ((point >= high) & (gradient < 0))] = 0
        while True:
            curvature = slopes @ slopes.T + damping * np.eye(len(start))
            trial = np.clip(point - np.linalg.solve(curvature, slopes @ errors), low, high)
            if not np.abs(trial - point).max() > _SETTLED:
                return point
            trial_errors = residuals(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= 4
        point, errors, damping = trial, trial_errors, damping / 3
    return point
