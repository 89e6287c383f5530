"""How users' links fall into eras."""

import numpy as np

from ..links.chains import Chains
from ..links.store import LinkLog
from ..native.arrays import Array, frozen
from ..native.kernel import leaf, prefetch
from .eras import Eras


class EraTally:
    """Counts chosen users' links by era. While the eras stay, only links new since the last count are walked."""

    def __init__(self, log: LinkLog, chains: Chains) -> None:
        self._log, self._chains = log, chains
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
        chains, time_ns = self._chains, self._log.links.time_ns
        cursors, walking = chains.latest[users], np.arange(len(users))
        _tally(cursors, first_link, walking, chains.previous, time_ns, frozen(eras.starts_ns, np.int64), tally)
        self._rows.update((user, (row.copy(), chains.end)) for user, row in zip(numbers, tally, strict=True))
        return tally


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
