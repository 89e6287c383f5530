"""How users' links fall into eras."""

from typing import NamedTuple

import numpy as np

from ..links.chains import LATEST
from ..links.pairs import Pairs
from ..links.store import LinkStore
from ..native.arrays import Array, frozen, grown
from ..native.kernel import leaf, prefetch
from .eras import Eras

_SLACK = 1 << 16  # links or rows, by which the copy may outgrow twice its tidy size


class _Walked(NamedTuple):
    """Columns by link."""

    row: Array
    time_ns: Array


class EraTally:
    """Counts chosen users' links by era. Each chain is walked once, and only its new entries after that.

    The times that are found are kept in one run, since counting those again for new eras is far quicker than a walk.
    """

    def __init__(self, store: LinkStore) -> None:
        self._store = store
        self._row_of = np.zeros(0, np.uint32)  # by user, or 0
        self._users, self._newest = np.zeros(1, np.uint32), np.zeros(1, np.uint32)  # by row
        self._tally, self._starts_ns = np.zeros((1, 0), np.int64), np.empty(0, np.int64)
        self._walked = _Walked(np.zeros(0, np.uint32), np.zeros(0, np.int64))
        self._rows, self._links, self._tidy_size = 1, 0, 0

    def forget(self, users: Array) -> None:
        """Older entries of these users have changed."""
        self._row_of[users[users < len(self._row_of)]] = 0

    def of(self, users: Array, eras: Eras, from_ns: int) -> Array:
        """`users` are distinct. `forget` one whenever `from_ns` passes a link of theirs."""
        chains, counted = self._store.by_user, self._links
        self._row_of = grown(self._row_of, int(users.max(initial=0)) + 1)
        is_stale = self._tally.shape[1] != len(eras.rates) or not np.array_equal(eras.starts_ns, self._starts_ns)
        if is_stale or self._links + self._rows > 2 * self._tidy_size + _SLACK:
            self._keep_only(users)
            self._tally, self._starts_ns, counted = np.zeros((self._rows, len(eras.rates)), np.int64), eras.starts_ns, 0
        self._add_rows(users[self._row_of[users] == 0])

        rows, newest = self._row_of[users], chains.heads[users, LATEST]
        room = self._links + int(chains.lengths(users).sum())
        self._walked = _Walked(*(grown(column, room) for column in self._walked))
        walks = rows.copy(), newest.copy(), self._newest[rows]
        self._links = _walk(*walks, chains.previous, self._store.pairs, from_ns, self._walked, self._links)
        self._newest[rows] = newest
        _count(self._walked, counted, self._links, frozen(eras.starts_ns, np.int64), self._tally)
        tally: Array = self._tally[rows]
        return tally

    def _add_rows(self, users: Array) -> None:
        first, self._rows = self._rows, self._rows + len(users)
        self._users, self._newest, self._tally = (
            grown(x, self._rows) for x in (self._users, self._newest, self._tally)
        )
        self._users[first : self._rows], self._row_of[users] = users, np.arange(first, self._rows)

    def _keep_only(self, users: Array) -> None:
        kept = np.union1d(np.zeros(1, np.uint32), self._row_of[users])
        new_row = np.zeros(self._rows, np.uint32)
        new_row[kept] = np.arange(len(kept))
        self._row_of[self._users[1 : self._rows]] = 0
        self._users, self._newest, self._rows = self._users[kept], self._newest[kept], len(kept)
        self._row_of[self._users[1:]] = np.arange(1, len(kept))
        self._links = _renumber(self._walked, self._links, new_row)
        self._tidy_size = self._links + self._rows


@leaf
def _walk(
    rows: Array, cursors: Array, stops: Array, previous: Array, pairs: Pairs, from_ns: int, walked: _Walked, end: int
) -> int:
    """Takes one step along each user's chain in turn, so that their cache misses overlap."""
    left = len(rows)
    while left:
        kept = 0
        for turn in range(left):
            entry = cursors[turn]
            if entry != stops[turn]:
                if not pairs.unlinked[entry] and pairs.time_ns[entry] >= from_ns:
                    walked.row[end], walked.time_ns[end] = rows[turn], pairs.time_ns[entry]
                    end += 1
                rows[kept], cursors[kept], stops[kept] = rows[turn], previous[entry], stops[turn]
                prefetch(previous, cursors[kept])
                prefetch(pairs.time_ns, cursors[kept])
                prefetch(pairs.unlinked, cursors[kept])
                kept += 1
        left = kept
    return end


@leaf
def _count(walked: _Walked, first: int, end: int, starts_ns: Array, tally: Array) -> None:
    for link in range(first, end):
        era, time_ns = 0, walked.time_ns[link]
        for start in range(len(starts_ns)):
            era += starts_ns[start] <= time_ns
        tally[walked.row[link], era] += 1


@leaf
def _renumber(walked: _Walked, end: int, new_row: Array) -> int:
    """Drops the links whose new row is 0, and returns how many are left."""
    kept = 0
    for link in range(end):
        row = new_row[walked.row[link]]
        walked.row[kept], walked.time_ns[kept] = row, walked.time_ns[link]
        kept += row > 0
    return kept
