# SHIM
from tonewright.operators.network import (
    TILE,  # noqa: F401
    run_tiled,  # noqa: F401
)
