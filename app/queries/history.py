"""The alerts already sent, by age and by subject. Any thread may read or add."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple, get_args

import orjson

from ..operators.engine import ticks
from .answers import Alert, Kind

KEPT = 10_000
KEPT_OF_EACH_KIND = 1000
KEPT_BY_SUBJECT = 100
"""Of each kind, so that a run of picks cannot push out the alert that they follow from."""


class HistoryEntry(NamedTuple):
    number: int
    """Counts alerts from 1."""
    id: str
    json: str  # a fraction of the size of the objects, and no caller can change it


class AlertHistory:
    def __init__(self, sent: Iterable[ticks.Alert] = ()) -> None:
        self.count = 0
        self._latest = deque[HistoryEntry](maxlen=KEPT)
        self._by_kind = {kind: deque[HistoryEntry](maxlen=KEPT_OF_EACH_KIND) for kind in get_args(Kind)}
        self._by_subject = defaultdict[tuple[str, str, str], list[HistoryEntry]](list)
        self._lock = threading.Lock()
        self.add(sent)

    def add(self, alerts: Iterable[ticks.Alert]) -> None:
        with self._lock:
            for alert in alerts:
                self.count += 1
                entry = HistoryEntry(self.count, alert["id"], orjson.dumps(alert).decode())
                self._latest.append(entry)
                self._by_kind[alert["kind"]].append(entry)
                for role in alert.keys() & {"user", "item"}:
                    entries = self._by_subject[role, alert[role], alert["kind"]]
                    entries.append(entry)
                    del entries[:-KEPT_BY_SUBJECT]

    def latest(self, limit: int, kind: Kind | None = None) -> list[HistoryEntry]:
        """Newest first."""
        with self._lock:
            return list(islice(reversed(self._by_kind[kind] if kind else self._latest), limit))

    def about(self, role: Literal["user", "item"], subject: str) -> list[HistoryEntry]:
        """Newest first."""
        with self._lock:
            entries = [entry for kind in self._by_kind for entry in self._by_subject.get((role, subject, kind), ())]
        return sorted(entries, reverse=True)

    def after(self, number: int) -> list[HistoryEntry]:
        """Those still kept, oldest first."""
        with self._lock:
            return list(islice(reversed(self._latest), self.count - number))[::-1]

    def number_of(self, alert_id: str) -> int | None:
        with self._lock:
            return next((entry.number for entry in reversed(self._latest) if entry.id == alert_id), None)


def decoded(entries: Iterable[HistoryEntry]) -> list[Alert]:
    return [orjson.loads(entry.json) for entry in entries]
