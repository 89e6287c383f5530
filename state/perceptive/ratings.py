"""The ratings that stand, by user and by item."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..ids.interner import Interner
from ..ids.tie_break import Ids, id_hashes
from ..links.events import Changes, Numbered
from ..links.netting import rows_in
from ..native.arrays import Array, grown
from ..native.kernel import leaf
from ..native.parallel import in_parallel
from .histories import Histories, Rated, Runs, span

_PARTS = 10**9  # theta is taken in billionths, so that a rating exactly on the line is early
_WORK_PER_RATING = 16  # against a row of a plain scan


class Change(NamedTuple):
    """What a tick did to the ratings."""

    added: Rated
    removed: Rated
    withdrawn: Numbered
    """Those of `removed` that nothing in `added` replaces."""
    users: Array
    items: Array
    """The distinct users and items whose ratings changed, and who still have some."""
    new_items: Array
    emptied_users: Array
    emptied_items: Array
    """These two have lost their last rating. Their numbers may come back as those of other ids."""


class Ratings:
    """Every rating, by user and by item. What it holds depends on the set of events, not their order."""

    def __init__(self, theta: float, top_rating: float) -> None:
        self.top_rating = float(np.float32(top_rating))  # rounded as the ratings are
        self.count = self.user_count = self.item_count = 0
        self.withdrawn = 0
        """How many ratings have been withdrawn, erased or expired so far."""
        self.early_until_ns = np.zeros(0, np.int64)
        """By item, `first + theta * (last - first)`."""
        self.user_hashes = np.zeros(0, np.uint64)
        """By user, a hash of the id: an order of users that does not depend on their numbers."""
        self._users: Array | None = None
        self._theta_parts = round(theta * _PARTS)
        self._by_user, self._by_item = Histories(by_user=True), Histories(by_user=False)

    @property
    def by_user(self) -> Runs:
        return self._by_user.runs

    @property
    def by_item(self) -> Runs:
        return self._by_item.runs

    def users(self) -> Array:
        """Those who have a rating, in an array that is shared."""
        if self._users is None:
            self._users = np.flatnonzero(self.by_user.length > 0)
        return self._users

    def items(self) -> Array:
        return np.flatnonzero(self.by_item.length > 0)

    def apply(self, changes: Changes, users: Interner, items: Interner) -> Change:
        """Take in a signed change record, with each half by time and tie-break hash."""
        self._make_room(len(users), len(items))
        ids, added, removed = Ids(users.store, items.store), Rated.of(changes.added), Rated.of(changes.removed)
        both = (partial(histories.apply, removed, added, ids) for histories in (self._by_user, self._by_item))
        of_users, of_items = in_parallel(_WORK_PER_RATING * (len(added.user) + len(removed.user)), *both)
        (new_users, changed_users, emptied_users), (new_items, changed_items, emptied_items) = of_users, of_items
        withdrawn = changes.removed.take(rows_in(changes.added, changes.removed) < 0)

        self._users = None if len(new_users) or len(emptied_users) else self._users
        self.count += len(changes.added) - len(changes.removed)
        self.withdrawn += len(withdrawn)
        self.user_count += len(new_users) - len(emptied_users)
        self.item_count += len(new_items) - len(emptied_items)
        self.user_hashes[new_users] = id_hashes(users, new_users)
        _draw_early_lines(self.by_item, changed_items, self._theta_parts, self.early_until_ns)
        return Change(added, removed, withdrawn, changed_users, changed_items, new_items, emptied_users, emptied_items)

    def middles_ns(self, users: Array) -> Array:
        """The time of each user's middle rating."""
        runs = self.by_user
        times_ns: Array = runs.time_ns[runs.start[users] + (runs.length[users] >> 1)]
        return times_ns

    def early_tops(self, user: int) -> Rated:
        """The top ratings that the user gave early in an item's life, oldest first."""
        runs = self.by_user
        run = slice(runs.start[user], runs.start[user] + runs.length[user])
        own = Rated(np.full(runs.length[user], user), runs.other[run], runs.time_ns[run], runs.rating[run])
        return own.take((own.rating == self.top_rating) & (own.time_ns <= self.early_until_ns[own.item]))

    def _make_room(self, users: int, items: int) -> None:
        self._by_user.make_room(users)
        self._by_item.make_room(items)
        self.user_hashes = grown(self.user_hashes, users)
        self.early_until_ns = grown(self.early_until_ns, items)


@leaf
def _draw_early_lines(runs: Runs, items: Array, theta_parts: int, early_until_ns: Array) -> None:
    parts, share = np.uint64(_PARTS), np.uint64(theta_parts)
    for item in items:
        start, end = span(runs, item)
        first_ns = np.uint64(runs.time_ns[start])
        lifespan_ns = np.uint64(runs.time_ns[end - 1]) - first_ns  # may pass what int64 holds
        early_until_ns[item] = np.int64(first_ns + lifespan_ns // parts * share + lifespan_ns % parts * share // parts)
