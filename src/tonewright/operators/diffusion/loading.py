# SHIM
from tonewright.operators.diffusion.operator import load_diffusion  # noqa: F401
