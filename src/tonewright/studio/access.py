"""Who can reach the studio: its socket, its secret address, and the checks on each request.

Any web page, and any account on the machine, can call a loopback port.
"""

import secrets
import socket
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tonewright.errors import TonewrightError

LOOPBACK = "127.0.0.1"
UPLOADS = "/api/uploads"
PAGE = Path(__file__).parent / "page"
# The page's scripts and styles are no secret, and a browser asks for them without the token.
_PUBLIC = {f"/{file.name}" for file in PAGE.iterdir() if file.suffix != ".html"}
_LONGEST_MESSAGE = 16 << 20
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Listener(socket.socket):
    def __init__(self, port: int) -> None:
        """Port 0 picks a free one. Browsers may connect at once, and wait for the server."""
        try:
            bound = socket.create_server((LOOPBACK, port))
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            message = f"cannot listen on port {port}: {cause}; choose another with --port"
            raise TonewrightError(message) from error
        # asyncio sends small answers without delay only on a socket that says it is TCP.
        super().__init__(bound.family, bound.type, socket.IPPROTO_TCP, bound.detach())
        self.port: int = self.getsockname()[1]
        self.token = secrets.token_hex(24)
        self.address = f"http://{LOOPBACK}:{self.port}/?token={self.token}"
        self.launch_token: str | None = None

    def launch_address(self) -> str:
        """For a browser's command line, which other users can read: it works only once."""
        self.launch_token = secrets.token_hex(24)
        return self.address.replace(self.token, self.launch_token)


class Guard:
    def __init__(self, app: ASGIApp, listener: Listener) -> None:
        self._app, self._listener = app, listener
        # A browser leaves out the default port.
        self._hosts = {
            f"{name}:{listener.port}".removesuffix(":80") for name in (LOOPBACK, "localhost")
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        await (self._own_answer(scope) or self._app)(scope, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]

        def refusal(status: int, line: str) -> Response:
            if path.startswith("/api/"):
                return JSONResponse({"error": line}, status)
            return PlainTextResponse(line, status)

        host = headers.get("host")
        if (
            host not in self._hosts
            or headers.get("origin") not in (None, f"http://{host}")
            or headers.get("sec-fetch-site") not in (None, "none", "same-origin")
        ):
            return refusal(403, "the studio answers only its own page; paste its address")
        token = headers.get("authorization", "").removeprefix("Bearer ")
        token = QueryParams(scope["query_string"]).get("token", token)
        if _matches(token, self._listener.launch_token):
            self._listener.launch_token = None
            return RedirectResponse(self._listener.address, 303)
        if path not in _PUBLIC and not _matches(token, self._listener.token):
            return refusal(403, "open the whole address that the studio printed, with its token")
        # With a stated length, which the server enforces, a limit can be checked before reading.
        if "transfer-encoding" in headers:
            return refusal(411, "the request must state its length")
        if path != UPLOADS and int(headers.get("content-length", 0)) > _LONGEST_MESSAGE:
            return refusal(413, "the request is too large")
        return None


def _matches(given: str, secret: str | None) -> bool:
    return secret is not None and secrets.compare_digest(given.encode(), secret.encode())
