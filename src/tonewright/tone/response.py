# SHIM
from tonewright.tone.field import (
    NATURAL_SLOPE,  # noqa: F401
    SHOULDER_POWER,  # noqa: F401
    TOE,  # noqa: F401
    TONE_RANGE,  # noqa: F401
    luma_of_tone,  # noqa: F401
    tone_of_luma,  # noqa: F401
)
