"""A pool of Dask workers that share the user's storage."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.comm import parse_address
from distributed.comm import registry as backends

from tonewright import __version__
from tonewright.errors import FileError, TonewrightError
from tonewright.image.strips import ahead
from tonewright.io.write.record import RENDERER
from tonewright.jobs.batch import workers
from tonewright.jobs.batch.workers import Arguments, Result, Task, WorkerPool, WorkerProcess
from tonewright.jobs.convert import Mapper
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Replacement
from tonewright.jobs.settings import Settings

_VERSION = (__version__, RENDERER)
_CONNECT_SECONDS = 10
# Enough to keep a large cluster busy behind one slow frame.
_TASKS_AHEAD = 1000


@dataclass(frozen=True)
class _WorkerSettings:
    """All that a worker needs to build the client's mapper."""

    settings: Settings
    overwrite: bool
    device: str
    file_digests: str
    version: tuple[str, int]


@lru_cache(maxsize=1)
def _processes(wanted: _WorkerSettings) -> Callable[[int], WorkerProcess]:
    """Give each Dask thread a process, or a bad file would crash worker after worker."""
    # Only the client can tell which files are inputs: device numbers differ between machines.
    mapper = Mapper(wanted.settings, Replacement([], overwrite=wanted.overwrite), wanted.device)
    digests = str(mapper.file_digests(wanted.settings))
    if (_VERSION, digests) != (wanted.version, wanted.file_digests):
        raise TonewrightError(
            "a worker has another version of Tonewright, the model or the colour config"
        )
    mapper.unload()
    return cache(lambda _thread: WorkerProcess(mapper))


def _work(wanted: _WorkerSettings, task: Task[Result], *arguments: Any) -> tuple[Any, list[str]]:
    return workers.with_notices(_processes(wanted)(threading.get_ident()), task, *arguments)


@contextmanager
def cluster_pool(
    mapper: Mapper, address: str, on_message: Callable[[str], None]
) -> Iterator[WorkerPool]:
    """Run tasks on the Dask scheduler at `address`, which repeats those of a lost worker."""
    overwrite, digest = mapper.replacement.overwrite, str(mapper.file_digests(mapper.settings))
    wanted = _WorkerSettings(mapper.settings, overwrite, mapper.device, digest, _VERSION)
    try:
        backends.get_backend(parse_address(address)[0])
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TonewrightError(f"cannot reach a Dask scheduler at {address}: {error}") from error

    def outcome(job: Job, future: Future) -> Any:
        try:
            return workers.announced(*future.result())
        except KilledWorker:
            return FileError(job.source, "several workers died on it; they may need more memory")

    def run(task: Task[Result], calls: Iterable[Arguments]) -> Iterator[Result | TonewrightError]:
        started = (
            (arguments[0], client.submit(_work, wanted, task, *arguments, pure=False))
            for arguments in calls
        )
        try:
            for job, future in ahead(started, _TASKS_AHEAD):
                yield outcome(job, future)
        except TonewrightError:
            raise
        except (CancelledError, OSError) as error:
            raise TonewrightError(f"lost the scheduler at {address}; run again to go on") from error
        except Exception as error:  # A worker can raise anything, as when it lacks Tonewright.
            cause = " ".join(str(error).split())
            raise TonewrightError(f"the cluster failed: {type(error).__name__}: {cause}") from error

    with client:
        if not client.nthreads():
            on_message(f"waiting for a worker to join {address}")
        yield run
