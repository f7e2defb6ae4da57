"""Colour reproduction: from scene RGB and a display luma to in-gamut display RGB."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tonewright.arrays import Array, Planes

# `ColourStyle.knee`, for the papers' formula.
_CHROMA_KNEE = 0.6
# The share of chroma that does not fit which is kept by darkening, not lost by paling.
_DARKENING = 0.5
# A channel under this share of the luminance is eased toward zero instead of clipped.
_PURITY_KNEE = 0.03
_BLACK_CHROMA = 0.4
# The highest sRGB value less the lowest.
_VIVID_CHROMA = 0.75
# The display light of the brightest channel, at which the toe has half its effect.
_TOE_LIGHT = 0.035
# A minimax fit over the light's eighth root less 1, highest power first. It is good to 2e-7 up to
# white, and to 4e-6 up to 24 times that, which is beyond the purest blue.
_SRGB_POLYNOMIAL = (0.007608303, -0.02075987, 0.1514818, 1.823457, 4.102801, 3.516668, 1.0)
# A camera's curve acts on each channel, so chroma rises with its slope.
_VIBRANCE, _VIBRANCE_PER_STOP, _MOST_VIBRANCE = 0.4, 0.1, 0.5
_AMBER = 0.85
_TINY = 1e-12
_NOTHING = 1e-30


@dataclass(frozen=True)
class ColourStyle:
    """For `keep_colour`."""

    knee: float = 0.8
    """Chroma is left alone until it uses this share of the room between the luma and white."""
    toe: float = 0.0
    """The share of their light that the darkest colours lose, which keeps black products black."""
    bleach: float = 0.0
    """1 over the scene light at which a colour too bright to show is darkened half as much."""
    amber: float = 0.0
    """The share of an orange's paling that goes toward yellow, as in a camera, not to salmon."""
    vibrance: float = 0.0
    """The share by which a muted colour's chroma rises. A vivid one keeps its own."""

    @property
    def constants(self) -> list[float]:
        """The arguments of `keep_colour`. A kernel does not pay for one that is left out."""
        for_cameras = [self.amber, self.vibrance]
        return [self.knee, self.toe, self.bleach, *(for_cameras if any(for_cameras) else [])]


def following_contrast(contrast: float) -> ColourStyle:
    """A camera's colour, for a picture with this many times the contrast of a plain exposure."""
    vibrance = _VIBRANCE + _VIBRANCE_PER_STOP * math.log2(max(contrast, 1e-3))
    return ColourStyle(amber=_AMBER, vibrance=min(max(vibrance, 0), _MOST_VIBRANCE))


def keep_colour(
    scene: Planes,
    scene_luminance: Array,
    shown: Array,
    black: float,
    knee: Array | float,
    toe: Array | float,
    bleach: Array | float,
    amber: Array | float | None = None,
    vibrance: Array | float | None = None,
    *,
    saturation: Array | float | None = None,
) -> list[Array]:
    """The scene's own colour at the display luminance `shown`, as sRGB values.

    What the display cannot show runs to white at constant hue. Luminance under `black` fades to 0.
    """
    planes = _into_gamut(scene, scene_luminance)
    gain = shown / (scene_luminance + black)
    brightest = np.maximum(np.maximum(planes[0], planes[1]), planes[2])
    peak = brightest * gain * (1 / _TOE_LIGHT)
    gain = gain * (1 - toe / (1 + peak * peak))
    planes, grey = [_encoded(plane * gain) for plane in planes], _encoded(scene_luminance * gain)
    if vibrance is not None:
        vivid = (reduce(np.maximum, planes) - reduce(np.minimum, planes)) * (1 / _VIVID_CHROMA)
        muted = np.maximum(1 - vivid * vivid, 0)
        saturation = (1 if saturation is None else saturation) * (1 + vibrance * muted * muted)
    if saturation is not None:
        planes = _into_gamut([grey + (plane - grey) * saturation for plane in planes], grey)
    scale, darkened = _fit_under_white(planes, grey, knee, 1 / (1 + bleach * brightest))
    offset = grey * (1 - scale) - darkened
    fitted = [plane * scale + offset for plane in planes]
    return fitted if amber is None else _toward_amber(fitted, planes[2], grey, amber)


