"""Puts links in the one order that forecasts are made in, whatever order they arrive in."""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from ..ids.interner import Interner
from ..ids.tie_break import ties_by_hash
from ..links.events import Numbered, pair_keys

_SLICE_LINKS = 1 << 17


class LinkQueue:
    """Holds links that are ahead of the event clock, as those of a fast partition are, until it reaches them."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, int, Numbered]] = []  # a heap of runs in time order, by their first time
        self._tickets = count()

    def put(self, links: Numbered) -> None:
        self._push(links.by_time())

    def take(self, through_ns: int, users: Interner, items: Interner) -> Iterator[Numbered]:
        """The links up to a time, by time and then by tie-break hash, in slices that never split a timestamp."""
        parts = []
        while self._runs and self._runs[0][0] <= through_ns:
            due, later = _split(heapq.heappop(self._runs)[2], through_ns)
            parts.append(due)
            self._push(later)
        links = Numbered.join(parts).by_time()
        while len(links):
            first, links = _split(links, links.time_ns[min(len(links), _SLICE_LINKS) - 1])
            yield ties_by_hash(first, users, items)

    def _push(self, run: Numbered) -> None:
        if len(run):
            heapq.heappush(self._runs, (int(run.time_ns[0]), next(self._tickets), run))


def at_earliest(links: Numbered, moved: Numbered) -> Numbered:
    """The links, each at the earliest time that either argument has for it."""
    if not len(moved):
        return links
    moved = moved.take(np.lexsort((moved.time_ns, pair_keys(moved.user, moved.item))))
    pairs, moved_pairs = pair_keys(links.user, links.item), pair_keys(moved.user, moved.item)
    rows = np.searchsorted(moved_pairs, pairs).clip(max=len(moved) - 1)
    return Numbered(links.user, links.item, np.where(moved_pairs[rows] == pairs, moved.time_ns[rows], links.time_ns))


def _split(run: Numbered, through_ns: int) -> tuple[Numbered, Numbered]:
    end = np.searchsorted(run.time_ns, through_ns, "right")
    return run.take(slice(end)), run.take(slice(end, None))
