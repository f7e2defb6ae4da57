"""Run a mapper's tasks in worker processes, so that a decoder which fails costs only its file.

A library's pool fails this module's tests. With loky, one crash fails every task under way. Both
loky and pebble leave a half-written file when they are stopped. pebble cannot start inside a Dask
worker, and hears nothing from a task, so it cannot show progress or time the decoder alone.
"""

import _thread
import gc
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from tonewright.errors import FileError, TonewrightError
from tonewright.image.strips import ahead, limit_threads, thread_count
from tonewright.jobs.notices import notice, noticing
from tonewright.progress import READING, listening, report

Result = TypeVar("Result")
Task = Callable[..., Result]
"""A method of `Mapper` whose first argument is a job."""
Arguments = tuple[Any, ...]

# Enough to keep every worker busy behind one slow image.
_TASKS_AHEAD_EACH = 4
# Unlike `multiprocessing`, this never imports the program that started the command.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# Time to remove a half-written file. A process that takes longer is stuck in a library.
_STOP_SECONDS = 5
# Many times what the slowest decoder needs, so that only one which hangs is stopped.
_READ_SECONDS, _READ_SECONDS_PER_MEGABYTE = 120, 5


class WorkerPool(Protocol):
    def __call__(
        self, task: Task[Result], calls: Iterable[Arguments]
    ) -> Iterator[Result | TonewrightError]: ...


def attempt(task: Task[Result], *arguments: Any) -> Result | TonewrightError:
    """Run a task, and return its error in place of raising it, so that the batch goes on."""
    try:
        return task(*arguments)
    except TonewrightError as error:
        # The traceback would keep the failed image in memory.
        return type(error)(*error.args)


def with_notices(task: Task[Result], *arguments: Any) -> tuple[Result, list[str]]:
    """Run a task on another thread or machine, and collect its notices for `announced`."""
    notices: list[str] = []
    with noticing(notices.append):
        return task(*arguments), notices


def announced(result: Result, notices: Iterable[str]) -> Result:
    for text in notices:
        notice(text)
    return result


@contextmanager
def local_pool(mapper: object, at_once: int, files: int) -> Iterator[WorkerPool]:
    """Worker processes on this machine. A single file has no others to protect, and gets none."""
    if files <= 1:
        yield lambda task, calls: (attempt(task, mapper, *arguments) for arguments in calls)
        return
    idle: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()

    def on_idle_worker(task: Task[Result], *arguments: Any) -> Result | TonewrightError:
        worker = idle.get()
        try:
            return worker(task, *arguments)
        finally:
            idle.put(worker)

    def run(task: Task[Result], calls: Iterable[Arguments]) -> Iterator[Result | TonewrightError]:
        if at_once == 1:  # In this thread, the image's own progress is heard.
            return (on_idle_worker(task, *arguments) for arguments in calls)
        futures = (threads.submit(with_notices, on_idle_worker, task, *each) for each in calls)
        return (announced(*each.result()) for each in ahead(futures, _TASKS_AHEAD_EACH * at_once))

    with ExitStack() as running:
        threads = ThreadPoolExecutor(at_once)
        running.callback(threads.shutdown, cancel_futures=True)
        for _ in range(at_once):
            idle.put(worker := WorkerProcess(mapper))
            running.callback(worker.close)
        yield run


class WorkerProcess:
    """A process that starts when first needed, and again after a crash. Not thread-safe."""

    def __init__(self, mapper: object) -> None:
        self._mapper = mapper
        self._process: subprocess.Popen[bytes] | None = None
        self._changing, self._closed = threading.Lock(), False

    def __call__(self, task: Callable[..., Any], job: Any, *arguments: Any) -> Any:
        """What the task returns, or its error."""
        while True:
            is_fresh, process = self._process is None, self._running()
            assert process.stdin and process.stdout
            try:
                if is_fresh:
                    self._replies = _receive(process.stdout)
                    _send(process.stdin, (self._mapper, thread_count()))
                _send(process.stdin, (task, job, *arguments))
                return self._result(job.source)
            except TimeoutError as hung:
                process.kill()
                self._stop()
                return FileError(job.source, hung)
            except (EOFError, OSError, ValueError):
                self._stop()
            # A used process may have been spoilt by an earlier file.
            if is_fresh:
                return FileError(job.source, _cause_of_death(process.wait()))

    def _result(self, source: Path) -> Any:
        """Pass on the reports until the result comes. Only decoding has a time limit."""
        seconds, left = _READ_SECONDS, math.inf
        with suppress(OSError):
            seconds += _READ_SECONDS_PER_MEGABYTE * source.stat().st_size // 1_000_000
        # Second by second, so that time spent suspended does not count.
        while (left := left - 1) >= 0:
            with suppress(queue.Empty):
                kind, *details = self._replies.get(timeout=1)
                if kind == "ended":
                    raise EOFError
                if kind == "result":
                    return details[0]
                (report if kind == "progress" else notice)(*details)
                left = seconds if (kind, details[0]) == ("progress", READING) else math.inf
        raise TimeoutError(f"its decoder gave no picture in {seconds} s; it may be damaged")

    def close(self) -> None:
        """End the process, and abandon its task. Any thread may call this."""
        self._closed = True
        self._stop()

    def _running(self) -> subprocess.Popen[bytes]:
        with self._changing:
            if self._closed:
                raise TonewrightError("the batch was stopped")
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _START, *sys.path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            return self._process

    def _stop(self) -> None:
        with self._changing:
            process, self._process = self._process, None
        if process is None:
            return
        assert process.stdin
        try:
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
        finally:
            process.kill()
            process.wait()


def _cause_of_death(status: int) -> str:
    how = signal.strsignal(-status) if status < 0 else f"status {status}"
    return f"the process that was reading it died ({how}); it may be damaged, or need more memory"


def _send(pipe: IO[bytes], message: tuple[Any, ...]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive(
    pipe: IO[bytes], at_end: Callable[[], object] = lambda: None
) -> queue.SimpleQueue[Any]:
    """Queue the pipe's messages on a thread. The last, once it closes, is ("ended",)."""
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(Exception), pipe:
            while True:
                messages.put(pickle.load(pipe))
        at_end()
        messages.put(("ended",))

    threading.Thread(target=listen, daemon=True).start()
    return messages


def serve() -> None:
    """The worker's side. It ends when its input closes, as it does if the command is killed."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    stops = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]

    def unwind(number: int, _: object) -> None:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        sys.exit(128 + number)

    for stop in stops:
        if stop == signal.SIGTERM or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, unwind)
    # Loading libraries makes many objects and no garbage. Each image is collected after.
    gc.set_threshold(200_000)
    try:
        calls = _receive(sys.stdin.buffer, lambda: _thread.interrupt_main(signal.SIGTERM))
        mapper, threads = calls.get()
        limit_threads(threads)
        with (
            listening(lambda *progress: _send(replies, ("progress", *progress))),
            noticing(lambda text: _send(replies, ("notice", text))),
        ):
            while (call := calls.get()) != ("ended",):
                _send(replies, ("result", _outcome(mapper, *call)))
                gc.collect(0)
    finally:
        # Taking the libraries apart would last as long as mapping a large image.
        os._exit(1)


def _outcome(mapper: object, task: Callable[..., Any], job: Any, *arguments: Any) -> Any:
    try:
        return task(mapper, job, *arguments)
    except TonewrightError as error:
        return error
    except Exception as error:  # Whatever one file brings about, the others go on.
        return FileError(job.source, f"failed unexpectedly: {type(error).__name__}: {error}")
