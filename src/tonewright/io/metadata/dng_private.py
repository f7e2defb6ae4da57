# SHIM
from tonewright.io.metadata.exposure import from_note  # noqa: F401
