# SHIM
from tonewright.tone.controls import (
    AVERAGE,  # noqa: F401
    BRACKET,  # noqa: F401
    PRESETS,  # noqa: F401
    Preset,  # noqa: F401
)
