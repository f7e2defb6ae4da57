# SHIM
from tonewright.io.metadata.exif import is_upright, upright  # noqa: F401
