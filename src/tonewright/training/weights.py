# SHIM
from tonewright.operators.weights import load_part, read_weights  # noqa: F401
