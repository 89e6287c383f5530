"""The rate of discovery over time, and how a user's links fall into its eras."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .arrays import Array, frozen
from .kernel import inline, leaf, prefetch
from .links import LinkLog

MOST_ERAS = 20
LEAST_DISCOVERIES = 5  # in an era
_MOST_BINS = 1 << 14
_SLOT_BITS = 15
_EMPTY = -(2**63)
_LINKS, _DISCOVERIES = 1, 2  # columns of a bin, after its key


class Eras(NamedTuple):
    starts_ns: Array
    """Of each era but the first, which reaches back for ever."""
    rates: Array
    """Discoveries per link."""

    def mean_rates(self, tally: Array) -> Array:
        """For each row of links by era, the mean rate over those links."""
        means: Array = (tally * self.rates).sum(axis=1) / np.maximum(tally.sum(axis=1), 1)
        return means


class Timeline:
    """Links and discoveries by time, in bins as narrow as a fixed number of occupied ones allows.

    Empty bins take no room, so one stray time costs no resolution.
    """

    def __init__(self) -> None:
        self._bins = _no_bins()
        self._occupied = 0
        self._shift = 0  # a bin is 2**shift nanoseconds wide

    def add_links(self, times_ns: Array, change: int) -> None:
        self._add(times_ns, _LINKS, change)

    def add_discoveries(self, times_ns: Array, change: int) -> None:
        self._add(times_ns, _DISCOVERIES, change)

    def eras(self) -> Eras:
        """Spans of whole bins that hold about equally many discoveries."""
        bins = self._bins.compress(self._bins[:, 0] != _EMPTY, axis=0)
        keys, links, discoveries = bins.take(np.argsort(bins[:, 0]), axis=0).T
        found = np.cumsum(discoveries)
        total = int(discoveries.sum())
        wanted = min(MOST_ERAS, total // LEAST_DISCOVERIES)
        starts, before = [0], 0
        for last_bin in np.searchsorted(found, [total * era / wanted for era in range(1, wanted)]):
            if min(found[last_bin] - before, total - found[last_bin]) >= LEAST_DISCOVERIES:
                starts.append(last_bin + 1)
                before = found[last_bin]
        rates = np.add.reduceat(discoveries, starts) / np.add.reduceat(links, starts) if total else np.zeros(1)
        return Eras(keys[starts[1:]] << self._shift, rates)

    def _add(self, times_ns: Array, column: int, change: int) -> None:
        while len(times_ns):
            done, self._occupied = _count(
                self._bins, self._occupied, self._shift, frozen(times_ns, np.int64), column, change
            )
            times_ns = times_ns[done:]
            if len(times_ns):
                narrow, self._bins = self._bins, _no_bins()
                self._occupied = _widen(narrow, self._bins)
                self._shift += 1


class EraTally:
    """Counts chosen users' links by era. While the eras stay, only links new since the last count are walked."""

    def __init__(self, log: LinkLog) -> None:
        self._log = log
        self._rows: dict[int, tuple[Array, int]] = {}  # by user: their counts, and the first link not in them
        self._starts_ns = np.empty(0, np.int64)

    def forget(self, users: Array) -> None:
        """These users' links have moved in time."""
        for user in self._rows.keys() & users.tolist() if self._rows else ():
            del self._rows[user]

    def of(self, users: Array, eras: Eras) -> Array:
        if not np.array_equal(eras.starts_ns, self._starts_ns):
            self._rows, self._starts_ns = {}, eras.starts_ns
        tally = np.zeros((len(users), len(eras.rates)), np.int64)
        first_link = np.ones(len(users), np.int64)
        numbers = users.tolist()
        for row, user in enumerate(numbers):
            if user in self._rows:
                tally[row], first_link[row] = self._rows[user]
        links = self._log.links
        cursors, walking = links.latest[users], np.arange(len(users))
        _tally(cursors, first_link, walking, links.previous, links.time_ns, frozen(eras.starts_ns, np.int64), tally)
        self._rows.update((user, (row.copy(), self._log.end)) for user, row in zip(numbers, tally, strict=True))
        return tally


def _no_bins() -> Array:
    bins = np.zeros((1 << _SLOT_BITS, 3), np.int64)
    bins[:, 0] = _EMPTY
    return bins


@inline
def _slot(bins: Array, key: int) -> np.int64:
    slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS))
    while bins[slot, 0] != key and bins[slot, 0] != _EMPTY:
        slot = (slot + 1) & (len(bins) - 1)
    return slot


@leaf
def _count(bins: Array, occupied: int, shift: int, times_ns: Array, column: int, change: int) -> tuple[int, int]:
    """Stops early when the bins are used up. Returns the times counted and the bins occupied."""
    row = 0
    while row < len(times_ns):
        key = times_ns[row] >> shift
        slot = _slot(bins, key)
        if bins[slot, 0] == _EMPTY:
            if occupied == _MOST_BINS:
                break
            bins[slot, 0] = key
            occupied += 1
        run_start = row
        while row < len(times_ns) and times_ns[row] >> shift == key:
            row += 1
        bins[slot, column] += change * (row - run_start)
    return row, occupied


@leaf
def _widen(narrow: Array, wide: Array) -> int:
    occupied = 0
    for row in range(len(narrow)):
        if narrow[row, 0] != _EMPTY:
            slot = _slot(wide, narrow[row, 0] >> 1)
            occupied += wide[slot, 0] == _EMPTY
            wide[slot, 0] = narrow[row, 0] >> 1
            wide[slot, _LINKS] += narrow[row, _LINKS]
            wide[slot, _DISCOVERIES] += narrow[row, _DISCOVERIES]
    return occupied


@leaf
def _tally(
    cursors: Array, first_link: Array, walking: Array, previous: Array, time_ns: Array, starts_ns: Array, tally: Array
) -> None:
    """Takes one step along each user's chain in turn, so that their cache misses overlap."""
    left = len(walking)
    while left:
        kept = 0
        for turn in range(left):
            row = walking[turn]
            link = cursors[row]
            if link >= first_link[row]:
                era = 0
                for start_ns in starts_ns:
                    era += start_ns <= time_ns[link]
                tally[row, era] += 1
                cursors[row] = previous[link]
                prefetch(previous, cursors[row])
                prefetch(time_ns, cursors[row])
                walking[kept] = row
                kept += 1
        left = kept
