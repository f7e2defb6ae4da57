# SHIM
from tonewright.image.quantise import Colour, laid_over  # noqa: F401
