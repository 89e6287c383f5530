"""Alerts as HTTP requests: what to send next, and what each reply means."""

import heapq
import logging
import math
import time
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

import orjson

from ...operators.alerts.tracker import subject_of
from .backlog import OwedAlerts
from .backoff import FIRST_PAUSE_S, Backoff
from .endpoint import Endpoint, Reply
from .worker import Sink

_log = logging.getLogger(__name__)

_TURN_S = 0.2  # then the sink's worker records what was delivered and brings new alerts

_POSSIBLE_REFUSALS = {*range(400, 501)} - {401, 407, 408, 425, 429}
"""The alert is at fault only if it keeps getting these while others are taken."""
_OVERLOADS = {429, 503}


@dataclass
class _Held:
    """The numbers of a subject's alerts, which are sent one after another."""

    subject: Hashable
    numbers: deque[int]
    backoff: Backoff = field(default_factory=Backoff)
    strikes: int = 0
    """Possible refusals of the first at times when most new alerts were being taken."""
    delivered_before: float = math.inf
    """How many the sink had delivered when the first last failed."""
    balance_before: float = math.inf

    def __lt__(self, other: "_Held") -> bool:
        return (self.backoff.until, self.numbers[0]) < (other.backoff.until, other.numbers[0])


class WebhookSink(Sink):
    """At least once and in order for each subject, unless the alert itself is refused.

    An alert that fails holds back only its own subject's later ones. First attempts and retries back off apart, so one
    bad alert does not slow the rest, and an outage costs a request or two each pause however many alerts wait.
    """

    name = "webhook"

    def __init__(self, endpoint: Endpoint, retries: int) -> None:
        self._endpoint, self._most_retries = endpoint, retries
        self._held: dict[Hashable, _Held] = {}
        self._due: list[_Held] = []  # the same, as a heap
        self._first_attempts, self._retries = Backoff(), Backoff()
        self._paused_until = 0.0
        self._failing: set[Hashable] = set()  # the subjects whose first alert has failed
        self._delivered = 0
        self._balance = 0  # first attempts that were taken, less those that were not
        self._failure: str | None = None

    @property
    def failure(self) -> str | None:
        return self._failure

    def send(self, backlog: OwedAlerts) -> float:
        turn_ends = time.monotonic() + _TURN_S
        while (now := time.monotonic()) < turn_ends:
            retry_at = max(self._due[0].backoff.until, self._retries.until) if self._due else math.inf
            first_at = self._first_attempts.until if backlog.has_untaken else math.inf
            if (next_at := max(min(retry_at, first_at), self._paused_until)) > now:
                return next_at - now
            # Retries go first, but while they fail they take turns with new alerts.
            if retry_at <= (min(now, first_at) if self._retries.pause_s else now):
                self._attempt(heapq.heappop(self._due), backlog, is_retry=True)
            else:
                self._begin_next(backlog)
        return 0

    def close(self) -> None:
        self._endpoint.close()

    def _begin_next(self, backlog: OwedAlerts) -> None:
        for number, alert in backlog.take(1):
            if (subject := subject_of(alert)) in self._held:
                self._held[subject].numbers.append(number)
            else:
                self._held[subject] = _Held(subject, deque([number]))
                self._attempt(self._held[subject], backlog, is_retry=False)

    def _attempt(self, held: _Held, backlog: OwedAlerts, is_retry: bool) -> None:
        number = held.numbers[0]
        if (alert := backlog.get(number)) is None:  # it was erased
            return self._move_on(held)
        reply = self._endpoint.post(orjson.dumps(alert), {"Idempotency-Key": alert["id"]})
        if not is_retry:
            self._balance += 1 if reply.is_taken else -1
        if reply.is_taken:
            self._delivered += 1
            self._first_attempts, self._retries = Backoff(), Backoff()
            backlog.settle(number)
            return self._move_on(held)
        least_pause_s = FIRST_PAUSE_S if reply.status in _OVERLOADS else 0
        self._paused_until = time.monotonic() + max(reply.retry_after_s, least_pause_s)
        held.strikes += reply.status in _POSSIBLE_REFUSALS and self._balance > held.balance_before
        if reply.is_refusal or held.strikes >= max(self._most_retries, 1):
            backlog.settle(number, reply.reason)
            return self._move_on(held)
        return self._retry_later(held, reply, is_retry)

    def _retry_later(self, held: _Held, reply: Reply, is_retry: bool) -> None:
        if self._failure is None:
            _log.warning("The webhook failed (%s); retrying, and alerts wait in the outbox", reply.reason)
        self._failing.add(held.subject)
        self._failure = reply.summary  # without the body, which may quote an id that is later erased
        (self._retries if is_retry else self._first_attempts).extend()
        if self._delivered > held.delivered_before:
            held.backoff.extend()
        else:  # it may be an outage, after which this alert should not have to wait
            held.backoff.until = time.monotonic()
        held.delivered_before, held.balance_before = self._delivered, self._balance
        heapq.heappush(self._due, held)

    def _move_on(self, held: _Held) -> None:
        held.numbers.popleft()
        if held.numbers:
            self._held[held.subject] = _Held(held.subject, held.numbers)
            heapq.heappush(self._due, self._held[held.subject])
        else:
            del self._held[held.subject]
        self._failing.discard(held.subject)
        if self._failure and not self._failing:
            _log.info("The webhook is answering again")
            self._failure = None
