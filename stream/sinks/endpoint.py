"""One HTTP request to a webhook, and its reply with no secret left in it."""

import ssl
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from requests.utils import get_auth_from_url, get_environ_proxies, prepend_scheme_if_needed, select_proxy

from ...state.errors import FirstlightError, masked

LONGEST_RETRY_AFTER_S = 3600

_TIMEOUT_S = 5
_MOST_READ_BYTES = 2**16
_MOST_SHOWN_CHARACTERS = 500
_SHORTEST_SECRET = 8  # a shorter part of the URL is taken for an ordinary word, and masked only within the whole


class Reply(NamedTuple):
    status: int | None
    """None if there was no answer."""
    summary: str
    """The status, or the kind of failure."""
    body: str = ""
    retry_after_s: float = 0

    @property
    def is_taken(self) -> bool:
        return self.status in range(200, 300)

    @property
    def is_refusal(self) -> bool:
        """Whether what was sent is itself at fault."""
        return self.status in (400, 413, 422)

    @property
    def reason(self) -> str:
        return f"{self.summary}: {self.body}" if self.body else self.summary


class _SystemTrustAdapter(HTTPAdapter):
    """Also trusts the system's authorities, to which companies add their own."""

    def __init__(self) -> None:
        super().__init__()
        self._tls = ssl.create_default_context()

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._tls}


class Endpoint:
    """Uses an adapter and not a session, which would follow redirects, keep cookies and read ~/.netrc."""

    def __init__(
        self, url: str, token: str | None = None, flag: str = "--webhook", query: Mapping[str, str] = {}
    ) -> None:
        try:
            self._request = requests.Request("POST", url, {"User-Agent": "firstlight"}, params=dict(query)).prepare()
        except (requests.RequestException, ValueError):
            raise FirstlightError(f"{flag} is not a valid URL") from None
        self._request.headers["Content-Type"] = "application/json"
        if token:
            self._request.headers["Authorization"] = f"Bearer {token.strip()}"
        try:
            self._proxies = get_environ_proxies(url)
            self._secrets = _secrets(url, token, select_proxy(url, self._proxies))
        except ValueError:
            raise FirstlightError(f"the proxy for {flag}, from HTTP_PROXY or the like, is not a valid URL") from None
        self._adapter = _SystemTrustAdapter()

    def post(self, content: bytes, headers: Mapping[str, str] = {}) -> Reply:
        request = self._request.copy()
        request.headers.update(headers)
        request.prepare_body(content, None)
        try:
            response = self._adapter.send(request, stream=True, timeout=_TIMEOUT_S, proxies=self._proxies)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            return Reply(None, _cause(error))
        with closing(response):
            body = masked(_beginning(response.raw).decode(errors="replace"), self._secrets)
        shown = "".join(each if each.isprintable() else " " for each in body[:_MOST_SHOWN_CHARACTERS]).strip()
        return Reply(response.status_code, f"HTTP {response.status_code}", shown, _retry_after_s(response.raw))

    def close(self) -> None:
        self._adapter.close()


def _beginning(response: urllib3.BaseHTTPResponse) -> bytes:
    """As much of the body as comes promptly. The status stands even if the body breaks off."""
    body, deadline = b"", time.monotonic() + 1
    with suppress(urllib3.exceptions.HTTPError):
        while len(body) < _MOST_READ_BYTES and time.monotonic() < deadline and (part := response.read1(2**14)):
            body += part
    return body


def _retry_after_s(response: urllib3.BaseHTTPResponse) -> float:
    try:
        return min(urllib3.Retry().get_retry_after(response) or 0, LONGEST_RETRY_AFTER_S)
    except (urllib3.exceptions.InvalidHeader, ValueError):
        return 0


def _cause(error: BaseException) -> str:
    """The library's messages quote the URL, so this uses the system's, or else only the kind of error."""
    root = error
    while cause := root.__cause__ or root.__context__:
        root = cause
    kind = type(error).__name__
    return f"{kind}: {root.strerror}" if isinstance(root, OSError) and root.strerror else kind


def _secrets(url: str, token: str | None, proxy: str | None) -> set[str]:
    """Whatever a reply might echo of our credentials, in the spellings it might use."""
    address = urlsplit(url)
    parts = [*address.path.split("/"), *(pair.rpartition("=")[2] for pair in address.query.split("&"))]
    secrets = {(token or "").strip(), address.path.rstrip("/"), address.query}
    secrets |= {part for part in parts if len(part) >= _SHORTEST_SECRET}
    for user, password in map(get_auth_from_url, (url, prepend_scheme_if_needed(proxy or url, "http"))):
        if user:
            signed = HTTPBasicAuth(user, password)(requests.Request("POST", url).prepare())
            secrets |= {password or user, str(signed.headers["Authorization"]).removeprefix("Basic ")}
    plain = secrets | set(map(unquote, secrets))
    return plain | {quote(each, safe="") for each in plain} | {each.replace("/", r"\/") for each in plain}
