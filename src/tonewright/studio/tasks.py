"""Work for the page, on threads. In each channel only the newest request is worth finishing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

from tonewright import progress

Result = TypeVar("Result")
Disconnection = Callable[[], Awaitable]
_THREADS = 32
_POLL_SECONDS = 0.02


class Cancelled(BaseException):
    """Not an Exception, so that nothing on the way mistakes it for a damaged file."""


@dataclass
class Task:
    number: int
    cancelled: bool = False
    stage: str = ""
    done: int = 0
    total: int = 0
    """Zero where the length of the stage is unknown."""

    def report(self, stage: str, done: int, total: int) -> None:
        if self.cancelled:
            raise Cancelled
        self.stage, self.done, self.total = stage, done, total


class TaskRunner:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS)
        self._running: dict[str, Task] = {}
        self._undelivered: dict[str, asyncio.Future] = {}
        self._watchers: dict[str, asyncio.Future] = {}

    async def run(
        self, channel: str, number: int, work: Callable[[Task], Result], gone: Disconnection
    ) -> Result:
        """Run `work` until it ends, or reports progress after it was cancelled.

        A higher number in its channel cancels it, and so does the end of `gone`.
        """
        task, result = self._start(channel, number, work)
        watcher = asyncio.ensure_future(gone())
        watcher.add_done_callback(lambda _: setattr(task, "cancelled", True))
        try:
            return await result
        finally:
            watcher.cancel()

    def run_unattended(self, channel: str, work: Callable[[Task], Any]) -> None:
        """Start work that outlives its page. `follow` gives its result, once."""
        self._undelivered[channel] = self._start(channel, 0, work)[1]

    async def follow(self, channel: str, gone: Disconnection) -> Any:
        """If `gone` ends first, the work is left for another page to follow.

        A later call takes it over, since a reloaded page's old connection may still be open.
        """
        if (result := self._undelivered.get(channel)) is None:
            raise Cancelled
        if earlier := self._watchers.get(channel):
            earlier.cancel()
        watcher = self._watchers[channel] = asyncio.ensure_future(gone())
        await asyncio.wait([result, watcher], return_when=asyncio.FIRST_COMPLETED)
        if self._watchers.get(channel) is not watcher:
            raise Cancelled
        del self._watchers[channel]
        if watcher.done():
            raise Cancelled
        watcher.cancel()
        return self._undelivered.pop(channel).result()

    def unattended(self) -> list[str]:
        return [channel for channel in list(self._undelivered) if channel not in self._watchers]

    def task(self, channel: str) -> Task | None:
        return self._running.get(channel)

    def cancel(self, channel: str, up_to: int) -> None:
        if (task := self._running.get(channel)) and task.number <= up_to:
            task.cancelled = True

    def cancel_all(self) -> None:
        for task in list(self._running.values()):
            task.cancelled = True

    def close(self) -> None:
        """Wait for the threads, so that none is left writing a file."""
        self.cancel_all()
        self._pool.shutdown(cancel_futures=True)

    def _start(
        self, channel: str, number: int, work: Callable[[Task], Result]
    ) -> tuple[Task, asyncio.Future[Result]]:
        if (earlier := self._running.get(channel)) and earlier.number > number:
            raise Cancelled
        self.cancel(channel, number)
        task = self._running[channel] = Task(number)

        def perform() -> Result:
            task.report("", 0, 0)
            with progress.listening(task.report):
                return work(task)

        def forget(_: object) -> None:
            if self._running.get(channel) is task:
                del self._running[channel]

        result = asyncio.get_running_loop().run_in_executor(self._pool, perform)
        result.add_done_callback(forget)
        return task, result


@contextmanager
def holding(lock: Lock, stage: str) -> Iterator[None]:
    """Hold `lock` for a stage. Work that is cancelled while it waits never starts."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        progress.report(stage, 0, 0)
    try:
        progress.report(stage, 0, 0)
        yield
    finally:
        lock.release()
