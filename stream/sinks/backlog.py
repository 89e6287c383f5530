"""The alerts that one sink has yet to take."""

import logging
import time
from collections import OrderedDict, deque
from collections.abc import Iterable

from ...operators.alerts.erasure import is_notice
from ...operators.engine.ticks import Alert
from ..storage.outbox import Entry, Outbox
from .resend import ResendRequest, with_latest
from .undelivered import Undelivered

_log = logging.getLogger(__name__)

_NOT_KEPT = "the reply is not kept, as it may quote an erased id"


class OwedAlerts:
    """A sink takes each entry once, and settles it by number as delivered or refused. Each costs constant time.

    Entries have their numbers in the outbox, except that those being resent count down from -1. Only the sink's
    thread calls methods; any may read properties.
    """

    def __init__(self, sink: str, outbox: Outbox, undelivered: Undelivered) -> None:
        self._sink, self._outbox, self._undelivered = sink, outbox, undelivered
        self._request = ResendRequest(undelivered.path.parent, sink)
        self._revision = undelivered.revision
        self._owed = OrderedDict[int, Alert](outbox.join(sink))
        self._fetched = outbox.last_number
        self._untaken = deque(self._owed)
        self._resending: dict[int, Alert] = {}
        self._resent: set[str] | None = None  # the ids delivered so far, while a request is being served
        self._lowest_number = 0
        self._recorded = -1  # the outbox's last number when everything was last settled and recorded
        self.moved_at = time.monotonic()
        """When an alert was last settled, or the first arrived in an empty backlog."""
        self.refused = 0
        self.last_refusal: str | None = None
        """The reason, if the alert settled last was refused."""
        self.refresh()

    def __len__(self) -> int:
        return len(self._owed) + len(self._resending)

    @property
    def waiting(self) -> int:
        """Including those that are only in the outbox so far."""
        return len(self) + self._outbox.last_number - self._fetched

    @property
    def is_settled(self) -> bool:
        return self._recorded == self._outbox.last_number and self._resent is None

    @property
    def has_untaken(self) -> bool:
        return bool(self._untaken)

    def take(self, most: int | None = None) -> list[Entry]:
        """The oldest that the sink has not had yet."""
        entries: list[Entry] = []
        while self._untaken and len(entries) != most:
            if (alert := self.get(number := self._untaken.popleft())) is not None:
                entries.append(Entry(number, alert))
        return entries

    def put_back(self, number: int) -> None:
        """Undoes the last `take` of one entry."""
        self._untaken.appendleft(number)

    def get(self, number: int) -> Alert | None:
        """None if it has been settled or erased."""
        return self._among(number).get(number)

    def settle(self, number: int, refusal: str | None = None) -> None:
        if (alert := self.get(number)) is None:
            return
        if refusal and is_notice(alert):
            refusal = "it resolved an alert of a forgotten subject, so it is not kept"
            _log.error("The %s sink refused alert %s; %s", self._sink, alert["id"], refusal)
        elif refusal and not self._undelivered.keep(self._sink, alert, refusal, self._revision):
            self._reread()
            self.settle(number, _NOT_KEPT)
            return
        if number < 0 and not refusal and self._resent is not None:
            self._resent.add(alert["id"])
        self.refused += bool(refusal)
        self.last_refusal, self.moved_at = refusal, time.monotonic()
        del self._among(number)[number]

    def refresh(self) -> None:
        """Takes in erasures, new alerts and any request to resend. What can then be taken is safely on disk."""
        if not self:
            self.moved_at = time.monotonic()
        if self._revision != self._undelivered.revision:
            self._reread()
        if fresh := self._outbox.after(self._fetched):
            self._owed.update(fresh)
            self._untaken.extend(entry.number for entry in fresh)
            self._fetched = fresh[-1].number
        if self._resent is None and self._request.begin():
            self._resent = set()
            self._resend(with_latest(self._undelivered.alerts(self._sink), self._raised()))
        if self:
            self._outbox.sync()

    def record(self) -> None:
        """Writes down what has been settled."""
        through = next(iter(self._owed)) - 1 if self._owed else self._fetched
        self._outbox.confirm(self._sink, through)
        if self._resent is not None and not self._resending:
            self.end_resend()
            self._request.finish()
            self._resent = None
        self._recorded = through

    def end_resend(self) -> None:
        """Removes from undelivered.jsonl those that have been resent so far."""
        if self._resent is not None:
            self._undelivered.remove(self._sink, self._resent)

    def _among(self, number: int) -> dict[int, Alert]:
        return self._owed if number > 0 else self._resending

    def _raised(self) -> Iterable[Alert]:
        return (entry.alert for entry in self._outbox.entries if entry.number <= self._fetched)

    def _resend(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            self._lowest_number -= 1
            self._resending[self._lowest_number] = alert
            self._untaken.append(self._lowest_number)

    def _reread(self) -> None:
        """Replaces each alert with the stored one, which an erasure may have changed or removed."""
        self._revision = self._undelivered.revision
        self.last_refusal = self.last_refusal and _NOT_KEPT
        self._owed = OrderedDict(entry for entry in self._outbox.entries if entry.number in self._owed)
        if self._resending:
            stored = {alert["id"]: alert for alert in [*self._raised(), *self._undelivered.alerts(self._sink)]}
            self._resending = {n: stored[each["id"]] for n, each in self._resending.items() if each["id"] in stored}
