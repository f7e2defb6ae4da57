"""The page's requests, and the status and line that each failure becomes."""

import json
import mimetypes
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

import cv2
from fastapi import Depends, FastAPI, Header, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from tonewright.errors import TonewrightError
from tonewright.io.sample import SAMPLE
from tonewright.studio import messages
from tonewright.studio.access import PAGE, UPLOADS
from tonewright.studio.brackets import as_frames, find_by_exif
from tonewright.studio.command import commands
from tonewright.studio.edit_store import EditStore, copied, layers_of
from tonewright.studio.exports import ExportQueue, plan_exports
from tonewright.studio.library import Library, readable
from tonewright.studio.listing import choices, listing, shown_version
from tonewright.studio.preview import Frame, Previewer
from tonewright.studio.tasks import Cancelled, Result, Task, TaskRunner
from tonewright.studio.transfers import Downloads, TooLarge, Uploads

# Windows takes this from its registry, where it can be wrong, and browsers then refuse modules.
mimetypes.add_type("text/javascript", ".js")


class _NoAnswer(Exception):
    """A request that was cancelled, or overtaken by a newer one."""


class _Channel:
    """Runs a request's work under the channel and number in its query."""

    def __init__(self, request: Request, channel: str = "", number: int = 0) -> None:
        self.name, self._number = channel, number
        self._tasks: TaskRunner = request.app.state.tasks
        # The body has been read, so the next message is the end of the connection.
        self._gone = request.receive

    async def run(self, work: Callable[[Task], Result]) -> Result:
        with suppress(Cancelled):
            return await self._tasks.run(self.name, self._number, work, self._gone)
        raise _NoAnswer


Channel = Annotated[_Channel, Depends()]


def create_app(library: Library, store: EditStore, tasks: TaskRunner, upload_limit: int) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.tasks = tasks
    _explain_failures(app, library)
    _serve_files(app, library, Uploads(library, upload_limit))
    _serve_edits(app, library, store)
    _serve_pictures(app, library, Previewer(library))
    _serve_exports(app, library, tasks)
    app.mount("/", StaticFiles(directory=PAGE, html=True))
    return app


def _serve_files(app: FastAPI, library: Library, uploads: Uploads) -> None:
    @app.get("/api/choices")
    def settings() -> dict[str, object]:
        return choices(uploads.limit)

    @app.post(UPLOADS)
    async def upload(request: Request, name: str, content_length: Annotated[int, Header()]) -> str:
        return (await uploads.receive(name, content_length, request.stream())).key

    @app.delete("/api/pictures/{key}")
    def close(key: str) -> None:
        library.close_upload(key)

    @app.get("/api/pictures/{key}/layers")
    def layers(key: str) -> list[tuple[str, str]]:
        found = layers_of(library.picture(key))
        return [(readable(name), readable(title)) for name, title in found.items()]

    @app.get("/api/sample")
    def sample() -> FileResponse:
        return FileResponse(SAMPLE)


def _serve_edits(app: FastAPI, library: Library, store: EditStore) -> None:
    @app.get("/api/library")
    def contents(folder: str | None = None) -> dict[str, object]:
        return listing(library, store, library.folder(folder))

    @app.get("/api/news")
    def news(folder: str | None = None, picture: str = "") -> dict[str, object]:
        version = None
        with suppress(TonewrightError):
            version = shown_version(library.picture(picture))
        store.retry()
        stamp = store.stamp(library.folder(folder))
        return {"stamp": stamp, "version": version, "exports": len(app.state.exports)}

    @app.post("/api/edits")
    def edit(asked: messages.Changes) -> dict[str, object]:
        changes, problems = {}, []
        for key, values in asked.changes.items():
            try:
                changes[library.picture(key)] = messages.with_paths(values, library)
            except TonewrightError as error:
                problems.append(error)
        folder = library.folder(asked.folder)
        with store.lock:
            # The tab skips to the later stamp, which must not cover a file that changes meanwhile.
            files, before = store.stamp_of_files(folder), store.stamp_of_edits(folder)
            problems += store.change(changes)
            stamps = [files + before, files + store.stamp_of_edits(folder)]
        return {"problems": list(dict.fromkeys(map(library.plainly, problems))), "stamps": stamps}

    @app.post("/api/brackets/find")
    async def find(asked: messages.Search, channel: Channel) -> dict[str, object]:
        def search(_: Task) -> dict[str, object]:
            found = find_by_exif([library.picture(key) for key in asked.pictures])
            new = [frames for frames in found if store.grouping_of(frames) != "split"]
            keys = [[frame.key for frame in frames] for frames in new]
            return {"brackets": keys, "split": len(found) - len(new)}

        return await channel.run(search)

    @app.post("/api/brackets")
    def regroup(asked: messages.Regrouping) -> list[dict[str, object]]:
        made: list[dict[str, object]] = []
        for each in asked.brackets:
            bracket = library.add_bracket(as_frames([library.picture(key) for key in each.frames]))
            earlier = store.regroup(bracket, each.grouping)
            frames = [frame.key for frame in bracket.frames]
            made.append({"key": bracket.key, "frames": frames, "earlier": earlier})
        return made


