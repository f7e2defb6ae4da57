"""The user's adjustments to a finished rendition."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from tonewright.arrays import Floats
from tonewright.colour import LUMINANCE_WEIGHTS
from tonewright.errors import InputError
from tonewright.response import NATURAL_SLOPE, luma_of_tone, tone_of_luma

RANGES = {
    "exposure": (-5.0, 5.0),
    "contrast": (0.25, 3.0),
    "detail": (0.0, 3.0),
    "saturation": (0.0, 3.0),
    "highlights": (-1.0, 1.0),
    "shadows": (-1.0, 1.0),
    "warmth": (-1.0, 1.0),
}
_MID_GREY = 0.46
# Under 1, which keeps the shadow and highlight curves rising at full strength.
_ZONE_STRENGTH = 0.9
_WARMTH_LOG_GAINS = np.array([0.3, 0.0, -0.45])


@dataclass(frozen=True)
class Controls:
    """The defaults are neutral, and a higher value gives more of what the name says."""

    exposure: float = 0.0
    contrast: float = 1.0
    detail: float = 1.0
    saturation: float = 1.0
    highlights: float = 0.0
    shadows: float = 0.0
    warmth: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            low, high = RANGES[name]
            if not low <= value <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}")

    def adjust_luma(self, luma: Floats) -> Floats:
        """Apply the global tone controls: a rising curve from 0 to 1."""
        if self.exposure:
            luma = luma_of_tone(tone_of_luma(luma) + self.exposure * math.log(2) * NATURAL_SLOPE)
        if self.contrast != 1:
            light = _MID_GREY * (luma / _MID_GREY) ** self.contrast
            dark = (1 - _MID_GREY) * (np.maximum(1 - luma, 0) / (1 - _MID_GREY)) ** self.contrast
            luma = light / (light + dark)
        if self.shadows:
            luma = luma + _ZONE_STRENGTH * self.shadows * luma * (1 - luma) ** 3
        if self.highlights:
            luma = luma + _ZONE_STRENGTH * self.highlights * luma**3 * (1 - luma)
        return luma

    def channel_gains(self) -> Floats:
        """Linear RGB gains for the warmth, which keep a grey's luminance."""
        gains = np.exp(self.warmth * _WARMTH_LOG_GAINS)
        return (gains / (gains @ LUMINANCE_WEIGHTS)).astype(np.float32)
