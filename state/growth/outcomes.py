"""What became of early links: each one's band of places and its item's growth since, if the item was new."""

from typing import NamedTuple

import numpy as np

from ..links.adopters import Adopters, Lists
from ..links.by_time import ByTime, Members
from ..links.events import LATEST_NS
from ..links.old_items import OldItems
from ..links.pairs import Pairs
from ..links.store import LinkStore
from ..native.arrays import Array, frozen, grown
from ..native.bisection import count_below
from ..native.kernel import inline, leaf, prefetch
from .grid import Portion
from .item_facts import UNDATED, ItemFacts
from .scales import BAND_OF_PLACE, PLACES, bucket_of

_AHEAD = 16
# The item is new in a log that began before `start_ns`, and no earlier link counts. As of when it had `degree` links.
_NEWNESS = np.dtype([("start_ns", np.int64), ("degree", np.uint32), ("category", np.uint32)])


class Outcomes(NamedTuple):
    """Early links in time order. `Grid.bin_cells` says what a cell is."""

    user: Array
    time_ns: Array
    cell: Array
    bucket: Array

    @classmethod
    def room(cls, rows: int) -> "Outcomes":
        return cls(*(np.empty(rows, dtype) for dtype in (np.uint32, np.int64, np.uint32, np.uint8)))

    def take(self, rows: Array | slice) -> "Outcomes":
        return Outcomes(*(column[rows] for column in self))


class _Items(NamedTuple):
    lists: Lists
    pairs: Pairs
    newness: Array
    is_old: Array
    category: Array
    released_ns: Array
    start_ns: int


class _Cells(NamedTuple):
    bin_starts_ns: Array
    bin_cells: int
    stratum_offsets: Array
    first: int


class GradedLinks:
    """A shard's links among their items' first `PLACES`."""

    def __init__(self, store: LinkStore, adopters: Adopters, old_items: OldItems, facts: ItemFacts) -> None:
        self._store, self._adopters, self._old_items, self._facts = store, adopters, old_items, facts
        self._by_time, self._newness = ByTime(), np.zeros(0, _NEWNESS)
        self._start_ns = LATEST_NS

    def follow(self, listed: Array, shortened_items: Array) -> None:
        """Call after each `Adopters.follow`."""
        self._by_time.add(listed, self._members())
        self._newness = grown(self._newness, len(self._adopters.degree))
        self.review(shortened_items)

    def review(self, items: Array) -> None:
        """These have lost links, or their facts have changed. One that only gains shows it by its degree."""
        self._newness["degree"][items] = 0

    def outcomes(self, portion: Portion) -> tuple[Outcomes, Array]:
        """Those of new items, and how many there are in each cell of the portion."""
        grid, first_bin, end_bin = portion.grid, portion.bounds[0], portion.bounds[-1]
        self._start_ns, starts_ns = grid.start_ns, frozen(grid.bin_starts_ns, np.int64)
        self._by_time.drop_before(grid.from_ns)
        span_ns = max(int(starts_ns[first_bin]), grid.from_ns), int(starts_ns[end_bin])
        parts = list(self._by_time.between(*span_ns, self._members()))
        found, count, items = Outcomes.room(sum(map(len, parts))), 0, self._items()
        cells = _Cells(
            starts_ns, grid.bin_cells, grid.stratum_offsets(self._facts.categories), first_bin * grid.bin_cells
        )
        counts = np.zeros((end_bin - first_bin) * grid.bin_cells, np.int32)
        for entries in parts:
            count = _list_outcomes(items, entries, cells, found, count, counts)
        return found.take(slice(count)), counts

    def are_new(self, items: Array) -> Array:
        """Whether each was, as far as can be told, born after the log began."""
        new = np.empty(len(items), np.bool_)
        _are_new(self._items(), frozen(items, np.uint32), new)
        return new

    def among(self, entries: Array, from_ns: int) -> Array:
        """Those of these links that count."""
        pairs, place = self._store.pairs, self._adopters.lists.place[entries]
        entries = entries[(place > 0) & (place <= PLACES) & (pairs.time_ns[entries] >= from_ns)]
        counted: Array = entries[self.are_evidence(pairs.item[entries], pairs.time_ns[entries])]
        return counted

    def are_evidence(self, items: Array, time_ns: Array) -> Array:
        """Whether each link is to a new item, and not dated before its release."""
        evidence: Array = self.are_new(items) & self._facts.are_released(items, time_ns)
        return evidence

    def _members(self) -> Members:
        return Members(self._store.pairs.time_ns, self._adopters.lists.place)

    def _items(self) -> _Items:
        by_item = self._newness, self._old_items.is_old, self._facts.category, self._facts.released_ns
        return _Items(self._adopters.lists, self._store.pairs, *by_item, self._start_ns)


@inline
def _is_new(items: _Items, item: int) -> bool:
    """An item that was alive all along, at the pace of its first links, would not have been silent for so long."""
    known, degree = items.newness[item], items.lists.degree[item]
    if known.degree != degree:
        first, times_ns = items.lists.pool[2 * np.int64(items.lists.of[item].block) :], items.pairs.time_ns
        first_ns = times_ns[first[0]]
        silence_ns = 1.5 * (float(times_ns[first[min(degree, 10) - 1]]) - float(first_ns))
        if degree >= 20:
            silence_ns = min(silence_ns, (float(times_ns[first[19]]) - float(first_ns)) / 1.5)
        known.start_ns, known.degree = first_ns - np.int64(min(silence_ns, 2.0**62)), degree
        if len(items.category):
            known.category = items.category[item]
            if items.released_ns[item] != UNDATED:
                known.start_ns = items.released_ns[item]
    return bool((items.start_ns < known.start_ns) & ~items.is_old[item])


@leaf
def _are_new(items: _Items, numbers: Array, new: Array) -> None:
    for row, item in enumerate(numbers):
        new[row] = _is_new(items, item)


@leaf
def _list_outcomes(items: _Items, entries: Array, cells: _Cells, found: Outcomes, count: int, counts: Array) -> int:
    pairs, degree, place, bin_starts_ns = items.pairs, items.lists.degree, items.lists.place, cells.bin_starts_ns
    row = np.uint64(count)
    time_bin = count_below(bin_starts_ns, pairs.time_ns[entries[0]] + 1) - 1 if len(entries) else 0
    for turn, entry in enumerate(entries):
        if turn + _AHEAD < len(entries):
            coming = pairs.item[entries[turn + _AHEAD]]
            prefetch(degree, coming)
            prefetch(items.newness, coming)
            prefetch(items.is_old, coming)
        item, time_ns = pairs.item[entry], pairs.time_ns[entry]
        while bin_starts_ns[time_bin + 1] <= time_ns:
            time_bin += 1
        counts_too = _is_new(items, item) & (place[entry] <= PLACES)
        cell = time_bin * cells.bin_cells + BAND_OF_PLACE[place[entry]]
        if len(items.category):
            counts_too &= time_ns >= items.newness[item].start_ns
            cell += cells.stratum_offsets[items.newness[item].category]
        found.user[row], found.time_ns[row], found.cell[row] = pairs.user[entry], time_ns, cell
        found.bucket[row] = bucket_of(np.int64(degree[item]) - place[entry])
        counts[cell - cells.first] += counts_too
        row += np.uint64(counts_too)
    return int(row)
