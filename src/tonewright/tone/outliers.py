# SHIM
from tonewright.tone.coverage import (
    Ranks,  # noqa: F401
    log_light,  # noqa: F401
    noise_floor,  # noqa: F401
    without_outliers,  # noqa: F401
)
