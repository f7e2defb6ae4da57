"""Run work over an image in horizontal strips, on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2

# Small enough that a strip's planes stay in cache, large enough to hide Python's overhead.
STRIP_PIXELS = 100_000

_thread_limit: int | None = None


def limit_threads(count: int) -> None:
    """Cap the threads that this process's strips, OpenCV and decoders use. No result changes."""
    global _thread_limit
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    _thread_limit = count
    cv2.setNumThreads(thread_count())


def thread_count() -> int:
    """One for each core that this process may use, up to the limit."""
    cores = cv2.getNumberOfCPUs()
    return min(cores, _thread_limit or cores)


def for_each_strip(height: int, width: int, work: Callable[[slice], None]) -> None:
    """Call `work` with each strip's rows. The split ignores the core count, so results do too."""
    step = max(4, STRIP_PIXELS // width)
    strips = [slice(top, min(top + step, height)) for top in range(0, height, step)]
    pool = ThreadPoolExecutor(thread_count())
    try:
        list(pool.map(work, strips))
    finally:
        pool.shutdown(cancel_futures=True)
