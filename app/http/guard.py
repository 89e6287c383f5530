"""Checks every request before a route sees it, and puts the same protective headers on every response."""

import base64
import hmac
import re

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..stream.runtime.settings import is_loopback
from .settings import HttpSettings

MOST_BODY_BYTES = 2**20

_PROBES = ("/health/live", "/health/ready")
_ASK_FOR_PASSWORD = 'Basic realm="firstlight: any name, and the token as the password"'
_HEADERS = [
    # Plotly writes style attributes.
    (
        b"content-security-policy",
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self';"
        b" frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


class Guard:
    """Probes are let through without the token, with `request.state.trusted` false."""

    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        self._app = app
        self._token = (settings.http_token or "").strip().encode()
        self._on_loopback = is_loopback(settings.address[0])
        self._allowed_hosts = {_without_port(host) for host in settings.http_allow_host}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, receive, send_protected)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        # Any site can point a name of its own at 127.0.0.1, and a browser would then let it read the answers.
        host = _without_port(headers.get("host", ""))
        if self._on_loopback and not (is_loopback(host) or host in self._allowed_hosts):
            return _refused(403, "the Host header is not a loopback name; behind a proxy, give --http-allow-host")
        trusted = not self._token or hmac.compare_digest(_offered(headers.get("authorization", "")), self._token)
        scope.setdefault("state", {})["trusted"] = trusted
        if not trusted and scope["path"] not in _PROBES:
            refusal = _refused(401, "the token is missing or wrong; send it as a bearer token, or as the password")
            # An open page says so itself. Asked for a password, the browser would put up a box at each update.
            refusal.headers["WWW-Authenticate"] = "Bearer" if "x-requested-with" in headers else _ASK_FOR_PASSWORD
            return refusal
        if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return _refused(413, f"the request's body is larger than {MOST_BODY_BYTES >> 20} MiB")
        return None


def _without_port(host: str) -> str:
    return re.sub(r":\d*$", "", host).lower()


def _offered(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        return credentials.strip().encode() if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""


def _refused(status: int, reason: str) -> JSONResponse:
    return JSONResponse({"detail": reason}, status)
