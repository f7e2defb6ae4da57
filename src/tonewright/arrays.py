"""Array types and arithmetic that every folder uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs lose the dtype, so mypy can check only that a value is an array.
Array = NDArray[Any]
Planes = Sequence[Array]

FLOAT_MAX = float(np.finfo(np.float32).max)


def smoothstep(values: Array | float, start: float, end: float) -> Array:
    """A smooth step from 0 at `start` to 1 at `end`."""
    part: Any = (values - start) * (1 / (end - start))
    # NumPy cannot clip a tensor.
    part = part.clip(0.0, 1.0) if hasattr(part, "clip") else np.clip(part, 0, 1)
    return part * part * (3 - 2 * part)
