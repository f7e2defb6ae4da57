"""The arrays of a metric's model, from NumPy's or MATLAB's files. Neither runs any code."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from tonewright.errors import FileError, TonewrightError
from tonewright.extras import needs_extra

MAX_MODEL_BYTES = 16 * 2**20


@contextmanager
def model_arrays(path: Path, metric: str) -> Iterator[dict[str, Any]]:
    """Yield the file's variables. Any failure inside the block means that it is no such model."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise FileError(path, error.strerror) from error
    if len(content) > MAX_MODEL_BYTES:
        raise FileError(path, f"too large for a {metric} model")
    try:
        if path.suffix.lower() == ".mat":
            with needs_extra("matlab"):
                from scipy.io import loadmat
            yield loadmat(BytesIO(content), simplify_cells=True)
        else:
            yield dict(np.load(BytesIO(content), allow_pickle=False))
    except TonewrightError:
        raise
    except Exception as error:  # The two readers' errors share no narrower base.
        raise FileError(path, f"not a {metric} model, or damaged") from error
