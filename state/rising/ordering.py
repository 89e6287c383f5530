"""Puts links in the one order that forecasts are made in, whatever order they arrive in."""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from ..ids.interner import Interner
from ..ids.tie_break import ties_by_hash
from ..links.events import LATEST_NS, Numbered
from ..links.netting import netted

_SLICE_LINKS = 1 << 17


class LinkQueue:
    """Holds links that are ahead of the event clock, as those of a fast partition are, until it reaches them.

    Links come by time and then by tie-break hash. One that is withdrawn meanwhile never leaves.
    """

    def __init__(self) -> None:
        self._links, self._withdrawn = _Runs(), _Runs()
        self._mixed = False  # whether runs have been joined, which leaves their ties in no order

    def __len__(self) -> int:
        return self._links.size + self._withdrawn.size

    def put(self, links: Numbered) -> None:
        self._links.push(links)

    def withdraw(self, links: Numbered) -> None:
        """These were put and have not been taken. They are cancelled when due, or once there are many."""
        self._withdrawn.push(links)
        if 4 * self._withdrawn.size > self._links.size:
            self.put(self._standing(LATEST_NS))

    def take(self, through_ns: int, users: Interner, items: Interner) -> Iterator[Numbered]:
        """The links up to a time, in order, in slices that never split a timestamp."""
        links = self._standing(through_ns)
        while len(links):
            first, links = _split(links, links.time_ns[min(len(links), _SLICE_LINKS) - 1])
            yield ties_by_hash(first, users, items) if self._mixed else first
        self._mixed &= len(self) > 0

    def _standing(self, through_ns: int) -> Numbered:
        runs, withdrawn = self._links.pop(through_ns), self._withdrawn.pop(through_ns)
        self._mixed |= len(runs) > 1
        links = Numbered.join(runs)
        return (netted(Numbered.join(withdrawn), links).added if withdrawn else links).by_time()


class _Runs:
    """A heap of runs in time order, by their first time."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Numbered]] = []
        self._tickets = count()
        self.size = 0

    def push(self, run: Numbered) -> None:
        if len(run):
            heapq.heappush(self._heap, (int(run.time_ns[0]), next(self._tickets), run))
            self.size += len(run)

    def pop(self, through_ns: int) -> list[Numbered]:
        """The part of each run that is up to a time."""
        parts = []
        while self._heap and self._heap[0][0] <= through_ns:
            run = heapq.heappop(self._heap)[2]
            self.size -= len(run)
            due, later = _split(run, through_ns)
            parts.append(due)
            self.push(later)
        return parts


def _split(run: Numbered, through_ns: int) -> tuple[Numbered, Numbered]:
    end = np.searchsorted(run.time_ns, through_ns, "right")
    return run.take(slice(end)), run.take(slice(end, None))
