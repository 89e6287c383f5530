"""A replay's events, set aside until their tick comes."""

from collections import deque

import numpy as np

from .arrays import Array, frozen
from .events import EARLIEST_NS, Numbered
from .kernel import leaf


class Backlog:
    def __init__(self) -> None:
        self._batches: deque[Numbered] = deque()
        self._in_order = True
        self._latest_ns = EARLIEST_NS

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def add(self, batch: Numbered) -> None:
        if len(batch):
            times_ns = batch.time_ns
            if self._in_order:
                self._in_order = bool(times_ns[0] >= self._latest_ns and (times_ns[1:] >= times_ns[:-1]).all())
                self._latest_ns = times_ns[-1]
            self._batches.append(batch)

    def deal(self, cuts_ns: Array) -> None:
        """Group the events by the first of these rising times that is not before theirs. No sort is needed."""
        if self._in_order:
            return
        cuts_ns = frozen(cuts_ns, np.int64)
        sizes = np.zeros(len(cuts_ns), np.int64)
        ticks = deque(_ticks_of(batch.time_ns, cuts_ns, sizes) for batch in self._batches)
        rated = any(batch.rating is not None for batch in self._batches)
        kinds = (np.uint32, np.uint32, np.int64, np.float32)[: 3 + rated]
        dealt = [np.empty(len(self), kind) for kind in kinds]
        next_row = np.cumsum(sizes) - sizes
        while self._batches:  # letting go of each as it is dealt
            batch, tick = self._batches.popleft(), ticks.popleft()
            rows = np.empty(len(batch), np.int64)
            _next_rows(tick, next_row, rows)
            columns = (batch.user, batch.item, batch.time_ns, *([batch.ratings()] if rated else []))
            for column, target in zip(columns, dealt, strict=True):
                target[rows] = column
        self._batches.append(Numbered(*dealt))

    def take(self, until_ns: int) -> list[Numbered]:
        """Remove and return the events up to a time that was among the cuts."""
        taken = []
        while self._batches and self._batches[0].time_ns[0] <= until_ns:
            batch = self._batches.popleft()
            # Bisection needs only that all events up to the cut come before all later ones.
            due = int(np.searchsorted(batch.time_ns, until_ns, side="right"))
            taken.append(batch.take(slice(due)))
            if due < len(batch):
                self._batches.appendleft(batch.take(slice(due, None)))
        return taken


def _ticks_of(times_ns: Array, cuts_ns: Array, sizes: Array) -> Array:
    ticks = np.empty(len(times_ns), np.uint32)
    _find_ticks(frozen(times_ns, np.int64), cuts_ns, ticks, sizes)
    return ticks


@leaf
def _find_ticks(times_ns: Array, cuts_ns: Array, ticks: Array, sizes: Array) -> None:
    # Bisects many times side by side, without branches: shuffled times would defeat the branch predictor.
    for first in range(0, len(ticks), 1024):
        rows = range(first, min(first + 1024, len(ticks)))
        for row in rows:
            ticks[row] = 0
        span = len(cuts_ns)
        while span > 1:
            half = span >> 1
            for row in rows:
                ticks[row] += half * (cuts_ns[np.uint64(ticks[row] + half - 1)] < times_ns[row])
            span -= half
        for row in rows:
            sizes[ticks[row]] += 1


@leaf
def _next_rows(ticks: Array, next_row: Array, rows: Array) -> None:
    for row in range(len(ticks)):
        rows[row] = next_row[ticks[row]]
        next_row[ticks[row]] += 1
