"""The server: the page's requests, the line that each failure becomes, and a clean end."""

import json
import mimetypes
import signal
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import uvicorn
from fastapi import Body, Depends, FastAPI, Header, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from tonewright.arrays import Array
from tonewright.errors import TonewrightError
from tonewright.io import SAMPLE
from tonewright.jobs.notices import notice
from tonewright.studio import preview
from tonewright.studio.access import PAGE, UPLOADS, Guard, Listener
from tonewright.studio.command import commands
from tonewright.studio.edit_store import EditStore, copies, layers_of
from tonewright.studio.exports import ExportQueue
from tonewright.studio.library import Library, readable, version
from tonewright.studio.listing import choices, listing
from tonewright.studio.messages import Bracket, PictureEdit, Values, View
from tonewright.studio.tasks import Cancelled, TaskRunner
from tonewright.studio.uploads import TooLarge, Uploads

_GRACE_SECONDS = 5
_IDLE_CONNECTION_SECONDS = 600
_STOPS = ("SIGINT", "SIGTERM", "SIGHUP")
_FIELD = Body(embed=True)
# Windows takes this from its registry, where it can be wrong, and browsers then refuse modules.
mimetypes.add_type("text/javascript", ".js")


class _Server(uvicorn.Server):
    tasks: TaskRunner

    def handle_exit(self, sig: int, frame: object) -> None:
        """Being stopped is how the studio ends, so this is no failure."""
        self.should_exit = True
        self.tasks.cancel_all()


def serve(
    listener: Listener, opened: Path | None, models: Sequence[Path], upload_limit: int
) -> None:
    with studio_server(listener, opened, models, upload_limit) as server:
        # Uvicorn leaves out a closed terminal, and lets go of the others before the clean-up.
        for stop in signal.Signals:
            if stop.name in _STOPS and signal.getsignal(stop) != signal.SIG_IGN:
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
        app = FastAPI(openapi_url=None)
        app.state.tasks = tasks
        for kind in (TonewrightError, RequestValidationError, ClientDisconnect, MemoryError):
            app.add_exception_handler(kind, partial(_explain, library))
        _add_routes(app, library, store, tasks, Uploads(library, upload_limit))
        app.mount("/", StaticFiles(directory=PAGE, html=True))
        config = uvicorn.Config(
            Guard(app, listener),
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_level="error",
            timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = _Server(config)
        server.tasks = tasks
        yield server
        for problem in store.retry():
            notice(f"an edit was not saved: {problem}")


async def _channel(request: Request, channel: str = "", number: int = 0) -> Callable:
    """Runs a request's work under the channel and number in its query."""

    async def run(work: Callable[[], object]) -> object:
        with suppress(Cancelled):
            # The body has been read, so the next message is the end of the connection.
            return await request.app.state.tasks.run(channel, number, work, request.receive)
        return Response(status_code=204)

    return run


InChannel = Annotated[Callable[[Callable], Awaitable], Depends(_channel)]


def _add_routes(
    app: FastAPI, library: Library, store: EditStore, tasks: TaskRunner, uploads: Uploads
) -> None:
    exports = ExportQueue(library, tasks)
    # FastAPI reads each of these requests into the function's parameters.
    app.get("/api/choices")(lambda: choices(uploads.limit))
    app.get("/api/sample")(lambda: FileResponse(SAMPLE))
    app.delete("/api/pictures/{key}")(library.close_upload)
    app.post("/api/grey")(partial(preview.white_balance, library))
    app.post("/api/level")(partial(preview.level, library))
    app.post("/api/copies")(partial(copies, library))
    app.post("/api/command")(partial(commands, library))
    app.post("/api/exports")(exports.submit)
    app.post("/api/exports/collect")(exports.collect)
    app.delete("/api/exports/{key}")(exports.cancel)
    app.get("/api/downloads/{key}")(exports.download)
    app.get("/api/channels/{channel}")(tasks.task)
    app.delete("/api/channels/{channel}")(tasks.cancel)

    @app.post(UPLOADS)
    async def upload(request: Request, name: str, content_length: Annotated[int, Header()]) -> str:
        return (await uploads.receive(name, content_length, request.stream())).key

    @app.get("/api/pictures/{key}/layers")
    def layers(key: str) -> list[tuple[str, str]]:
        found = layers_of(library.picture(key))
        return [(readable(name), readable(title)) for name, title in found.items()]

    @app.get("/api/library")
    def contents(folder: str | None = None) -> dict[str, object]:
        return listing(library, store, library.folder(folder))

    @app.get("/api/news")
    def news(folder: str | None = None, picture: str = "") -> dict[str, object]:
        shown = None
        with suppress(TonewrightError):
            shown = version(*library.picture(picture).files)
        store.retry()
        stamp = store.stamp(library.folder(folder))
        return {"stamp": stamp, "version": shown, "exports": len(exports)}

    @app.post("/api/edits")
    def edit(changes: dict[str, Values], folder: Annotated[str | None, _FIELD] = None) -> Any:
        return store.change(changes, library.folder(folder))

    @app.post("/api/brackets")
    def regroup(brackets: Annotated[list[Bracket], _FIELD]) -> list[dict[str, object]]:
        return [store.regroup(each) for each in brackets]

    @app.post("/api/brackets/find")
    async def find(pictures: Annotated[list[str], _FIELD], run: InChannel) -> Any:
        return await run(partial(store.find_brackets, pictures))

    @app.post("/api/frame")
    async def frame(view: View, run: InChannel) -> Response:
        return await run(lambda: _as_response(*preview.frame(library, view)))

    @app.post("/api/upright")
    async def upright(edit: PictureEdit, run: InChannel) -> Any:
        return await run(partial(preview.upright, library, edit))


def _as_response(pixels: Array, facts: dict[str, object]) -> Response:
    """Bare RGBA. On loopback that is quicker than any codec, and the page gets the exact values."""
    facts = facts | {"pixels": pixels.shape[1::-1], "alpha": pixels.shape[2] == 4}
    rgba = pixels if facts["alpha"] else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    headers = {"Tonewright-Frame": json.dumps(facts)}
    return Response(rgba.reshape(-1).data, 200, headers, "application/octet-stream")


async def _explain(library: Library, _: Request, error: Exception) -> Response:
    """A failure as one plain line."""
    cause: object = error
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error") or f"{fault['loc'][-1]}: {fault['msg'].lower()}"
    elif isinstance(error, ClientDisconnect):
        cause = "the upload was cut short"
    elif isinstance(error, MemoryError):
        cause = "too large for this machine's memory"
    status = 413 if isinstance(error, TooLarge) else 400
    return JSONResponse({"error": library.plainly(cause)}, status)
