"""What became of early links: each one's band of places and its item's growth since, if the item was new."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..links.adopters import Adopters
from ..links.by_time import ByTime, Members
from ..links.events import LATEST_NS
from ..links.old_items import OldItems
from ..links.pairs import Pairs
from ..links.store import LinkStore
from ..native.arrays import Array, Scratch, frozen
from ..native.bisection import count_below
from ..native.kernel import inline, leaf, prefetch
from ..native.parallel import in_parallel, slices, threads_for
from .births import Births
from .grid import Portion
from .item_facts import ItemFacts
from .scales import BAND_OF_PLACE, PLACES, bucket_of

_AHEAD = 32


class Outcomes(NamedTuple):
    """Early links in time order. `Grid.bin_cells` says what a cell is."""

    user: Array
    time_ns: Array
    cell: Array
    bucket: Array

    def take(self, rows: Array | slice) -> "Outcomes":
        return Outcomes(*(column[rows] for column in self))

    def closed_up(self, stretches: Sequence[slice]) -> "Outcomes":
        """Moves these rising stretches of rows together, in place. The first starts at 0."""
        end = stretches[0].stop
        for rows in stretches[1:]:
            start, end = end, end + rows.stop - rows.start
            for column in self:
                column[start:end] = column[rows]
        return self.take(slice(end))


class _Links(NamedTuple):
    pairs: Pairs
    place: Array


class _Items(NamedTuple):
    degree: Array
    earliest_ns: Array
    is_old: Array
    category: Array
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
        self._by_time, self.births = ByTime(), Births(store, adopters, facts)
        self._start_ns, self._scratch = LATEST_NS, Scratch(np.uint32, np.int64, np.uint32, np.uint8)

    def follow(self, listed: Array, shortened_items: Array) -> None:
        """Call after each `Adopters.follow`."""
        self._by_time.add(listed, self._members())
        self.births.review(self._store.pairs.item.take(listed))
        self.births.review(shortened_items)

    def outcomes(self, portion: Portion) -> tuple[Outcomes, Array]:
        """Those of new items, until the next call, and how many there are in each cell of the portion."""
        grid, first_bin, end_bin = portion.grid, portion.bounds[0], portion.bounds[-1]
        self._start_ns, starts_ns = grid.start_ns, frozen(grid.bin_starts_ns, np.int64)
        self._by_time.drop_before(grid.from_ns)
        span_ns = max(int(starts_ns[first_bin]), grid.from_ns), int(starts_ns[end_bin])
        parts = list(self._by_time.between(*span_ns, self._members()))
        ends = np.cumsum([0, *map(len, parts)]).tolist()
        found, items = Outcomes(*self._scratch.columns(ends[-1])), self._items()
        links = _Links(self._store.pairs, self._adopters.lists.place)
        offsets = grid.stratum_offsets(self._facts.categories)
        cells = _Cells(starts_ns, grid.bin_cells, offsets, first_bin * grid.bin_cells)

        def listed(share: slice) -> tuple[slice, Array]:
            end, counts = ends[share.start], np.zeros((end_bin - first_bin) * grid.bin_cells, np.int32)
            for entries in parts[share]:
                end = _list_outcomes(links, items, entries, cells, found, end, counts)
            return slice(ends[share.start], end), counts

        shares = (partial(listed, share) for share in slices(len(parts), threads_for(ends[-1])))
        rows, counts = zip(*in_parallel(ends[-1], *shares), strict=True)
        return found.closed_up(rows), reduce(np.add, counts)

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
        by_item = self._adopters.degree, self.births.earliest_ns, self._old_items.is_old, self._facts.category
        return _Items(*by_item, self._start_ns)


@inline
def _is_new(items: _Items, item: int) -> bool:
    return bool((items.start_ns < items.earliest_ns[item]) & ~items.is_old[item])


@leaf
def _are_new(items: _Items, numbers: Array, new: Array) -> None:
    for row, item in enumerate(numbers):
        new[row] = _is_new(items, item)


@leaf
def _list_outcomes(
    links: _Links, items: _Items, entries: Array, cells: _Cells, found: Outcomes, first_row: int, counts: Array
) -> int:
    (pairs, place), degree, bin_starts_ns, row = links, items.degree, cells.bin_starts_ns, np.uint64(first_row)
    time_bin = count_below(bin_starts_ns, pairs.time_ns[entries[0]] + 1) - 1 if len(entries) else 0
    for turn, entry in enumerate(entries):
        if turn + _AHEAD < len(entries):
            coming = pairs.item[entries[turn + _AHEAD]]
            prefetch(degree, coming)
            prefetch(items.earliest_ns, coming)
            prefetch(items.is_old, coming)
            if len(items.category):
                prefetch(items.category, coming)
        item, time_ns = pairs.item[entry], pairs.time_ns[entry]
        while bin_starts_ns[time_bin + 1] <= time_ns:
            time_bin += 1
        counts_too = _is_new(items, item) & (place[entry] <= PLACES)
        cell = time_bin * cells.bin_cells + BAND_OF_PLACE[place[entry]]
        if len(items.category):
            counts_too &= time_ns >= items.earliest_ns[item]
            cell += cells.stratum_offsets[items.category[item]]
        found.user[row], found.time_ns[row], found.cell[row] = pairs.user[entry], time_ns, cell
        found.bucket[row] = bucket_of(np.int64(degree[item]) - place[entry])
        counts[cell - cells.first] += counts_too
        row += np.uint64(counts_too)
    return int(row)