def _serve_pictures(app: FastAPI, library: Library, previewer: Previewer) -> None:
    @app.post("/api/frame")
    async def frame(view: messages.View, channel: Channel) -> Response:
        return await channel.run(lambda _: _as_response(previewer.frame(view)))

    @app.post("/api/grey")
    def grey(spot: messages.GreySpot) -> messages.Values:
        return previewer.white_balance(spot.edit, spot.point)

    @app.post("/api/level")
    def level(horizon: messages.Horizon) -> messages.Values:
        return previewer.level(horizon)

    @app.post("/api/upright")
    async def upright(edit: messages.PictureEdit, channel: Channel) -> messages.Values:
        return await channel.run(lambda _: previewer.upright(edit))

    @app.post("/api/copies")
    def copies(asked: messages.Copy) -> dict[str, messages.Values]:
        source, settings = library.picture(asked.edit.picture), asked.edit.settings
        return {key: copied(settings, source, library.picture(key)) for key in asked.pictures}


def _serve_exports(app: FastAPI, library: Library, tasks: TaskRunner) -> None:
    downloads = Downloads()
    exports = app.state.exports = ExportQueue(library, downloads, tasks)

    @app.post("/api/command")
    def command(asked: messages.Export) -> str:
        planned, problems = plan_exports(asked, library)
        for problem in problems.values():
            raise problem
        return commands(planned, overwrite=asked.overwrite)

    @app.post("/api/exports")
    def export(asked: messages.Export) -> str:
        return exports.submit(asked)

    @app.post("/api/exports/collect")
    async def collect(asked: messages.Collecting) -> dict[str, object]:
        return exports.collect(asked)

    @app.delete("/api/exports/{key}")
    async def cancel_export(key: str) -> None:
        exports.cancel(key)

    @app.get("/api/downloads/{key}")
    def download(key: str) -> FileResponse:
        file = downloads.fetch(key)
        return FileResponse(file, filename=readable(file.name))

    @app.get("/api/channels/{channel}")
    async def channel_progress(channel: str) -> Task | None:
        return tasks.task(channel)

    @app.delete("/api/channels/{channel}")
    async def cancel(channel: str, number: int) -> None:
        tasks.cancel(channel, number)


def _as_response(frame: Frame) -> Response:
    """Bare RGBA. On loopback that is quicker than any codec, and the page gets the exact values."""
    pixels = frame.pixels
    if pixels.shape[2] == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    facts = vars(frame) | {"pixels": pixels.shape[1::-1], "alpha": frame.pixels.shape[2] == 4}
    return Response(
        pixels.reshape(-1).data,
        headers={"Tonewright-Frame": json.dumps(facts)},
        media_type="application/octet-stream",
    )


def _explain_failures(app: FastAPI, library: Library) -> None:
    async def answer(
        status: int, explain: Callable[..., object], _: Request, error: Exception
    ) -> Response:
        return JSONResponse({"error": library.plainly(explain(error))}, status)

    for kind, status, explain in (
        (TonewrightError, 400, str),
        (TooLarge, 413, str),
        (RequestValidationError, 400, _first_fault),
        (ClientDisconnect, 400, lambda _: "the upload was cut short"),
        (MemoryError, 400, lambda _: "too large for this machine's memory"),
    ):
        app.add_exception_handler(kind, partial(answer, status, explain))
    app.add_exception_handler(_NoAnswer, lambda *_: Response(status_code=204))


def _first_fault(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    if cause := fault.get("ctx", {}).get("error"):
        return str(cause)
    return f"{fault['loc'][-1]}: {fault['msg'].lower()}"
