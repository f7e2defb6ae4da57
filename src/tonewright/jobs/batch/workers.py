"""Run a mapper's tasks in worker processes, so that a decoder which fails costs only its file.

A library's process pool survives a crash too. But it hears nothing from a task under way, so it
cannot show progress or time the decoder alone, and it kills a task with its file half written.
"""

import _thread
import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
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
_RELAYED: dict[str, Callable[..., None]] = {"progress": report, "notice": notice}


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
                    _send(process.stdin, (self._mapper, thread_count()))
                _send(process.stdin, (task, job, *arguments))
                return _result(process, job.source)
            except _Hung as hung:
                self._stop()
                return FileError(job.source, str(hung))
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                self._stop()
            # A used process may have been spoilt by an earlier file.
            if is_fresh:
                return FileError(job.source, _cause_of_death(process.wait()))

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
        assert process.stdin and process.stdout
        try:
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
        finally:
            process.kill()
            process.wait()
            process.stdout.close()


class _Hung(Exception):
    """A decoder ran out of time."""


def _result(process: subprocess.Popen[bytes], source: Path) -> Any:
    """Pass on the worker's reports until it gives its result."""
    assert process.stdout
    reply: tuple[Any, ...] = ()
    while True:
        with _watching(process, source) if reply[:2] == ("progress", READING) else nullcontext():
            reply = pickle.load(process.stdout)
        if reply[0] not in _RELAYED:
            return reply[1]
        _RELAYED[reply[0]](*reply[1:])


@contextmanager
def _watching(process: subprocess.Popen[bytes], source: Path) -> Iterator[None]:
    """Kill the process if the block outlasts any reading of this file."""
    seconds = _READ_SECONDS
    with suppress(OSError):
        seconds += _READ_SECONDS_PER_MEGABYTE * source.stat().st_size // 1_000_000
    ended, killed = threading.Event(), threading.Event()

    def watch() -> None:
        # Second by second, so that time spent suspended does not count.
        if not any(ended.wait(1) for _ in range(seconds)):
            killed.set()
            process.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        if killed.is_set():
            raise _Hung(f"its decoder gave no picture in {seconds} s; it may be damaged")


def _cause_of_death(status: int) -> str:
    how = signal.strsignal(-status) if status < 0 else f"status {status}"
    return f"the process that was reading it died ({how}); it may be damaged, or need more memory"


def _send(pipe: IO[bytes], message: tuple[Any, ...]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """The worker's side. It ends when its input closes, as it does if the command is killed."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    calls: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
    stops = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]

    def unwind(number: int, _: object) -> None:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        sys.exit(128 + number)

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            _thread.interrupt_main(signal.SIGTERM)
            calls.put(())

    for stop in stops:
        if stop == signal.SIGTERM or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, unwind)
    # Loading libraries makes many objects and no garbage. Each image is collected after.
    gc.set_threshold(200_000)
    try:
        threading.Thread(target=listen, daemon=True).start()
        mapper, threads = calls.get()
        limit_threads(threads)
        with (
            listening(lambda *progress: _send(replies, ("progress", *progress))),
            noticing(lambda text: _send(replies, ("notice", text))),
        ):
            while call := calls.get():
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
