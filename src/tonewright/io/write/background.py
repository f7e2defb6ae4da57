# SHIM
from tonewright.io.write.pixels import BLACK, parse_colour  # noqa: F401
