"""What a request must be before the studio looks at it. Any web page can call a loopback port."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tonewright.studio.listener import LOOPBACK

UPLOADS = "/api/uploads"
_LONGEST_MESSAGE = 16 << 20
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        # A browser leaves out the default port.
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        answer = self._app
        if refusal := self._refusal(Headers(scope=scope), scope["path"]):
            answer = JSONResponse({"error": refusal[1]}, refusal[0])
        await answer(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, path: str) -> tuple[int, str] | None:
        host = headers.get("host")
        if (
            host not in self._hosts
            or headers.get("origin") not in (None, f"http://{host}")
            or headers.get("sec-fetch-site") not in (None, "none", "same-origin")
        ):
            return 403, "the studio answers only its own page; paste its address into the browser"
        # With a stated length, which the server enforces, a limit can be checked before reading.
        if "transfer-encoding" in headers:
            return 411, "the request must state its length"
        if path != UPLOADS and int(headers.get("content-length", 0)) > _LONGEST_MESSAGE:
            return 413, "the request is too large"
        return None
