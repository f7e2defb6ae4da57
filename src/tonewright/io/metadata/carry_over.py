# SHIM
from tonewright.io.metadata.output import has_position  # noqa: F401
