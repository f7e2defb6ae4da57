# SHIM
from tonewright.image.development import AUTO, Geometry  # noqa: F401
