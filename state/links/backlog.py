"""A replay's events, set aside as numbers until their tick comes."""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, frozen, give_back, grown, is_rising
from ..native.kernel import leaf
from .events import Numbered
from .store import LinkStore

_PART_EVENTS = 1 << 21  # are moved at a time, and their memory is given back
_BLOCK = 1024


class _Run(NamedTuple):
    """Rows whose times are rising. Sorts by time."""

    first_ns: int
    last_ns: int
    start: int
    end: int


class Backlog:
    """Add all events, deal them once, then take them tick by tick."""

    def __init__(self, rated: bool) -> None:
        self._rated = rated
        self._dealt = Numbered.join([])
        self._start_over()

    def _start_over(self) -> None:
        self._added, self._end = Numbered.join([]), 1  # row 0 is unused, as in the store that may take these columns
        self._has_removals = False
        self._runs: list[_Run] | None = []  # None once a batch is out of order in itself

    def __len__(self) -> int:
        return self._end - 1 + len(self._dealt)

    def add(self, batch: Numbered) -> None:
        self._has_removals |= batch.removed is not None
        start, self._end, times_ns = self._end, self._end + len(batch), batch.time_ns
        if self._runs is not None and len(batch):
            self._runs.append(_Run(int(times_ns[0]), int(times_ns[-1]), start - 1, self._end - 1))
            self._runs = self._runs if is_rising(times_ns) else None
        user, item, time_ns, rating, removed = _columns(self._added)
        self._added = Numbered(
            user=grown(user, self._end),
            item=grown(item, self._end),
            time_ns=grown(time_ns, self._end),
            rating=grown(rating, self._end) if self._rated else None,
            removed=grown(removed, self._end) if self._has_removals else None,
        )
        _copy(batch, self._added, start)

    def deal(self, cuts_ns: Array, store: LinkStore | None) -> None:
        """Group the events by the first of these rising times that is not before theirs, in `store.spare` if given."""
        added, count, runs = self._added, self._end - 1, self._runs
        self._start_over()
        if not count:
            return
        events = added.take(slice(1, 1 + count))
        in_order = runs is not None and _follow_on(runs)
        if in_order and not store:
            self._dealt = events
        elif in_order and store and store.end == 1:
            self._dealt = replace(store.take_over(added, count), removed=events.removed)
        elif runs and _follow_on(sorted(runs)):  # as when each of several readers has a stretch of a sorted log
            self._dealt = _room(events, store)
            _move_runs(added, runs, self._dealt)
        else:
            self._dealt = _room(events, store)
            _move_by_tick(added, count, frozen(cuts_ns, np.int64), self._dealt)

    def take(self, until_ns: int) -> Numbered:
        """Remove and return the events up to a time that was among the cuts."""
        # Bisection needs only that all events up to the cut come before all later ones.
        due = int(np.searchsorted(self._dealt.time_ns, until_ns, side="right"))
        taken, rest = self._dealt.take(slice(due)), self._dealt.take(slice(due, None))
        self._dealt = rest if len(rest) else Numbered.join([])
        return taken


def _room(events: Numbered, store: LinkStore | None) -> Numbered:
    room = store.spare(len(events)) if store else Numbered(*map(np.empty_like, _columns(events)[:3]))
    rating = np.empty_like(events.rating) if events.rating is not None and room.rating is None else room.rating
    return replace(room, rating=rating, removed=None if events.removed is None else np.empty_like(events.removed))


def _follow_on(runs: list[_Run]) -> bool:
    return all(one.last_ns <= other.first_ns for one, other in pairwise(runs))


def _move_runs(added: Numbered, runs: list[_Run], room: Numbered) -> None:
    by_time = sorted(runs)
    target_of = dict(zip(by_time, accumulate((run.end - run.start for run in by_time), initial=0), strict=False))
    for run in runs:
        for start in range(run.start, run.end, _PART_EVENTS):
            end = min(start + _PART_EVENTS, run.end)
            _copy(added.take(slice(1 + start, 1 + end)), room, target_of[run] + start - run.start)
            _give_back(added, end)


def _move_by_tick(added: Numbered, count: int, cuts_ns: Array, room: Numbered) -> None:
    events, ticks = added.take(slice(1, 1 + count)), np.empty(_BLOCK, np.uint64)
    sizes = np.zeros(len(cuts_ns), np.int64)
    _count(events.time_ns, cuts_ns, ticks, sizes)
    next_row = (np.cumsum(sizes) - sizes).astype(np.uint64)
    for start in range(0, count, _PART_EVENTS):
        part = events.take(slice(start, start + _PART_EVENTS))
        _scatter(_columns(part), cuts_ns, ticks, next_row, _columns(room))
        _give_back(added, start + len(part))


def _give_back(added: Numbered, end: int) -> None:
    for column in _columns(added):
        give_back(column, 0, end)


def _copy(source: Numbered, target: Numbered, start: int) -> None:
    rows = slice(start, start + len(source))
    target.user[rows], target.item[rows], target.time_ns[rows] = source.user, source.item, source.time_ns
    if target.rating is not None:
        target.rating[rows] = source.ratings()
    if source.removed is not None and target.removed is not None:
        target.removed[rows] = source.removed


def _columns(events: Numbered) -> tuple[Array, ...]:
    rating = np.empty(0, np.float32) if events.rating is None else events.rating
    removed = np.empty(0, np.bool_) if events.removed is None else events.removed
    return events.user, events.item, events.time_ns, rating, removed


@leaf
def _find_ticks(times_ns: Array, cuts_ns: Array, ticks: Array) -> None:
    """Bisects a block of times side by side and without branches, which shuffled times would all mispredict."""
    for i in range(len(times_ns)):
        ticks[i] = 0
    span = len(cuts_ns)
    while span > 1:
        half = span >> 1
        middles = cuts_ns[half - 1 :]
        for i in range(len(times_ns)):
            ticks[i] += np.uint64(half * (middles[ticks[i]] < times_ns[i]))
        span -= half


@leaf
def _count(times_ns: Array, cuts_ns: Array, ticks: Array, sizes: Array) -> None:
    for first in range(0, len(times_ns), _BLOCK):
        block = times_ns[first : first + _BLOCK]
        _find_ticks(block, cuts_ns, ticks)
        for i in range(len(block)):
            sizes[ticks[i]] += 1


@leaf
def _scatter(
    source: tuple[Array, ...], cuts_ns: Array, ticks: Array, next_row: Array, target: tuple[Array, ...]
) -> None:
    (user, item, time_ns, rating, removed), (to_user, to_item, to_time_ns, to_rating, to_removed) = source, target
    for first in range(0, len(time_ns), _BLOCK):
        _find_ticks(time_ns[first : first + _BLOCK], cuts_ns, ticks)
        for i in range(min(_BLOCK, len(time_ns) - first)):
            row, to = np.uint64(first + i), next_row[ticks[i]]
            next_row[ticks[i]] += np.uint64(1)
            to_user[to], to_item[to], to_time_ns[to] = user[row], item[row], time_ns[row]
            if len(rating):
                to_rating[to] = rating[row]
            if len(to_removed):
                to_removed[to] = removed[row]
