# SHIM
from tonewright.tone.reduce import settle_and_reduce  # noqa: F401
