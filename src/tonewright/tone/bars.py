# SHIM
from tonewright.tone.framing import inside_border  # noqa: F401
