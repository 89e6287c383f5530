"""Each user's, or each item's, ratings side by side in memory and in time order."""

from typing import NamedTuple

import numpy as np

from ..ids.tie_break import Ids, sort_by_hash, tie_hash
from ..native.arrays import Array, grown
from ..native.kernel import inline, leaf, prefetch

_AHEAD = 8  # runs whose cache misses overlap


class Rated(NamedTuple):
    """Ratings as columns: uint32 numbers, int64 times and float32 values."""

    user: Array
    item: Array
    time_ns: Array
    rating: Array

    def take(self, rows: Array) -> "Rated":
        return Rated(*(column[rows] for column in self))


class Runs(NamedTuple):
    """The arrays of a `Histories`. An owner's run is `length[owner]` entries from `start[owner]`."""

    start: Array
    length: Array
    other: Array  # the item in a user's run, the user in an item's
    time_ns: Array
    rating: Array


class Groups(NamedTuple):
    """The rows of a batch by owner: `owners[g]` has `rows[bounds[g]:bounds[g + 1]]`, in the batch's order."""

    owners: Array
    bounds: Array
    rows: Array


class Histories:
    """Runs ordered by time and then by tie-break hash, so that a run depends only on the set of ratings in it.

    All runs share three columns. Each has room to spare, and moves to the columns' end when that is used up.
    """

    def __init__(self, by_user: bool) -> None:
        self._by_user = by_user
        self.runs = Runs(np.zeros(0, np.int64), np.zeros(0, np.int64), *_columns(0))
        self._room = np.zeros(0, np.int64)
        self._used = 0
        self._tally = np.zeros(0, np.int32)  # scratch, all zero between calls

    def make_room(self, owners: int) -> None:
        if owners > len(self._room):
            self.runs = self.runs._replace(start=grown(self.runs.start, owners), length=grown(self.runs.length, owners))
            self._room, self._tally = grown(self._room, owners), grown(self._tally, owners)

    def group(self, batch: Rated) -> Groups:
        owner = batch.user if self._by_user else batch.item
        owners, bounds, rows = (np.empty(len(owner) + 1, np.int64) for _ in range(3))
        owners = np.sort(owners[: _count(owner, self._tally, owners)])  # so that runs are visited in memory's order
        groups = Groups(owners, bounds[: len(owners) + 1], rows[:-1])
        _deal(owner, self._tally, groups)
        return groups

    def insert(self, batch: Rated, ids: Ids) -> Array:
        """Add ratings that are in time order and not yet here. Returns their owners."""
        groups = self.group(batch)
        _order_ties(groups, batch, ids, np.empty(len(batch.user), np.uint64))
        self._enlarge(groups.owners, self.runs.length[groups.owners] + np.diff(groups.bounds))
        _merge(self.runs, groups, batch, ids, self._by_user)
        return groups.owners

    def remove(self, batch: Rated, ids: Ids) -> None:
        _remove(self.runs, self.group(batch), batch, ids, self._by_user)

    def _enlarge(self, growing: Array, lengths: Array) -> None:
        """Give these owners room for these lengths. When the columns are full, all runs move to new ones."""
        full = lengths > self._room[growing]
        if not full.any():
            return
        old = new = self.runs
        owners, room = growing[full], _with_spare(lengths[full])
        if self._used + room.sum() > len(old.other):
            wanted = old.length.copy()
            wanted[growing] = lengths
            owners = np.flatnonzero(wanted)
            room = _with_spare(wanted[owners])
            new = Runs(old.start, old.length, *_columns(2 * room.sum()))
            self._used = 0
        ends = self._used + np.cumsum(room)
        places = old.start[owners], ends - room, old.length[owners]
        for old_column, new_column in zip(old[2:], new[2:], strict=True):
            _move(old_column, new_column, *places)
        new.start[owners] = ends - room
        self.runs, self._room[owners], self._used = new, room, int(ends[-1])


def _with_spare(lengths: Array) -> Array:
    room: Array = lengths + lengths // 2 + 1
    return room


def _columns(size: int) -> tuple[Array, Array, Array]:
    return np.empty(size, np.uint32), np.empty(size, np.int64), np.empty(size, np.float32)


@inline
def span(runs: Runs, owner: int) -> tuple[int, int]:
    return runs.start[owner], runs.start[owner] + runs.length[owner]


@inline
def _copy(runs: Runs, entry: int, place: int) -> None:
    runs.other[place], runs.time_ns[place] = runs.other[entry], runs.time_ns[entry]
    runs.rating[place] = runs.rating[entry]


