"""Run work over an image in horizontal strips, on all cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import TypeVar

import cv2

from tonewright.errors import InputError
from tonewright.progress import report

# Small enough that a strip's planes stay in cache, large enough to hide Python's overhead.
STRIP_PIXELS = 100_000
# A kernel keeps its planes in registers, so its strips can be taller.
KERNEL_STRIP_PIXELS = 400_000
# Each thread holds a strip, and more than these only wait for memory.
_MOST_THREADS = 16

Result = TypeVar("Result")
_thread_limit = _network_limit = _MOST_THREADS
_stage: ContextVar[str | None] = ContextVar("stage", default=None)


def set_threads(count: int) -> None:
    """Let each call of Tonewright in this process use at most so many threads.

    This also sets OpenCV's and OpenImageIO's own counts. With fewer than four, the network rounds
    differently, and a pixel may change by a level.
    """
    global _network_limit
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of threads must be 1 or more, not {count!r}")
    _network_limit = int(count)
    limit_threads(int(count))


def network_thread_limit() -> int:
    """The most threads for a network. --jobs leaves it alone, since it would change pixels."""
    return _network_limit


def limit_threads(count: int) -> None:
    """Cap the threads that this process's strips, OpenCV and decoders use. No result changes."""
    global _thread_limit
    if count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    _thread_limit = min(count, _MOST_THREADS)
    cv2.setNumThreads(thread_count())


def thread_count() -> int:
    """How many threads to use: one for each core that this process has, up to the limit."""
    return min(cv2.getNumberOfCPUs(), _thread_limit)


@contextmanager
def reporting(stage: str | None) -> Iterator[None]:
    """Report each pass that this thread makes inside the block as progress, under this name."""
    token = _stage.set(stage)
    try:
        yield
    finally:
        _stage.reset(token)


def split(height: int, step: int) -> list[slice]:
    """Cut `height` rows into strips of `step` rows."""
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def strips_of(
    height: int, width: int, pixels: int | None = None, tallest: int = 8192
) -> list[slice]:
    """Cut an image into strips of about so many pixels. No result depends on the core count."""
    return split(height, min(max(4, (pixels or KERNEL_STRIP_PIXELS) // width), tallest))


def widened(rows: slice, margin: int, height: int) -> tuple[slice, slice]:
    """The rows with a margin on both sides, and where they lie within those."""
    top = max(rows.start - margin, 0)
    return slice(top, min(rows.stop + margin, height)), slice(rows.start - top, rows.stop - top)


def for_each_strip(height: int, width: int, work: Callable[[slice], None]) -> None:
    """Call `work` with the rows of each strip, in a size that suits plain NumPy."""
    in_order(strips_of(height, width, STRIP_PIXELS), work)


def ahead(started: Iterable[Result], count: int) -> Iterator[Result]:
    """Keep `count` items started beyond the one awaited, so that memory stays flat."""
    waiting: deque[Result] = deque()
    for item in started:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def in_order(
    strips: Sequence[slice],
    work: Callable[[slice], Result],
    collect: Callable[[Result], object] = lambda _: None,
) -> None:
    """Work on strips side by side, and `collect` the results in order, on this thread.

    Only a few results wait at a time, and no work outlives the call.
    """
    stage, threads = _stage.get(), min(thread_count(), len(strips))
    pool = ThreadPoolExecutor(max(threads, 1))
    futures = ahead((pool.submit(work, strip) for strip in strips), 2 * threads)
    results = (future.result() for future in futures) if threads > 1 else map(work, strips)
    try:
        for done, result in enumerate(results, 1):
            collect(result)
            if stage is not None:
                report(stage, done, len(strips))
    finally:
        pool.shutdown(cancel_futures=True)
