"""How users' links fall into eras."""

import numpy as np

from ..links.chains import LATEST
from ..links.pairs import Pairs
from ..links.store import LinkStore
from ..native.arrays import Array, frozen
from ..native.kernel import leaf, prefetch
from .eras import Eras


class EraTally:
    """Counts chosen users' links by era. While the eras stay, only entries new since the last count are walked."""

    def __init__(self, store: LinkStore) -> None:
        self._store = store
        self._rows: dict[int, tuple[Array, int]] = {}  # by user: their counts, and the newest entry in them
        self._starts_ns = np.empty(0, np.int64)

    def forget(self, users: Array) -> None:
        """Older entries of these users have changed."""
        for user in self._rows.keys() & users.tolist() if self._rows else ():
            del self._rows[user]

    def of(self, users: Array, eras: Eras, from_ns: int) -> Array:
        """`forget` a user whenever `from_ns` passes a link of theirs."""
        if not np.array_equal(eras.starts_ns, self._starts_ns):
            self._rows, self._starts_ns = {}, eras.starts_ns
        tally, stops = np.zeros((len(users), len(eras.rates)), np.int64), np.zeros(len(users), np.uint32)
        numbers = users.tolist()
        for row, user in enumerate(numbers):
            if user in self._rows:
                tally[row], stops[row] = self._rows[user]
        chains = self._store.by_user
        newest, walking = chains.heads[users, LATEST], np.arange(len(users))
        _tally(
            newest.copy(),
            stops,
            walking,
            chains.previous,
            self._store.pairs,
            frozen(eras.starts_ns, np.int64),
            from_ns,
            tally,
        )
        self._rows.update(zip(numbers, zip(map(np.copy, tally), newest.tolist(), strict=True), strict=True))
        return tally


@leaf
def _tally(
    cursors: Array,
    stops: Array,
    walking: Array,
    previous: Array,
    pairs: Pairs,
    starts_ns: Array,
    from_ns: int,
    tally: Array,
) -> None:
    """Takes one step along each user's chain in turn, so that their cache misses overlap."""
    left = len(walking)
    while left:
        kept = 0
        for turn in range(left):
            row = walking[turn]
            entry = cursors[row]
            if entry != stops[row]:
                era = 0
                for start_ns in starts_ns:
                    era += start_ns <= pairs.time_ns[entry]
                tally[row, era] += (pairs.unlinked[entry] == 0) & (pairs.time_ns[entry] >= from_ns)
                cursors[row] = previous[entry]
                prefetch(previous, cursors[row])
                prefetch(pairs.time_ns, cursors[row])
                prefetch(pairs.unlinked, cursors[row])
                walking[kept] = row
                kept += 1
        left = kept