def _toward_amber(
    fitted: Planes, own_blue: Array, grey: Array, share: Array | float
) -> list[Array]:
    """Take back blue that fitting added to an orange, and give green of the same luma."""
    red, green, blue = fitted
    is_orange = np.clip(
        4 * np.minimum(green - blue, red - green) / (np.abs(red - blue) + 1e-4), 0, 1
    )
    taken = share * is_orange * np.maximum(blue - own_blue, 0) * np.clip(5 * (1 - grey), 0, 1)
    return [red, green + np.minimum(0.2 * taken, np.maximum(red - green, 0)), blue - taken]


def _encoded(linear: Array) -> Array:
    """sRGB, continued above white. In a kernel, this takes half the steps of a power."""
    root = np.sqrt(np.sqrt(np.sqrt(np.maximum(linear, 0.0031308)))) - 1
    power = reduce(lambda total, term: total * root + term, _SRGB_POLYNOMIAL)
    return np.minimum(12.92 * linear, power)


def _into_gamut(planes: Planes, grey: Array) -> list[Array]:
    """Move a colour with a negative channel straight toward grey, until it has none."""
    lowest = np.minimum(np.minimum(planes[0], planes[1]), np.minimum(planes[2], 0))
    kept = grey / (grey - lowest + _NOTHING)
    return [(plane - lowest) * kept for plane in planes]


def reproduce_colour(
    scene: Planes,
    scene_luminance: Array,
    luma: Array,
    black: float,
    saturation: float | None = None,
) -> list[Array]:
    """The papers' (C / Y)^0.5 times the display luma, rolled off into 0 to 1 at constant hue.

    `scene` holds linear Rec. 709 planes. Luminance under `black` fades to 0.
    """
    gain = luma / np.sqrt(scene_luminance + black)
    planes = [np.sqrt(plane) * gain for plane in _without_negatives(scene, scene_luminance)]
    grey = np.sqrt(scene_luminance) * gain
    if saturation is not None:
        planes = _without_negatives([grey + (plane - grey) * saturation for plane in planes], grey)
    scale, darkened = _fit_under_white(planes, grey, _CHROMA_KNEE)
    # The square root magnifies colour noise near black, where sRGB itself is a straight line.
    scale = scale * np.minimum(_BLACK_CHROMA + 4 * grey, 1)
    offset = grey * (1 - scale) - darkened
    return [plane * scale + offset for plane in planes]


def _without_negatives(planes: Planes, grey: Array) -> list[Array]:
    """Move colours straight toward grey so that the lowest channel nears zero but stays above."""
    knee = _PURITY_KNEE * grey
    # With the knee as its lowest channel, a colour comes through as it is.
    lowest = np.minimum(np.minimum(planes[0], planes[1]), np.minimum(planes[2], knee))
    raised = knee * (knee / (2 * knee - lowest + _NOTHING))
    kept = (grey - raised) / (grey - lowest + _NOTHING)
    return [(plane - lowest) * kept + raised for plane in planes]


def _fit_under_white(
    planes: Planes, grey: Array, knee: Array | float, darkening: Array | float = 1.0
) -> tuple[Array, Array]:
    """A scale on the chroma and a darkening that fit channels above 1, and keep the hue.

    With less of the usual `darkening`, a colour pales instead.
    """
    peak = np.maximum(np.maximum(planes[0], planes[1]), planes[2])
    chroma = np.maximum(peak - grey, _TINY)
    room = 1 - grey
    excess = np.maximum(chroma - knee * room, 0)
    # The excess approaches the room left above the knee, so gradation never flattens.
    lost = excess * excess / (excess + (1 - knee) * room + 1e-6)
    # Darkening stops near white, so that a coloured lamp is still the brightest thing.
    darkened = np.minimum(5 * room, _DARKENING) * darkening * lost * grey / (peak + _TINY)
    return 1 - (lost - darkened) / chroma, darkened
