"""Puts links in the one order that forecasts are made in, whatever order they arrive in."""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from ..arrays import Array
from ..events import Numbered
from ..kernel import leaf
from ..lots import lots
from ..names import Names

_SLICE_LINKS = 1 << 17


class LinkQueue:
    """Holds links that are ahead of the event clock, as those of a fast partition are, until it reaches them."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, int, Numbered]] = []  # a heap of runs in time order, by their first time
        self._tickets = count()

    def put(self, links: Numbered) -> None:
        self._push(_by_time(links))

    def take(self, through_ns: int, users: Names, items: Names) -> Iterator[Numbered]:
        """The links up to a time, by time and then by lot, in slices that never split a timestamp."""
        parts = []
        while self._runs and self._runs[0][0] <= through_ns:
            due, later = _split(heapq.heappop(self._runs)[2], through_ns)
            parts.append(due)
            self._push(later)
        links = _by_time(Numbered.join(parts))
        while len(links):
            first, links = _split(links, links.time_ns[min(len(links), _SLICE_LINKS) - 1])
            yield _ties_by_lot(first, users, items)

    def _push(self, run: Numbered) -> None:
        if len(run):
            heapq.heappush(self._runs, (int(run.time_ns[0]), next(self._tickets), run))


def at_earliest(links: Numbered, moved: Numbered) -> Numbered:
    """The links, each at the earliest time that either argument has for it."""
    if not len(moved):
        return links
    moved = moved.take(np.lexsort((moved.time_ns, _pairs(moved))))
    pairs, moved_pairs = _pairs(links), _pairs(moved)
    rows = np.searchsorted(moved_pairs, pairs).clip(max=len(moved) - 1)
    return Numbered(links.user, links.item, np.where(moved_pairs[rows] == pairs, moved.time_ns[rows], links.time_ns))


def _pairs(links: Numbered) -> Array:
    pairs: Array = links.user.astype(np.uint64) << 32 | links.item
    return pairs


def _by_time(links: Numbered) -> Numbered:
    in_order = (links.time_ns[:-1] <= links.time_ns[1:]).all()
    return links if in_order else links.take(np.argsort(links.time_ns))


def _split(run: Numbered, through_ns: int) -> tuple[Numbered, Numbered]:
    end = np.searchsorted(run.time_ns, through_ns, "right")
    return run.take(slice(end)), run.take(slice(end, None))


def _ties_by_lot(run: Numbered, users: Names, items: Names) -> Numbered:
    repeats = run.time_ns[:-1] == run.time_ns[1:]
    if not repeats.any():
        return run
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    order, rows = np.arange(len(run)), tied.copy()
    _sort_each_time(run.time_ns[tied], lots(users, run.user[tied], items, run.item[tied]), rows)
    order[tied] = rows
    return Numbered(run.user[order], run.item[order], run.time_ns)


@leaf
def _sort_each_time(times_ns: Array, drawn: Array, rows: Array) -> None:
    """A Shell sort of `rows` by `drawn` within each timestamp. Most hold two links, but one may hold millions."""
    start = 0
    while start < len(rows):
        end = start + 1
        while end < len(rows) and times_ns[end] == times_ns[start]:
            end += 1
        gap = end - start
        while gap > 1:
            gap = gap * 4 // 11 | 1
            for unsorted in range(start + gap, end):
                place, own_lot, own_row = unsorted, drawn[unsorted], rows[unsorted]
                while place - gap >= start and drawn[place - gap] > own_lot:
                    drawn[place], rows[place] = drawn[place - gap], rows[place - gap]
                    place -= gap
                drawn[place], rows[place] = own_lot, own_row
        start = end
