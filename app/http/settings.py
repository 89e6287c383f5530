"""Where the API and the live page listen, and who may ask."""

from typing import Annotated

from msgspec import Meta, Struct

from ..state.errors import FirstlightError
from ..stream.runtime.settings import is_loopback

DEMO_PORT = 8080
"""For `demo --live`, which serves even without `--http`."""


class HttpSettings(Struct, frozen=True, kw_only=True):
    """API and live page"""

    http: Annotated[
        str | int | None,
        Meta(
            description="Serve the live page, the API, metrics and health here. A port alone means 127.0.0.1.",
            extra={"metavar": "HOST:PORT"},
        ),
    ] = None
    http_token: Annotated[
        str | None,
        Meta(description="A secret that requests must carry. Needed off loopback. Best set in the environment."),
    ] = None
    http_allow_host: Annotated[
        tuple[str, ...],
        Meta(
            description="A Host header to accept on loopback, as from a proxy. May be repeated.",
            extra={"metavar": "NAME"},
        ),
    ] = ()

    def __post_init__(self) -> None:
        token = self.http_token
        if token is not None and not (token.isascii() and token.strip().isprintable() and token.strip()):
            raise FirstlightError("--http-token must be one line of ASCII, and not empty")
        if self.enabled and not (is_loopback(self.address[0]) or token):
            raise FirstlightError(
                f"--http {self.http} is not on loopback, so it needs a token: set FIRSTLIGHT_HTTP_TOKEN or --http-token"
            )

    def __repr__(self) -> str:
        return f"HttpSettings(http={self.http!r}, ...)"

    @property
    def enabled(self) -> bool:
        return self.http is not None

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = str(self.http if self.enabled else DEMO_PORT).rpartition(":")
        if "/" in host or not (port.isdecimal() and len(port) <= 5 and int(port) < 65536):
            raise FirstlightError(f"--http takes HOST:PORT, such as 127.0.0.1:8080, not {self.http!r}")
        return host.strip("[]") or "127.0.0.1", int(port)
