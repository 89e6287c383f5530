"""All of a log's links in order, for the questions that only hindsight can answer."""

from functools import partial
from itertools import pairwise

import numpy as np

from ..ids.interner import MISSING, Interner
from ..ids.texts import Texts
from ..ids.tie_break import ties_by_hash
from ..native.arrays import Array, distinct, frozen
from ..native.bisection import count_below
from ..native.counting import count_up
from ..native.kernel import inline, leaf, prefetch
from ..native.parallel import in_parallel
from .events import Numbered

PART_ROWS = 1 << 18
"""Of a whole log are worked on at a time, so that temporary arrays stay small."""

_AHEAD = 16


class LinkIndex:
    """Links by time and then by tie-break hash. Users and items are numbered as they first appear there.

    So nothing in a link index depends on how the log was ordered, or on how many workers read it.
    """

    def __init__(self, links: Numbered, users: Interner, items: Interner) -> None:
        """From distinct (user, item) pairs in any order, which it may change."""
        links = links.by_time()
        self.time_ns = links.time_ns
        bounds = distinct(np.append(np.searchsorted(self.time_ns, self.time_ns[::PART_ROWS]), len(links)))
        parts = [links.take(slice(*rows)) for rows in pairwise(bounds)]
        in_parallel(len(links), *(partial(_break_ties, part, users, items) for part in parts))
        (self.user, self.users), (self.item, self.items) = in_parallel(
            len(links), partial(_renumbered, links.user, users), partial(_renumbered, links.item, items)
        )
        self.activity, self.degree = np.zeros(len(self.users), np.int32), np.zeros(len(self.items), np.int32)
        """The links of each user, and of each item."""
        count_up(self.activity, frozen(self.user, np.uint32), 1)
        self.place = np.empty(len(links), np.int32)
        """Each link's place among its item's, from 1."""
        _count_places(self.item, self.degree, self.place)
        self.starts = np.append(0, np.cumsum(self.degree))
        self.by_item = np.empty(len(links), np.uint32)
        """The links of item `i`, first to last, are `by_item[starts[i]:starts[i + 1]]`."""
        _list_by_item(self.item, self.place, self.starts, self.by_item)

    def __len__(self) -> int:
        return len(self.time_ns)

    def every_item(self) -> Texts:
        return self.items.all_texts()

    def links_until(self, time_ns: int) -> int:
        """How many links came at or before this time."""
        return int(np.searchsorted(self.time_ns, time_ns, side="right"))

    def degree_at(self, items: Array, times_ns: Array | int) -> Array:
        """For each item, its links at or before its time. It is quickest if the times rise."""
        degrees = np.empty(len(items), np.int32)
        until_ns = frozen(np.broadcast_to(times_ns, len(items)), np.int64)
        _degree_at(
            self.starts, self.by_item, frozen(self.time_ns, np.int64), frozen(items, np.uint32), until_ns, degrees
        )
        return degrees

    def link_at(self, items: Array, places: Array | int) -> Array:
        """For each item, the link at a place that it has reached."""
        links: Array = self.by_item[self.starts[items] + places - 1]
        return links

    def first_links(self, items: Array, counts: Array) -> Array:
        """Item by item, so many of the first links of each."""
        places = np.arange(1, counts.sum() + 1) - (np.cumsum(counts) - counts).repeat(counts)
        return self.link_at(items.repeat(counts), places)


def _break_ties(links: Numbered, users: Interner, items: Interner) -> None:
    ordered = ties_by_hash(links, users, items)
    links.user[:], links.item[:] = ordered.user, ordered.item


def _renumbered(numbers: Array, names: Interner) -> tuple[Array, Interner]:
    renumbered, old = np.empty(len(numbers), np.uint32), np.empty(len(names), np.uint32)
    count = _number_by_first_sight(numbers, np.full(len(names), MISSING, np.uint32), old, renumbered)
    kept = Interner()
    kept.intern(names.texts(old[:count]))
    return renumbered, kept


@leaf
def _number_by_first_sight(numbers: Array, new: Array, old: Array, renumbered: Array) -> int:
    count = 0
    for row, number in enumerate(numbers):
        if new[number] == MISSING:
            new[number], old[count] = count, number
            count += 1
        renumbered[row] = new[number]
    return count


@leaf
def _count_places(items: Array, degree: Array, places: Array) -> None:
    for link, item in enumerate(items):
        degree[item] += 1
        places[link] = degree[item]


@leaf
def _list_by_item(items: Array, places: Array, starts: Array, by_item: Array) -> None:
    for link, item in enumerate(items):
        by_item[starts[item] + places[link] - 1] = link


@inline
def _links_until(times_ns: Array, until_ns: int, guess: int) -> int:
    """Gallops on from `guess`, or from the start if that is too many."""
    links, step = guess if guess and times_ns[guess - 1] <= until_ns else 0, 1
    while step:
        if links + step <= len(times_ns) and times_ns[links + step - 1] <= until_ns:
            links, step = links + step, 2 * step
        else:
            step >>= 1
    return links


@leaf
def _degree_at(starts: Array, by_item: Array, times_ns: Array, items: Array, until_ns: Array, degrees: Array) -> None:
    links = 0
    for row, item in enumerate(items):
        if row + 2 * _AHEAD < len(items):
            prefetch(starts, items[row + 2 * _AHEAD])
            prefetch(by_item, starts[items[row + _AHEAD]])
        links = _links_until(times_ns, until_ns[row], links)
        degrees[row] = count_below(by_item[starts[item] : starts[item + 1]], links)
