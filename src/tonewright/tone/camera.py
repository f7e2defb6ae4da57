"""What a camera's exposure says about the picture of a RAW file or a bracket."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tonewright.arrays import smoothstep
from tonewright.image.rgb import linear_to_srgb
from tonewright.tone.field import ToneField
from tonewright.tone.reduce import Reduced

# A camera's own curve adds these shares to the contrast, and to the chroma of muted colours.
_CONTRAST, _VIBRANCE = 0.15, 0.36
_AMBER = 0.85
# A bracket is shot to show both its shadows and its highlights: the tone that each gains.
_FILL = (0.08, -0.12)
# That flattens it, so the contrast within its regions rises further.
_BRACKET_CONTRAST = 0.5
_LEAST_KEY = 0.1
# A bracket shows a night itself, so the network's guess at one counts for less.
_USUAL_KEY, _USUAL_WEIGHT = 0.47, 0.5
# The mean luma of a longest exposure that holds the picture back fully, and not at all.
_DARK_BRACKET = (0.38, 0.58)
_SHARE_OF_LONGEST = 0.88
# A photographer's middle frame is this dark, in luma, only when the scene is.
_DARK_FRAME = (0.06, 0.15)
# The cd/m2 of the camera's white: from a street at night to a dim room.
_NIGHT_NITS = np.log([5.0, 60.0])
_NIGHT_KEY, _NIGHT_WEIGHT = 0.27, 0.8
# Over the camera's white. One RAW frame holds no more than the first, and a bracket more.
_HEADROOM = np.log([3.0, 8.0])
_ONE_FRAME_WEIGHT = 0.8


class Prior(NamedTuple):
    """What the network is told besides the light."""

    key: float = 0.0
    weight: float = 0.0
    """Of that key, against the light meter's."""
    contrast: float = 0.0
    """The share by which contrast within regions rises."""

    def toward(self, key: float, weight: float) -> "Prior":
        """The same as moving the resulting key this share of the way to another."""
        total = weight + (1 - weight) * self.weight
        mixed = self.key + (max(key, _LEAST_KEY) - self.key) * weight / (total or 1)
        return self._replace(key=mixed, weight=total)


def prior_of(scene: Reduced) -> Prior:
    exposure = scene.exposure
    if exposure is None or exposure.kind != "camera" or not scene.coverage.any():
        return Prior()

    def mean_luma(white: float) -> float:
        shown = linear_to_srgb(np.minimum(scene.luminance[::2, ::2], white) / white)
        return float(np.average(shown, weights=scene.coverage[::2, ::2] + 1e-9))

    prior, own_key = Prior(contrast=_CONTRAST), mean_luma(exposure.white)
    if exposure.least_white is not None:
        prior = Prior(max(own_key, _USUAL_KEY), _USUAL_WEIGHT, _BRACKET_CONTRAST)
        # A picture brighter than the longest exposure would show mostly its noise.
        longest = mean_luma(exposure.least_white)
        prior = prior.toward(
            _SHARE_OF_LONGEST * longest, 1 - float(smoothstep(longest, *_DARK_BRACKET))
        )
    night = 1 - smoothstep(own_key, *_DARK_FRAME)
    if exposure.nits:
        night = max(night, 1 - smoothstep(np.log(exposure.nits * exposure.white), *_NIGHT_NITS))
    prior = prior.toward(_NIGHT_KEY, _NIGHT_WEIGHT * float(night))
    return prior.toward(own_key, _ONE_FRAME_WEIGHT * one_frame(scene))


def one_frame(scene: Reduced) -> float:
    """1 for a single RAW frame, which the photographer exposed; 0 for a bracket."""
    exposure = scene.exposure
    if exposure is None or exposure.sensor is None or exposure.least_white is not None:
        return 0.0
    return float(1 - smoothstep(np.log(scene.curve.white / exposure.white), *_HEADROOM))


def as_from_camera(field: ToneField) -> ToneField:
    """The field with a camera's colour, and a bracket's fill. Any other scene's is unchanged."""
    exposure = field.scene.exposure
    if exposure is None or exposure.kind != "camera":
        return field
    colour = field.colour and replace(field.colour, amber=_AMBER, vibrance=_VIBRANCE)
    field = replace(field, colour=colour)
    return field if exposure.least_white is None else field.with_exposure(*_FILL)
