# SHIM
from tonewright.training.step import Contest  # noqa: F401
