"""The ratings that count: of a user's repeats on an item the earliest, and of those the highest."""

from typing import NamedTuple

import numpy as np

from ..ids.interner import Interner
from ..ids.tie_break import Ids, id_hashes
from ..native.arrays import Array, grown, is_rising
from ..native.kernel import leaf, prefetch
from .histories import Groups, Histories, Rated, Runs, span

_PARTS = 10**9  # theta is taken in billionths, so that a rating exactly on the line is early


class Change(NamedTuple):
    """What a batch did to the ratings that count."""

    added: Rated
    replaced: Rated
    users: Array
    items: Array
    """The distinct users and items of `added`."""
    new_items: Array


class Ratings:
    """Every rating, by user and by item. What it holds depends on the set of events, not their order."""

    def __init__(self, theta: float, top_rating: float) -> None:
        self.top_rating = float(np.float32(top_rating))  # rounded as the ratings are
        self.count = self.user_count = self.item_count = 0
        self.early_until_ns = np.zeros(0, np.int64)
        """By item, `first + theta * (last - first)`."""
        self.user_hashes = np.zeros(0, np.uint64)
        """By user, a hash of the id: an order of users that does not depend on their numbers."""
        self._theta_parts = round(theta * _PARTS)
        self._by_user, self._by_item = Histories(by_user=True), Histories(by_user=False)
        self._row_of_item = np.zeros(0, np.int32)  # scratch, all zero between calls

    @property
    def by_user(self) -> Runs:
        return self._by_user.runs

    @property
    def by_item(self) -> Runs:
        return self._by_item.runs

    def users(self) -> Array:
        return np.flatnonzero(self.by_user.length)

    def items(self) -> Array:
        return np.flatnonzero(self.by_item.length)

    def add(self, batch: Rated, users: Interner, items: Interner) -> Change:
        """Take in ratings in any order, with any repeats. None may be NaN."""
        self._make_room(len(users), len(items))
        ids = Ids(users.store, items.store)
        if not is_rising(batch.time_ns):
            batch = batch.take(np.argsort(batch.time_ns))
        added, replaced = self._settle_repeats(batch)
        new_users = np.unique(added.user[self.by_user.length[added.user] == 0])
        new_items = np.unique(added.item[self.by_item.length[added.item] == 0]).astype(np.int64)
        if len(replaced.user):
            self._by_user.remove(replaced, ids)
            self._by_item.remove(replaced, ids)
        change = Change(added, replaced, self._by_user.insert(added, ids), self._by_item.insert(added, ids), new_items)

        self.count += len(added.user) - len(replaced.user)
        self.user_count += len(new_users)
        self.item_count += len(new_items)
        self.user_hashes[new_users] = id_hashes(users, new_users)
        _draw_early_lines(self.by_item, change.items, self._theta_parts, self.early_until_ns)
        return change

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
        self.early_until_ns, self._row_of_item = grown(self.early_until_ns, items), grown(self._row_of_item, items)

    def _settle_repeats(self, batch: Rated) -> tuple[Rated, Rated]:
        """The rows that count, and the stored ratings that they replace."""
        counts = np.zeros(len(batch.user), np.bool_)
        replaces = np.full(len(batch.user), -1, np.int64)
        _settle_repeats(self.by_user, self._by_user.group(batch), batch, self._row_of_item, counts, replaces)
        rows = np.flatnonzero(replaces >= 0)
        runs, entries = self.by_user, replaces[rows]
        replaced = Rated(batch.user[rows], batch.item[rows], runs.time_ns[entries], runs.rating[entries])
        return batch.take(np.flatnonzero(counts)), replaced


@leaf
def _settle_repeats(
    runs: Runs, groups: Groups, batch: Rated, row_of_item: Array, counts: Array, replaces: Array
) -> None:
    for group, user in enumerate(groups.owners):
        prefetch(runs.other, runs.start[groups.owners[min(group + 4, len(groups.owners) - 1)]])
        rows = groups.rows[groups.bounds[group] : groups.bounds[group + 1]]
        for row in rows:
            rival = row_of_item[batch.item[row]] - 1
            if rival < 0 or (batch.time_ns[row] == batch.time_ns[rival] and batch.rating[row] > batch.rating[rival]):
                row_of_item[batch.item[row]] = row + 1
        start, end = span(runs, user)
        for offset, item in enumerate(runs.other[start:end]):
            if row_of_item[item]:
                row, entry = row_of_item[item] - 1, start + offset
                if (batch.time_ns[row], -batch.rating[row]) < (runs.time_ns[entry], -runs.rating[entry]):
                    replaces[row] = entry
                else:
                    row_of_item[item] = 0
        for row in rows:
            if row_of_item[batch.item[row]] == row + 1:
                counts[row] = True
                row_of_item[batch.item[row]] = 0


@leaf
def _draw_early_lines(runs: Runs, items: Array, theta_parts: int, early_until_ns: Array) -> None:
    parts, share = np.uint64(_PARTS), np.uint64(theta_parts)
    for item in items:
        start, end = span(runs, item)
        first_ns = np.uint64(runs.time_ns[start])
        lifespan_ns = np.uint64(runs.time_ns[end - 1]) - first_ns  # may pass what int64 holds
        early_until_ns[item] = np.int64(first_ns + lifespan_ns // parts * share + lifespan_ns % parts * share // parts)
