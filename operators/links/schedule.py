"""Holds loaded events back until their tick, on the log's own clock."""

from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

from ...state.links.backlog import Backlog
from ...state.links.events import Numbered
from ...state.links.store import LinkStore, Update
from ...state.native.arrays import Array

_EVENTS_AHEAD = 200_000


class Due(NamedTuple):
    events: Numbered
    update: Update | None = None
    """If the store has been given the events already, in which case only their ratings can still be read."""


class Schedule:
    """With a `thread`, a log that can only add links is added to the store a few ticks ahead of their scoring.

    No step sees the future for that: a later tick has no earlier time, and so changes no entry that is listed.
    """

    def __init__(self, store: LinkStore, thread: Executor | None) -> None:
        self._store, self._thread = store, thread
        self._backlog, self._is_plain = Backlog(store.reads_ratings), True
        self._cuts_ns: deque[int] = deque()
        self._ticks_ahead = self._ticks_left = self._events_added = 0
        self._ready: deque[Due] = deque()
        self._coming: Future[list[Due]] | None = None

    @property
    def is_empty(self) -> bool:
        return not (self._ticks_left or len(self._backlog))

    def load(self, events: Numbered) -> None:
        self._is_plain = self._is_plain and self._store.is_plain(events)
        self._backlog.add(events)

    def deal(self, cuts_ns: Array, expiring: bool) -> None:
        """The next ticks each take the events up to one of these times."""
        store, events = self._store, len(self._backlog)
        self._backlog.deal(cuts_ns, None if expiring else store)
        self._cuts_ns, self._ticks_left = deque(cuts_ns.tolist()), len(cuts_ns)
        if self._thread and self._is_plain and store.end == 1 and not expiring:
            store.append_only = True
            self._ticks_ahead = max(1, _EVENTS_AHEAD * len(cuts_ns) // max(events, 1))  # worth a hand-over
            self._add_ahead()

    def take(self) -> Due | None:
        """The next tick's events, if any are dealt."""
        if not self._ticks_left:
            return None
        self._ticks_left -= 1
        if not self._store.append_only:
            return Due(self._backlog.take(self._cuts_ns.popleft()))
        if not self._ready and (coming := self._coming):
            self._ready.extend(coming.result())
            self._add_ahead()
        return self._ready.popleft()

    def _add_ahead(self) -> None:
        assert self._thread
        cuts_ns = [self._cuts_ns.popleft() for _ in range(min(self._ticks_ahead, len(self._cuts_ns)))]
        self._coming = self._thread.submit(self._add, cuts_ns) if cuts_ns else None

    def _add(self, cuts_ns: list[int]) -> list[Due]:
        ready = []
        for events in map(self._backlog.take, cuts_ns):
            rating = None if events.rating is None else events.rating.copy()  # adding overwrites them
            ready.append(Due(replace(events, rating=rating), self._store.add(events)))
            self._events_added += len(events)
        self._store.give_back_spare(self._events_added, len(self._backlog))
        return ready
