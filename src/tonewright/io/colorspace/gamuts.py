# SHIM
from tonewright.io.colorspace.primaries import from_rec709  # noqa: F401
