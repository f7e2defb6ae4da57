# SHIM
from tonewright.tone.coverage import (
    brightest_luma,  # noqa: F401
    code_step,  # noqa: F401
)
