# SHIM
from tonewright.io import SAMPLE  # noqa: F401
