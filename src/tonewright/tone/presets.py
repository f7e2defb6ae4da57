"""Presets: what to aim for in a kind of picture, in place of what the light meter reads."""

from typing import NamedTuple


class Preset(NamedTuple):
    key: float = 0.0
    """The picture's mean luma, from 0 to 1."""
    weight: float = 0.0
    """Of that key, against the metered one."""
    contrast: float = 1.0
    """Multiplies the contrast between regions, such as a room and its window."""
    highlights: float = 0.0
    detail: float = 1.0
    saturation: float = 1.0
    """These three are as the controls of the same names, which act after them."""


PRESETS = {
    "interior": Preset(0.6, 1.0, contrast=0.55, highlights=-0.2, detail=1.1),
    "landscape": Preset(0.48, 0.6, contrast=0.85, highlights=-0.15, detail=1.15, saturation=1.1),
    "night": Preset(0.22, 1.0),
}
# For `--metering average`: the key of an average photograph.
AVERAGE = Preset(0.46, 1.0)
# A bracket is shot to show both its shadows and its highlights. Its key is in its camera's prior.
BRACKET = Preset(highlights=-0.3, detail=1.2)
