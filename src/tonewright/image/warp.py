# SHIM
from tonewright.image.resample import Lookup, bounded, interpolated, shift, warped  # noqa: F401
