"""Each user's, or each item's, ratings side by side in memory and in time order."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ..ids.tie_break import Ids, tie_hash
from ..links.events import Numbered
from ..native.arrays import Array, distinct, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.memmove import move
from ..native.parallel import in_parallel, slices, threads_for

_Result = TypeVar("_Result")

AHEAD = 8  # runs whose cache misses overlap
_SPARE_SHARE, _GAP_SHARE = 1 / 8, 1 / 16  # of the ratings: the room for runs to grow in, and what moved runs may leave
_FREE_GAPS = 1 << 20  # entries that they may leave besides, so that a small log is seldom laid out again


class Rated(NamedTuple):
    """Ratings as columns: uint32 numbers, int64 times and float32 values."""

    user: Array
    item: Array
    time_ns: Array
    rating: Array

    @classmethod
    def of(cls, ratings: Numbered) -> "Rated":
        return cls(*ratings.frozen(), frozen(ratings.ratings(), np.float32))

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
    Once the gaps add up, the runs are laid out again in place, so the ratings are never in memory twice.
    """

    def __init__(self, by_user: bool) -> None:
        self._by_user = by_user
        columns = np.zeros(0, np.uint32), np.zeros(0, np.int64), np.zeros(0, np.float32)
        self.runs = Runs(np.zeros(0, np.int64), np.zeros(0, np.int64), *columns)
        self._room = np.zeros(0, np.int64)
        self._used = self._ratings = 0
        self._tally = np.zeros(0, np.int32)  # scratch, all zero between calls

    def make_room(self, owners: int) -> None:
        if owners > len(self._room):
            self.runs = self.runs._replace(start=grown(self.runs.start, owners), length=grown(self.runs.length, owners))
            self._room, self._tally = grown(self._room, owners), grown(self._tally, owners)

    def apply(self, removed: Rated, added: Rated, ids: Ids) -> tuple[Array, Array, Array]:
        """Take out ratings that are here, and put in ones that are by time and tie-break hash.

        Returns the owners that are new, those that changed and have ratings, and those that have none left.
        """
        lengths, leaving, coming = self.runs.length, self._group(removed), self._group(added)
        new = coming.owners[lengths[coming.owners] == 0]
        self._ratings += len(added.user) - len(removed.user)
        if len(leaving.owners):
            _remove(self.runs, leaving, removed, ids, self._by_user)
        self._enlarge(coming.owners, lengths[coming.owners] + np.diff(coming.bounds))
        _merge(self.runs, coming, added, ids, self._by_user)
        changed = distinct(np.append(leaving.owners, coming.owners)) if len(leaving.owners) else coming.owners
        return new, changed[lengths[changed] > 0], changed[lengths[changed] == 0]

    def _group(self, batch: Rated) -> Groups:
        owner = batch.user if self._by_user else batch.item
        owners, bounds, rows = (np.empty(len(owner) + 1, np.int64) for _ in range(3))
        owners = np.sort(owners[: _count(owner, self._tally, owners)])  # so that runs are visited in memory's order
        groups = Groups(owners, bounds[: len(owners) + 1], rows[:-1])
        _deal(owner, self._tally, groups)
        return groups

    def _enlarge(self, growing: Array, lengths: Array) -> None:
        """Give these owners room for these lengths."""
        full = lengths > self._room[growing]
        if not full.any():
            return
        owners, room, start = growing[full], _with_spare(lengths[full]), self._used
        if start + room.sum() > self._ratings * (1 + _SPARE_SHARE + _GAP_SHARE) + 2 * len(self._room) + _FREE_GAPS:
            wanted = self.runs.length.copy()
            wanted[growing] = lengths
            owners = np.flatnonzero(wanted)
            owners = owners[np.argsort(self.runs.start[owners], kind="stable")]
            room, start = _with_spare(wanted[owners]), 0
            self._room[:] = 0
        ends = start + np.cumsum(room)
        self._used = int(ends[-1])
        self.runs = runs = Runs(*self.runs[:2], *(grown(column, self._used) for column in self.runs[2:]))
        _move_runs(runs, owners, ends - room)
        self._room[owners] = room


def in_shares(runs: Runs, owners: Array, work: Callable[[slice], _Result]) -> list[_Result]:
    """Calls `work` for stretches of these owners, side by side if they have enough ratings."""
    ratings = int(runs.length[owners].sum())
    return in_parallel(ratings, *(partial(work, share) for share in slices(len(owners), threads_for(ratings))))


def _with_spare(lengths: Array) -> Array:
    room: Array = lengths + (lengths * _SPARE_SHARE).astype(np.int64) + 2
    return room


@inline
def span(runs: Runs, owner: int) -> tuple[int, int]:
    return runs.start[owner], runs.start[owner] + runs.length[owner]


@inline
def fetch_ahead(runs: Runs, owners: Array, index: int) -> None:
    """For a loop over owners that has come to this index."""
    later = owners[min(index + 2 * AHEAD, len(owners) - 1)]
    prefetch(runs.start, later)
    prefetch(runs.length, later)
    coming = runs.start[owners[min(index + AHEAD, len(owners) - 1)]]
    prefetch(runs.other, coming)
    prefetch(runs.time_ns, coming)
    prefetch(runs.rating, coming)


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
def _move_runs(runs: Runs, owners: Array, new_starts: Array) -> None:
    """Runs that keep their order never overwrite each other, if each moves after those that are in its way."""
    for index, owner in enumerate(owners):
        fetch_ahead(runs, owners, index)
        if new_starts[index] < runs.start[owner]:
            _move_run(runs, owner, new_starts[index])
    for index in range(len(owners) - 1, -1, -1):
        if new_starts[index] > runs.start[owners[index]]:
            _move_run(runs, owners[index], new_starts[index])


@inline
def _move_run(runs: Runs, owner: int, place: int) -> None:
    start, length, runs.start[owner] = runs.start[owner], runs.length[owner], place
    if length:
        move(runs.other, start, place, length)
        move(runs.time_ns, start, place, length)
        move(runs.rating, start, place, length)


@leaf
def _merge(runs: Runs, groups: Groups, batch: Rated, ids: Ids, by_user: bool) -> None:
    """From the back, so that ratings which come in order move nothing."""
    other = batch.item if by_user else batch.user
    for group, owner in enumerate(groups.owners):
        _, coming = span(runs, groups.owners[min(group + AHEAD, len(groups.owners) - 1)])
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