@inline
def _place(runs: Runs, low: int, high: int, batch: Rated, row: int, ids: Ids, by_user: bool) -> int:
    """The first of the entries from `low` to `high` that does not come before the batch's row."""
    user, item, time_ns = batch.user[row], batch.item[row], batch.time_ns[row]
    if low == high or runs.time_ns[high - 1] < time_ns:
        return high
    own_hash = tie_hash(ids, user, item)
    while low < high:
        middle = (low + high) >> 1
        before = runs.time_ns[middle] < time_ns
        if runs.time_ns[middle] == time_ns:
            other = runs.other[middle]
            before = tie_hash(ids, user if by_user else other, other if by_user else item) < own_hash
        low, high = (middle + 1, high) if before else (low, middle)
    return low


@leaf
def _count(owner: Array, tally: Array, owners: Array) -> int:
    count = 0
    for each in owner:
        owners[count] = each
        count += tally[each] == 0
        tally[each] += 1
    return count


@leaf
def _deal(owner: Array, tally: Array, groups: Groups) -> None:
    groups.bounds[0] = 0
    for group, each in enumerate(groups.owners):
        groups.bounds[group + 1] = groups.bounds[group] + tally[each]
        tally[each] = groups.bounds[group]
    for row, each in enumerate(owner):
        groups.rows[tally[each]] = row
        tally[each] += 1
    for each in groups.owners:
        tally[each] = 0


@leaf
def _order_ties(groups: Groups, batch: Rated, ids: Ids, tie_hashes: Array) -> None:
    """Put each owner's rows that share a time in the order of their tie-break hashes."""
    rows = groups.rows
    for group in range(len(groups.owners)):
        first, end = groups.bounds[group], groups.bounds[group + 1]
        while first < end - 1:
            after = first + 1
            while after < end and batch.time_ns[rows[after]] == batch.time_ns[rows[first]]:
                after += 1
            if after - first > 1:
                for index in range(first, after):
                    tie_hashes[index] = tie_hash(ids, batch.user[rows[index]], batch.item[rows[index]])
                sort_by_hash(tie_hashes[first:after], rows[first:after])
            first = after


@leaf
def _move(old: Array, new: Array, old_starts: Array, new_starts: Array, lengths: Array) -> None:
    for run, length in enumerate(lengths):
        source, target = old[old_starts[run] :], new[new_starts[run] :]
        for offset in range(length):
            target[offset] = source[offset]


@leaf
def _merge(runs: Runs, groups: Groups, batch: Rated, ids: Ids, by_user: bool) -> None:
    """From the back, so that ratings which come in order move nothing."""
    other = batch.item if by_user else batch.user
    for group, owner in enumerate(groups.owners):
        _, coming = span(runs, groups.owners[min(group + _AHEAD, len(groups.owners) - 1)])
        prefetch(runs.other, coming)
        prefetch(runs.time_ns, coming - 1)
        prefetch(runs.rating, coming)
        start, unmoved = span(runs, owner)
        first, count = groups.bounds[group], groups.bounds[group + 1] - groups.bounds[group]
        for earlier in range(count - 1, -1, -1):
            row = groups.rows[first + earlier]
            place = _place(runs, start, unmoved, batch, row, ids, by_user)
            for entry in range(unmoved - 1, place - 1, -1):
                _copy(runs, entry, entry + earlier + 1)
            unmoved = place
            runs.other[place + earlier] = other[row]
            runs.time_ns[place + earlier] = batch.time_ns[row]
            runs.rating[place + earlier] = batch.rating[row]
        runs.length[owner] += count


@leaf
def _remove(runs: Runs, groups: Groups, batch: Rated, ids: Ids, by_user: bool) -> None:
    other = batch.item if by_user else batch.user
    for group, owner in enumerate(groups.owners):
        start, end = span(runs, owner)
        gap = end
        for index in range(groups.bounds[group], groups.bounds[group + 1]):
            row = groups.rows[index]
            place = _place(runs, start, end, batch, row, ids, by_user)
            while runs.other[place] != other[row]:  # two ids may have the same hash
                place += 1
            runs.rating[place] = np.nan
            gap = min(gap, place)
        for entry in range(gap, end):
            if not np.isnan(runs.rating[entry]):
                _copy(runs, entry, gap)
                gap += 1
        runs.length[owner] = gap - start
