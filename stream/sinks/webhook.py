"""Alerts as HTTP requests."""

import logging
import time
from typing import NamedTuple
from urllib.parse import unquote

import orjson
import urllib3

from ...operators.alerts.tracker import subject_of
from ...operators.engine.ticks import Alert
from ...state.errors import FirstlightError
from ..storage.outbox import Entry
from .undelivered import Undelivered

_log = logging.getLogger(__name__)

_TIMEOUT_S = 5
_TURN_S = 0.2  # then the sink's worker records what was delivered and brings new alerts
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 60


class _Retry(NamedTuple):
    failures: int
    due: float


class WebhookSink:
    """At least once, or else kept. An alert waiting for a retry holds back only its own subject's later ones."""

    name = "webhook"

    def __init__(self, url: str, token: str | None, retries: int, undelivered: Undelivered) -> None:
        try:
            address = urllib3.util.parse_url(url)
            self._pool = urllib3.connection_from_url(url, timeout=_TIMEOUT_S, retries=False)
        except urllib3.exceptions.LocationValueError:
            raise FirstlightError("--webhook is not a valid URL") from None
        self._target = address.request_uri
        self._headers = {"Content-Type": "application/json"} | urllib3.make_headers(
            user_agent="firstlight", basic_auth=address.auth and unquote(address.auth)
        )
        if token:
            self._headers["authorization"] = f"Bearer {token.strip()}"
        self._most_retries, self._undelivered = retries, undelivered
        self._retries: dict[int, _Retry] = {}

    def send(self, entries: list[Entry]) -> list[Entry]:
        unsettled, held_subjects = [], set()
        turn_ends = time.monotonic() + _TURN_S
        for entry in entries:
            subject = subject_of(entry.alert)
            if subject in held_subjects or time.monotonic() > turn_ends or not self._attempt(entry):
                held_subjects.add(subject)
                unsettled.append(entry)
        return unsettled

    def _attempt(self, entry: Entry) -> bool:
        """Whether the alert is now settled."""
        failures, due = self._retries.get(entry.number, (0, 0.0))
        if time.monotonic() < due:
            return False
        problem, may_pass = self._post(entry.alert)
        if problem and may_pass and failures < self._most_retries:
            if not self._retries:
                _log.warning("The webhook at %s failed (%s); retrying", self._pool.host, problem)
            pause_s = min(_FIRST_PAUSE_S * 2**failures, _LONGEST_PAUSE_S)
            self._retries[entry.number] = _Retry(failures + 1, time.monotonic() + pause_s)
            return False
        if problem:
            self._undelivered.keep(self.name, entry.alert, problem)
        self._retries.pop(entry.number, None)
        return True

    def _post(self, alert: Alert) -> tuple[str | None, bool]:
        """What went wrong, in words that hold nothing of the URL, and whether it may pass."""
        headers = self._headers | {"Idempotency-Key": alert["id"]}
        try:
            # A redirect is not followed: it could take the token and the alert anywhere.
            answer = self._pool.urlopen("POST", self._target, orjson.dumps(alert), headers, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            return type(error).__name__, True
        if 200 <= answer.status < 300:
            return None, False
        return f"HTTP {answer.status}", answer.status in (408, 425, 429) or answer.status >= 500
