"""Puts links in the one order that forecasts are made in, whatever order they arrive in."""

import heapq
from itertools import count

import numpy as np

from ..links.events import LATEST_NS, Numbered
from ..links.netting import netted


class LinkQueue:
    """Holds links that are ahead of the event clock, as those of a fast partition are, until it reaches them.

    One that is withdrawn meanwhile never leaves.
    """

    def __init__(self) -> None:
        self._links, self._withdrawn = _Runs(), _Runs()

    def __len__(self) -> int:
        return self._links.size + self._withdrawn.size

    def put(self, links: Numbered) -> None:
        self._links.push(links.by_time())

    def withdraw(self, links: Numbered) -> None:
        """These were put and have not been taken. They are cancelled when due, or once there are many."""
        self._withdrawn.push(links.by_time())
        if 4 * self._withdrawn.size > self._links.size:
            self._links.push(self.take(LATEST_NS))

    def take(self, through_ns: int) -> Numbered:
        """The links up to a time, in time order."""
        runs, withdrawn = self._links.pop(through_ns), self._withdrawn.pop(through_ns)
        links = Numbered.join(runs)
        links = netted(Numbered.join(withdrawn), links).added if withdrawn else links
        return links.by_time() if len(runs) > 1 else links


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
            due = np.searchsorted(run.time_ns, through_ns, "right")
            parts.append(run.take(slice(due)))
            self.push(run.take(slice(due, None)))
        return parts
