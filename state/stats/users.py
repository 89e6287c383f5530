"""Each user's counts, and a quick way to tell who could be above a threshold."""

import numpy as np

from ..native.arrays import Array, frozen, grown
from ..native.counting import count_up
from ..native.kernel import leaf
from .surprisal import surprisal, surprisals

_SIEVE_DISCOVERIES = 256


class UserCounts:
    def __init__(self) -> None:
        self._columns = [np.zeros(0, np.int32)] * 3
        self.make_room(0)
        self.users = 0
        """How many have a link."""

    def make_room(self, users: int) -> None:
        self._columns = [grown(column, users) for column in self._columns]
        self.links, self.early_links, self.discoveries = (column[:users] for column in self._columns)

    def add_links(self, users: Array, change: int) -> None:
        self.users += count_up(self.links, frozen(users, np.uint32), change)

    def add_early_links(self, users: Array, change: int) -> None:
        count_up(self.early_links, frozen(users, np.uint32), change)

    def add_discoveries(self, users: Array, change: int) -> None:
        count_up(self.discoveries, frozen(users, np.uint32), change)


class Sieve:
    """Keeps every user whose surprisal at `p`, or at any larger p, can be above `threshold`, and few others."""

    def __init__(self, threshold: float, p: float) -> None:
        # Surprisal falls as links grow, so each number of discoveries has a most links that keeps it above.
        # The table is filled as far as it is needed. Users beyond its end are scored outright.
        self._most_links, self._filled = np.full(_SIEVE_DISCOVERIES + 2, 2**31 - 1, np.int32), 0
        self._most_links[0] = -1
        self._threshold, self._p = threshold, p

    def sift(self, counts: UserCounts, users: Array | None = None) -> Array:
        """Those of `users`, or of everyone, who are kept."""
        links, found = counts.links, counts.discoveries
        if users is not None:
            links, found = links[users], found[users]
        most_found = int(found.max(initial=0))
        if (needed := min(most_found, _SIEVE_DISCOVERIES)) > self._filled:
            _fill(self._most_links, self._filled + 1, needed + 1, self._threshold, self._p)
            self._filled = needed
        kept = np.empty(len(links), np.int64)
        kept = kept[: _sift(links, found, self._most_links, kept)]
        if most_found > _SIEVE_DISCOVERIES:
            beyond = np.flatnonzero(found[kept] > _SIEVE_DISCOVERIES)
            scores = surprisals(links[kept[beyond]], found[kept[beyond]], self._p)
            kept = np.delete(kept, beyond[scores <= self._threshold])
        return kept if users is None else users[kept]


@leaf
def _most_links(discoveries: int, threshold: float, p: float) -> int:
    passes, fails = discoveries - 1, 2**31 - 1
    while fails - passes > 1 + passes // 64:  # near enough, as the answer errs upward
        middle = min(2 * passes + 2, (passes + fails) // 2)
        if surprisal(middle, discoveries, p) > threshold:
            passes = middle
        else:
            fails = middle
    return fails


@leaf
def _fill(most_links: Array, first: int, end: int, threshold: float, p: float) -> None:
    for discoveries in range(first, end):
        most_links[discoveries] = _most_links(discoveries, threshold, p)


@leaf
def _sift(links: Array, discoveries: Array, most_links: Array, kept: Array) -> int:
    count = 0
    for user, found in enumerate(discoveries):
        if links[user] <= most_links[np.uint32(min(found, _SIEVE_DISCOVERIES + 1))]:
            kept[count] = user
            count += 1
    return count
