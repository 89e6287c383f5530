"""The rate of discovery over time."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf

MOST_ERAS = 20
LEAST_DISCOVERIES = 5  # in an era
_MOST_BINS = 1 << 14
_SLOT_BITS = 15
_KEY, _LINKS, _DISCOVERIES = range(3)


class Eras(NamedTuple):
    starts_ns: Array
    """Of each span but the first, which reaches back for ever."""
    rates: Array
    """Discoveries per link."""

    def mean_rates(self, tally: Array) -> Array:
        """For each row of links by span, the mean rate over those links."""
        means: Array = (tally * self.rates).sum(axis=1) / np.maximum(tally.sum(axis=1), 1)
        return means


class Timeline:
    """Links and discoveries by time, in bins as narrow as a fixed number of occupied ones allows.

    Empty bins take no room, so one stray time costs no resolution.
    """

    def __init__(self) -> None:
        self._bins = np.zeros((3, _MOST_BINS), np.int64)  # in order of first use, which is mostly that of time
        self._slots = np.full(1 << _SLOT_BITS, -1, np.int16)  # finds a bin by its key
        self._occupied = 0
        self._shift = 0  # a bin is 2**shift nanoseconds wide

    def add_links(self, times_ns: Array, change: int) -> None:
        self._add(times_ns, _LINKS, change)

    def add_discoveries(self, times_ns: Array, change: int) -> None:
        self._add(times_ns, _DISCOVERIES, change)

    def links(self, most_bins: int) -> tuple[Array, int, Array]:
        """The starts and the width of the narrowest bins of which at most this many hold a link, and their links."""
        keys, links, _ = self._in_order()
        keys, links, shift = keys[links > 0], links[links > 0], self._shift
        while np.count_nonzero(np.diff(keys)) >= most_bins:
            keys, shift = keys >> 1, shift + 1
        keys, firsts = np.unique(keys, return_index=True)
        return keys << shift, 1 << shift, np.add.reduceat(links, firsts)

    def eras(self) -> Eras:
        """Cuts time into eras of about equally many discoveries, twice, half an era apart, and averages their rates.

        With one cut, a user whose links all fall in one sitting would swing as an edge moved across it.
        """
        keys, *counts = self._in_order()
        linked, found = (np.append(0, np.cumsum(column)) for column in counts)  # before each bin, and in all
        if not found[-1]:
            return Eras(keys[:0], np.zeros(1))
        cuts = [_edges(found, offset) for offset in (1.0, 0.5)]
        starts = np.array(sorted({*cuts[0][:-1], *cuts[1][:-1]}))
        rates = [
            (np.diff(found[edges]) / np.diff(linked[edges]))[np.searchsorted(edges, starts, side="right") - 1]
            for edges in cuts
        ]
        return Eras(keys[starts[1:]] << self._shift, (rates[0] + rates[1]) / 2)

    def _in_order(self) -> Array:
        return self._bins.take(np.argsort(self._bins[_KEY, : self._occupied], kind="stable"), axis=1)

    def _add(self, times_ns: Array, column: int, change: int) -> None:
        while len(times_ns):
            table = self._bins, self._slots, self._occupied
            done, self._occupied = _count(*table, self._shift, frozen(times_ns, np.int64), column, change)
            times_ns = times_ns[done:]
            if len(times_ns):
                self._slots[:] = -1
                narrow, self._bins = self._bins, np.zeros_like(self._bins)
                widening = int(
                    np.count_nonzero(narrow[_LINKS] | narrow[_DISCOVERIES]) > _MOST_BINS // 2
                )  # else bins that emptied make room
                self._occupied = _rebin(narrow, widening, self._bins, self._slots)
                self._shift += widening


def _edges(found: Array, offset: float) -> list[int]:
    """The bins that start eras, the first of them `offset` of an era long, and then the number of bins."""
    total = int(found[-1])
    wanted = max(1, min(MOST_ERAS, total // LEAST_DISCOVERIES))
    edges = [0]
    for edge in np.searchsorted(found, total * np.arange(offset, wanted) / wanted).tolist():
        if min(found[edge] - found[edges[-1]], total - found[edge]) >= LEAST_DISCOVERIES:
            edges.append(edge)
    return [*edges, len(found) - 1]


@inline
def _slot(bins: Array, slots: Array, key: int) -> np.int64:
    slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS))
    while slots[slot] >= 0 and bins[_KEY, slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@leaf
def _count(
    bins: Array, slots: Array, occupied: int, shift: int, times_ns: Array, column: int, change: int
) -> tuple[int, int]:
    """Stops early when the bins are used up. Returns the times counted and the bins occupied."""
    last_key, last_bin = 0, -1
    for row in range(len(times_ns)):
        key = times_ns[row] >> shift
        if key != last_key or last_bin < 0:
            slot = _slot(bins, slots, key)
            if slots[slot] < 0:
                if occupied == _MOST_BINS:
                    return row, occupied
                slots[slot], bins[_KEY, occupied] = occupied, key
                occupied += 1
            last_key, last_bin = key, slots[slot]
        bins[column, last_bin] += change
    return len(times_ns), occupied


@leaf
def _rebin(narrow: Array, widening: int, wide: Array, slots: Array) -> int:
    occupied = 0
    for old in range(_MOST_BINS):
        if not (narrow[_LINKS, old] or narrow[_DISCOVERIES, old]):
            continue
        key = narrow[_KEY, old] >> widening
        slot = _slot(wide, slots, key)
        if slots[slot] < 0:
            slots[slot], wide[_KEY, occupied] = occupied, key
            occupied += 1
        wide[_LINKS, slots[slot]] += narrow[_LINKS, old]
        wide[_DISCOVERIES, slots[slot]] += narrow[_DISCOVERIES, old]
    return occupied
