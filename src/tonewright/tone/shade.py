# SHIM
from tonewright.tone.apply import shade  # noqa: F401
