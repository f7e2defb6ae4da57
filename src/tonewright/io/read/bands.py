"""Rows from a decoder that gives bands, with the last few bands kept."""

import threading
from collections.abc import Callable

import numpy as np

from tonewright.arrays import Array
from tonewright.image.rows import Rows
from tonewright.image.strips import KERNEL_STRIP_PIXELS, thread_count
from tonewright.io.refusals import decoding

# For each thread of the decoder. Larger bands are no quicker, and leave more memory behind.
_BAND_PIXELS = 180_000
# The JPEG encoder's strips.
_TALLEST_STRIP = 64


def banded(
    shape: tuple[int, ...],
    dtype: np.dtype,
    block_rows: int,
    decode: Callable[[slice], Array],
) -> Rows:
    """Rows that call `decode` for multiples of `block_rows`, from one thread at a time.

    A pass from the top down decodes each band once, though strips overlap and run side by side.
    """
    height, width = shape[:2]
    step = block_rows * -(-_BAND_PIXELS * thread_count() // (block_rows * width))
    rows_in_use = thread_count() * max(_TALLEST_STRIP, KERNEL_STRIP_PIXELS // width)
    room = 3 + rows_in_use // step
    kept: dict[int, Array] = {}
    busy = threading.Lock()

    def band(top: int) -> Array:
        if (pixels := kept.get(top)) is not None:
            return pixels
        with busy, decoding():
            if top not in kept:
                # The band furthest away is the one that the pass has left behind.
                if len(kept) >= room:
                    del kept[max(kept, key=lambda other: (abs(other - top), -other))]
                rows = slice(top, min(top + step, height))
                kept[top] = decode(rows).reshape(rows.stop - top, *shape[1:])
            return kept[top]

    def make(rows: slice) -> Array:
        tops = range(rows.start - rows.start % step, rows.stop, step)
        parts = [band(top)[max(rows.start - top, 0) : rows.stop - top] for top in tops]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    return Rows(shape, dtype, make)
