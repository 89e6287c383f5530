"""A chat channel as a sink: what to send next, and what each reply means."""

import logging
import math
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from itertools import islice

import orjson

from ....operators.alerts.erasure import is_notice
from ..backlog import OwedAlerts
from ..backoff import Backoff
from ..endpoint import Endpoint, Reply
from ..worker import Sink
from . import messages
from .digests import MOST_PICKS, Digests
from .messages import Message
from .services import SERVICES

_log = logging.getLogger(__name__)

_MOST_ALERTS = 20  # in one message


class ChatSink(Sink):
    """At least once and in order, with the alerts that wait gathered into one message.

    With `digests` it sends those in place of the alerts.
    """

    def __init__(self, name: str, url: str, digests: Digests | None) -> None:
        self.name, self._service, self._digests = name, SERVICES[name], digests
        self._endpoint = Endpoint(url, flag=f"--{name}", query=self._service.query)
        self._numbers: deque[int] = deque()
        self._suspects = 0  # of the first alerts, which were refused together and now go singly
        self._digest_was_refused = False
        self._backoff, self._paused_until = Backoff(), 0.0
        self._failure: str | None = None

    @property
    def failure(self) -> str | None:
        return self._failure

    @property
    def overdue_s(self) -> float | None:
        return self._digests.overdue_s if self._digests else None

    def send(self, backlog: OwedAlerts) -> float:
        for number, alert in backlog.take():
            # A channel cannot forget, so it is not told an erased id once more. Resent alerts count down from -1.
            if is_notice(alert) or (self._digests and number > 0):
                backlog.settle(number)
            else:
                self._numbers.append(number)
        if (pause_s := self._paused_until - time.monotonic()) > 0:
            return pause_s
        if self._numbers:
            self._send_alerts(backlog)
            return 0
        if self._digests and self.overdue_s is not None:
            self._send_digest(self._digests)
        return math.inf

    def close(self) -> None:
        self._endpoint.close()

    def _send_alerts(self, backlog: OwedAlerts) -> None:
        numbers = list(islice(self._numbers, 1 if self._suspects else _MOST_ALERTS))
        if erased := [number for number in numbers if backlog.get(number) is None]:
            for number in erased:
                self._numbers.remove(number)
            return
        alerts = [alert for number in numbers if (alert := backlog.get(number))]
        count, message = self._largest(lambda count: messages.of_alerts(alerts[:count]), len(alerts))
        reply = self._post(message)
        if reply.is_refusal and count > 1:
            self._suspects = count
        elif reply.is_taken or reply.is_refusal:
            for _ in range(count):
                backlog.settle(self._numbers.popleft(), reply.reason if reply.is_refusal else None)
            self._suspects = max(self._suspects - 1, 0)
            self._recover()
        else:
            self._retry_later(reply)

    def _send_digest(self, digests: Digests) -> None:
        if (digest := digests.compose()) is None:
            return
        _, message = self._largest(lambda count: messages.of_digest(digest, count), MOST_PICKS)
        # A catalogue's address is the one part that a service judges by rules of its own.
        reply = self._post(message.without_links() if self._digest_was_refused else message)
        self._digest_was_refused = not reply.is_taken and (self._digest_was_refused or reply.is_refusal)
        if reply.is_taken:
            digests.confirm()
            self._recover()
        else:
            self._retry_later(reply)

    def _largest(self, message_of: Callable[[int], Message], most: int) -> tuple[int, Message]:
        """The message with the most rows that the service takes. Texts are cut short, so one row always fits."""
        count = 1 + bisect_left(range(2, most + 1), True, key=lambda count: not self._service.fits(message_of(count)))
        return count, message_of(count)

    def _post(self, message: Message) -> Reply:
        reply = self._service.understood(self._endpoint.post(orjson.dumps(self._service.body(message))))
        self._paused_until = time.monotonic() + max(self._service.gap_s, reply.retry_after_s)
        return reply

    def _retry_later(self, reply: Reply) -> None:
        if self._failure is None:
            _log.warning("The %s sink failed (%s); retrying, and nothing is lost", self.name, reply.reason)
        self._failure = reply.summary  # without the body, which may quote an id that is later erased
        self._backoff.extend()
        self._paused_until = max(self._paused_until, self._backoff.until)

    def _recover(self) -> None:
        if self._failure:
            _log.info("The %s sink is answering again", self.name)
        self._backoff, self._failure = Backoff(), None
