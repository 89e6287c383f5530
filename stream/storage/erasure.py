"""Erases users and items from a state folder, whether or not a run is going."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ...operators.alerts.erasure import is_about, is_notice, redacted
from ...operators.alerts.tracker import AlertTracker
from ...state.ids.interner import MISSING, Interner
from ...state.ids.texts import Texts
from ...state.links.events import DAY_NS, EARLIEST_NS, Events, Subjects
from ...state.native.arrays import Array
from .disk import json_lines, read_json_lines, replace_file, yielding
from .distribution import SharesElsewhere, use_shares_at_hand
from .erasure_requests import Forgotten, Request
from .folder import UNDELIVERED, InUse, StateFolder
from .outbox import Entry
from .rejects import mentions
from .snapshot import require_state_folder
from .tombstones import rows_of

_POLL_S = 0.05
_PRESENT_NS = 30 * DAY_NS  # an event clock further behind the wall clock than this is playing history


def forget(state: Path, subjects: Subjects, on_waiting: Callable[[], None] = lambda: None) -> Forgotten:
    """Leaves the work to the run that holds the folder, and does it here if there is none or that run ends."""
    require_state_folder(state)
    request = Request.submit(state, subjects)
    while not (forgotten := request.take_answer()):
        with suppress(InUse), StateFolder(state) as folder:
            finish_requests(folder)
            continue
        on_waiting()
        time.sleep(_POLL_S)
    return forgotten


def finish_requests(folder: StateFolder) -> None:
    """While no engine and no sink is at work on the folder."""
    if Request.oldest(folder.path):
        try:
            use_shares_at_hand(folder)
        except SharesElsewhere as error:
            raise SharesElsewhere(
                f"{error}. The request to forget is kept: start the cluster to carry it out"
            ) from None
    while request := Request.oldest(folder.path):
        erasure, outbox = Erasure(folder, request), folder.outbox
        theirs = [entry.alert for entry in outbox.entries if is_about(entry.alert, erasure.subjects)]
        now_ns = folder.manifest.progress.now_ns
        outbox.add(AlertTracker(theirs, outbox.dropped).erase(erasure.subjects, now_ns, tick=0))
        for _ in erasure.erase_events():
            pass
        erasure.erase_alerts()
        erasure.finish(now_ns)


def events_of(subjects: Subjects) -> Callable[[Events], Array]:
    """Says which events are theirs. Any thread may ask."""
    users, items = Interner(), Interner()
    users.intern(Texts.of(subjects.users))
    items.intern(Texts.of(subjects.items))

    def covers(events: Events) -> Array:
        theirs = np.zeros(len(events), np.bool_)
        for names, ids in ((users, events.user), (items, events.item)):
            if len(names):
                theirs |= names.find(ids) != MISSING
        return theirs

    return covers


class _Sieve:
    """Marks their events in a segment, and tells how many there are and the time of the newest."""

    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects

    def __call__(self, events: Events) -> tuple[Array, tuple[int, int]]:
        theirs = self._covers(events)
        return theirs, (int(np.count_nonzero(theirs)), int(events.time_ns[theirs].max(initial=EARLIEST_NS)))

    def __reduce__(self) -> tuple[type[Self], tuple[Subjects]]:
        return type(self), (self._subjects,)

    @cached_property
    def _covers(self) -> Callable[[Events], Array]:
        return events_of(self._subjects)


class Erasure:
    """The steps on disk, in order. Each can be done twice, so after a crash the request is simply begun again."""

    def __init__(self, folder: StateFolder, request: Request) -> None:
        self._folder, self._request = folder, request
        self.subjects = request.subjects()
        self._user_ids, self._item_ids = Texts.of(self.subjects.users), Texts.of(self.subjects.items)
        self._newest_ns = EARLIEST_NS
        self._events = self._alerts = self._resolved = 0

    def erase_events(self) -> Iterator[None]:
        """Pauses after each segment, when checkpoints may be taken."""
        return self._folder.remove_events(_Sieve(self.subjects), self._tally)

    def erase_alerts(self) -> None:
        """Once the notices that resolve their open alerts are in the outbox. Only those stay."""
        self._resolved = self._notices()
        self._folder.outbox.revise(lambda entries: list(self._redacted(entries)))
        path = self._folder.path / UNDELIVERED
        if rows := read_json_lines(path):
            quoting = mentions([row["reason"] for row in rows], self._ids)
            revised = (
                row | {"alert": alert, "reason": "the reply is erased" if quotes else row["reason"]}
                for row, quotes in yielding(zip(rows, quoting, strict=True))
                if (alert := redacted(row["alert"], self.subjects))
            )
            replace_file(path, json_lines(revised))

    def finish(self, now_ns: int) -> None:
        """`now_ns` is the event clock. Models stay: they hold weights, and no id."""
        folder, wall_ns = self._folder, time.time_ns()
        plays_history = EARLIEST_NS < now_ns < wall_ns - _PRESENT_NS
        self._add_tombstones(max(self._newest_ns, now_ns, EARLIEST_NS if plays_history else wall_ns), wall_ns)
        if self.subjects.items:
            folder.remove_from_catalog(lambda items: items.to_series().is_in(list(self.subjects.items)).to_numpy())
        folder.rejects.erase(self._ids)
        settings = dict(folder.manifest.settings)
        for name in settings.keys() & {"ignore_user", "ignore_item"}:
            erased = self.subjects.users if name == "ignore_user" else self.subjects.items
            settings[name] = [each for each in settings[name] if each not in erased]
        folder.amend(settings=settings, rejected_bytes=folder.rejects.size)
        self._request.answer(Forgotten(self._events, self._alerts, self._resolved, self._notices()))

    @property
    def _ids(self) -> frozenset[str]:
        return self.subjects.users | self.subjects.items

    def _tally(self, finding: tuple[int, int]) -> None:
        events, newest_ns = finding
        self._events += events
        if newest_ns > max(self._newest_ns, self._folder.manifest.progress.now_ns):
            self._add_tombstones(newest_ns, EARLIEST_NS)  # after a crash, nothing else would tell of this time
        self._newest_ns = max(self._newest_ns, newest_ns)

    def _add_tombstones(self, through_ns: int, erased_ns: int) -> None:
        users, items = (rows_of(ids, through_ns, erased_ns) for ids in (self._user_ids, self._item_ids))
        self._folder.add_tombstones({"users": users, "items": items})

    def _redacted(self, entries: list[Entry]) -> Iterator[Entry]:
        for number, alert in yielding(entries):
            if kept := alert if is_notice(alert) else redacted(alert, self.subjects):
                yield Entry(number, kept)
            else:
                self._alerts += 1

    def _notices(self) -> int:
        entries = yielding(self._folder.outbox.entries)
        return sum(is_notice(alert) and is_about(alert, self.subjects) for _, alert in entries)
