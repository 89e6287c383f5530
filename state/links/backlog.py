"""A replay's events, set aside as numbers until their tick comes."""

from collections import deque

import numpy as np

from ..native.arrays import Array, frozen, is_rising
from ..native.kernel import leaf
from .events import EARLIEST_NS, Numbered

_SLAB_EVENTS = 1 << 21  # large enough that a freed slab goes straight back to the system
_BLOCK = 1024


class Backlog:
    """Add all events, deal them once, then take them tick by tick."""

    def __init__(self, rated: bool) -> None:
        self._rated, self._has_removals = rated, False
        self._slabs: deque[Numbered] = deque()
        self._room = 0  # in the last slab
        self._in_order = True
        self._latest_ns = EARLIEST_NS
        self._dealt = Numbered.join([])

    def __len__(self) -> int:
        return sum(map(len, self._slabs)) - self._room + len(self._dealt)

    def add(self, batch: Numbered) -> None:
        self._has_removals |= batch.removed is not None
        if self._in_order and len(batch):
            times_ns = batch.time_ns
            self._in_order = bool(times_ns[0] >= self._latest_ns and is_rising(times_ns))
            self._latest_ns = times_ns[-1]
        while len(batch):
            if not self._room:
                self._slabs.append(_slab(self._rated))
                self._room = _SLAB_EVENTS
            fits = min(self._room, len(batch))
            _copy(batch.take(slice(fits)), self._slabs[-1], _SLAB_EVENTS - self._room)
            batch, self._room = batch.take(slice(fits, None)), self._room - fits

    def deal(self, cuts_ns: Array, room: Numbered | None) -> None:
        """Move the events into `room`, if any, grouped by the first of these rising times that is not before theirs."""
        slabs, cuts_ns = self._slabs, frozen(cuts_ns, np.int64)
        if not slabs:
            return
        slabs[-1], self._room = slabs[-1].take(slice(_SLAB_EVENTS - self._room)), 0
        events = len(self)
        room = room or Numbered(np.empty(events, np.uint32), np.empty(events, np.uint32), np.empty(events, np.int64))
        rating = np.empty(events, np.float32) if self._rated and room.rating is None else room.rating
        removed = np.zeros(events, np.bool_) if self._has_removals else None
        self._dealt = dealt = Numbered(room.user, room.item, room.time_ns, rating, removed)
        if self._in_order:
            for start in range(0, len(dealt), _SLAB_EVENTS):
                _copy(slabs.popleft(), dealt, start)
            return
        sizes, ticks = np.zeros(len(cuts_ns), np.int64), np.empty(_BLOCK, np.uint64)
        for slab in slabs:
            _count(slab.time_ns, cuts_ns, ticks, sizes)
        next_row = (np.cumsum(sizes) - sizes).astype(np.uint64)
        while slabs:  # letting go of each as it is dealt
            _scatter(_columns(slabs.popleft()), cuts_ns, ticks, next_row, _columns(dealt))

    def take(self, until_ns: int) -> Numbered:
        """Remove and return the events up to a time that was among the cuts."""
        # Bisection needs only that all events up to the cut come before all later ones.
        due = int(np.searchsorted(self._dealt.time_ns, until_ns, side="right"))
        taken, rest = self._dealt.take(slice(due)), self._dealt.take(slice(due, None))
        self._dealt = rest if len(rest) else Numbered.join([])
        return taken


def _slab(rated: bool) -> Numbered:
    user, item, rating, times = np.split(np.empty(5 * _SLAB_EVENTS, np.uint32), np.arange(1, 4) * _SLAB_EVENTS)
    removed = np.zeros(_SLAB_EVENTS, np.bool_)  # takes no memory until a removal is written
    return Numbered(user, item, times.view(np.int64), rating.view(np.float32) if rated else None, removed)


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
