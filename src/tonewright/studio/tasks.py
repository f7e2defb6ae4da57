"""Work for the page, on threads. In each channel only the newest request is worth finishing."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from tonewright import progress

Result = TypeVar("Result")
_THREADS = 32


class Cancelled(BaseException):
    """Not an Exception, so that nothing on the way mistakes it for a damaged file."""


@dataclass(eq=False)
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
        self._in_turn = ThreadPoolExecutor(1)
        self._queued: list[Task] = []

    async def run(
        self, channel: str, number: int, work: Callable[[], Result], gone: Callable[[], Awaitable]
    ) -> Result:
        """Run `work` until it ends, or reports progress after it was cancelled.

        A higher number in its channel cancels it, and so does the end of `gone`.
        """
        if (earlier := self._running.get(channel)) and earlier.number > number:
            raise Cancelled
        await self.cancel(channel, number)
        task = self._running[channel] = Task(number)

        def perform() -> Result:
            task.report("", 0, 0)
            with progress.listening(task.report):
                return work()

        watcher = asyncio.ensure_future(gone())
        watcher.add_done_callback(lambda _: setattr(task, "cancelled", True))
        try:
            return await asyncio.wrap_future(self._pool.submit(perform))
        finally:
            watcher.cancel()
            if self._running.get(channel) is task:
                del self._running[channel]

    def enqueue(self, work: Callable[[Task], Result]) -> tuple[Task, Future[Result]]:
        """Run `work` after all that was queued before it, whatever becomes of the page."""
        task = Task(0)
        self._queued.append(task)
        result = self._in_turn.submit(work, task)
        result.add_done_callback(lambda _: self._queued.remove(task))
        return task, result

    async def task(self, channel: str) -> Task | None:
        return self._running.get(channel)

    async def cancel(self, channel: str, number: int) -> None:
        """Cancel the channel's work, unless its number is higher than this."""
        if (task := self._running.get(channel)) and task.number <= number:
            task.cancelled = True

    def cancel_all(self) -> None:
        for task in [*self._running.values(), *self._queued]:
            task.cancelled = True

    def close(self) -> None:
        """Wait for the threads, so that none is left writing a file."""
        self.cancel_all()
        for pool in (self._pool, self._in_turn):
            pool.shutdown(cancel_futures=True)
