# SHIM
from tonewright.io.write.record import RENDERER, Output, Record, inspect_image  # noqa: F401
