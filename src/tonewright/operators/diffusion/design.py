# SHIM
from tonewright.operators.diffusion.model_file import COMPACT  # noqa: F401
