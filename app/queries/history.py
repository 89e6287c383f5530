"""The alerts already sent, by age and by subject. Any thread may read, add or erase."""

import secrets
import threading
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice, takewhile
from typing import Literal, NamedTuple, get_args

import orjson

from ..operators.alerts.erasure import is_notice, redacted
from ..operators.engine import ticks
from ..state.links.events import Subjects
from ..stream.storage.disk import yielding
from .answers import Alert, Kind

KEPT = 10_000
KEPT_OF_EACH_KIND = 1000
KEPT_BY_SUBJECT = 100
"""Of each kind, so that a run of picks cannot push out the alert that they follow from."""
KEPT_FOR_SUBJECTS = 50_000
"""Of each kind, over all users and items. Those who have gone longest without an alert lose theirs first."""


class HistoryEntry(NamedTuple):
    number: int
    """Counts alerts from 1. An erasure leaves holes."""
    id: str
    json: str  # a fraction of the size of the objects, and no caller can change it


_Revisions = dict[int, HistoryEntry | None]  # by number; None for an entry that is erased


class _BySubject:
    """The alerts of one kind, by role and id."""

    def __init__(self) -> None:
        self.entries: OrderedDict[tuple[str, str], list[HistoryEntry]] = OrderedDict()
        self._count = 0

    def add(self, subject: tuple[str, str], entry: HistoryEntry) -> None:
        self.put(subject, [*self.entries.get(subject, ()), entry][-KEPT_BY_SUBJECT:])
        self.entries.move_to_end(subject)
        while self._count > KEPT_FOR_SUBJECTS:
            self.put(next(iter(self.entries)), [])

    def put(self, subject: tuple[str, str], entries: list[HistoryEntry]) -> None:
        self._count += len(entries) - len(self.entries.get(subject, ()))
        self.entries[subject] = entries
        if not entries:
            del self.entries[subject]


class AlertHistory:
    """It never takes the notice that an erasure resolves an alert with, as that holds the id."""

    def __init__(self, sent: Iterable[ticks.Alert] = ()) -> None:
        self.count = 0
        self.dropped_through = 0
        """The number of the newest alert that `after` no longer gives because of its age."""
        self.erasure_mark = secrets.token_hex(4)
        """Differs after each erasure and in each run, so that an open page knows to hold on to nothing."""
        self._latest = deque[HistoryEntry](maxlen=KEPT)
        self._by_kind = {kind: deque[HistoryEntry](maxlen=KEPT_OF_EACH_KIND) for kind in get_args(Kind)}
        self._by_subject = {kind: _BySubject() for kind in get_args(Kind)}
        self._lock = threading.Lock()
        self.add(sent)

    def add(self, alerts: Iterable[ticks.Alert]) -> None:
        with self._lock:
            for alert in alerts:
                if is_notice(alert):
                    continue
                self.count += 1
                entry = HistoryEntry(self.count, alert["id"], orjson.dumps(alert).decode())
                if len(self._latest) == KEPT:
                    self.dropped_through = self._latest[0].number
                self._latest.append(entry)
                self._by_kind[alert["kind"]].append(entry)
                for subject in _subjects_of(alert):
                    self._by_subject[alert["kind"]].add(subject, entry)

    def erase(self, subjects: Subjects) -> None:
        """Drops their alerts, and takes them out of the evidence of others. The slow part holds no lock."""
        queues = [self._latest, *self._by_kind.values()]
        with self._lock:
            lists = [list(queue) for queue in queues]
            lists += (entries for each in self._by_subject.values() for entries in each.entries.values())
        revisions: _Revisions = {}
        touched = set()
        for entry in yielding({entry for entries in yielding(lists) for entry in entries}):
            alert = orjson.loads(entry.json)
            if (kept := redacted(alert, subjects)) != alert:
                revisions[entry.number] = entry._replace(json=orjson.dumps(kept).decode()) if kept else None
                touched |= {(alert["kind"], subject) for subject in _subjects_of(alert)}
        for kind, subject in yielding(touched):
            with self._lock:
                of_kind = self._by_subject[kind]
                of_kind.put(subject, _revised(of_kind.entries.get(subject, ()), revisions))
        with self._lock:
            for queue in queues:
                revised = _revised(queue, revisions)
                queue.clear()
                queue.extend(revised)
            self.erasure_mark = secrets.token_hex(4)

    def latest(self, limit: int, kind: Kind | None = None, before: str | None = None) -> list[HistoryEntry]:
        """Newest first. With `before`, those older than the alert of that id, and none if it is not held."""
        with self._lock:
            entries: Iterator[HistoryEntry] = reversed(self._by_kind[kind] if kind else self._latest)
            if before:
                entries = islice(dropwhile(lambda entry: entry.id != before, entries), 1, None)
            return list(islice(entries, limit))

    def about(self, role: Literal["user", "item"], subject: str) -> list[HistoryEntry]:
        """Newest first."""
        with self._lock:
            entries = [entry for each in self._by_subject.values() for entry in each.entries.get((role, subject), ())]
        return sorted(entries, reverse=True)

    def after(self, number: int) -> list[HistoryEntry]:
        """Those still kept, oldest first."""
        with self._lock:
            return list(takewhile(lambda entry: entry.number > number, reversed(self._latest)))[::-1]

    def number_of(self, alert_id: str) -> int | None:
        with self._lock:
            return next((entry.number for entry in reversed(self._latest) if entry.id == alert_id), None)


def decoded(entries: Iterable[HistoryEntry]) -> list[Alert]:
    return [orjson.loads(entry.json) for entry in entries]


def _subjects_of(alert: ticks.Alert) -> Iterator[tuple[str, str]]:
    return ((role, alert[role]) for role in ("user", "item") if role in alert)


def _revised(entries: Iterable[HistoryEntry], revisions: _Revisions) -> list[HistoryEntry]:
    return [kept for entry in entries if (kept := revisions.get(entry.number, entry))]
