"""Run the studio until it is told to stop, and leave nothing behind."""

import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import FrameType

import uvicorn

from tonewright.jobs.notices import notice
from tonewright.studio.access import Guard, Listener
from tonewright.studio.app import create_app
from tonewright.studio.edit_store import EditStore
from tonewright.studio.library import Library
from tonewright.studio.tasks import TaskRunner

_GRACE_SECONDS = 5
_IDLE_CONNECTION_SECONDS = 600


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, tasks: TaskRunner) -> None:
        super().__init__(config)
        self._tasks = tasks

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Being stopped is how the studio ends, so this is no failure."""
        self.should_exit = True
        self._tasks.cancel_all()


def serve(
    listener: Listener, opened: Path | None, models: Sequence[Path], upload_limit: int
) -> None:
    with studio_server(listener, opened, models, upload_limit) as server:
        # Uvicorn leaves out a closed terminal, and lets go of the others before the clean-up.
        for stop in signal.Signals:
            stops = stop.name in ("SIGINT", "SIGTERM", "SIGHUP")
            if stops and signal.getsignal(stop) != signal.SIG_IGN:
                signal.signal(stop, server.handle_exit)
        server.run([listener])


@contextmanager
def studio_server(
    listener: Listener, opened: Path | None, models: Sequence[Path], upload_limit: int
) -> Iterator[uvicorn.Server]:
    """A server that is ready to run. Its uploads and threads end with the block."""
    with (
        tempfile.TemporaryDirectory(prefix="tonewright-studio-") as scratch,
        closing(TaskRunner()) as tasks,
    ):
        library = Library(opened, models, Path(scratch).resolve())
        store = EditStore(library)
        app = create_app(library, store, tasks, upload_limit)
        config = uvicorn.Config(
            Guard(app, listener),
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_level="error",
            timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        yield _Server(config, tasks)
        for problem in store.retry():
            notice(f"an edit was not saved: {problem}")
