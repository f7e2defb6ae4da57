"""Run work over an image in horizontal strips, on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2

# Small enough that a strip's planes stay in cache, large enough to hide Python's overhead.
STRIP_PIXELS = 100_000


def for_each_strip(height: int, width: int, work: Callable[[slice], None]) -> None:
    """Call `work` with each strip's rows. The split ignores the core count, so results do too."""
    step = max(4, STRIP_PIXELS // width)
    strips = [slice(top, min(top + step, height)) for top in range(0, height, step)]
    pool = ThreadPoolExecutor(cv2.getNumberOfCPUs())
    try:
        list(pool.map(work, strips))
    finally:
        pool.shutdown(cancel_futures=True)
