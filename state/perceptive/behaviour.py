"""The features that describe how a user rates. Nothing here can see an award."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, grown
from ..native.kernel import leaf, prefetch
from . import dfa
from .histories import AHEAD, Runs, fetch_ahead, in_shares, span
from .ratings import Change, Ratings
from .reputation import Reputations, Standing, beta_reputation, correlation
from .traits import APPEALS, Traits

PAPER_FEATURES = ("degree", "dfa", "reputation")
FEATURES = (*PAPER_FEATURES, "beta_reputation", "mean_rating", "mean_quality", *APPEALS)
COUNTS = ("degree", *APPEALS)
"""The features that grow with a user's activity."""

_FIRST_APPEAL = len(FEATURES) - len(APPEALS)
_ITEM_GROWTH = 0.1


class _Items(NamedTuple):
    early_until_ns: Array
    appeals: Array
    top_rating: float


class Behaviour:
    """A user or item is refreshed when its ratings have changed by a share, so the cost per rating stays constant."""

    def __init__(self, ratings: Ratings, user_growth: float) -> None:
        self._ratings = ratings
        self._reputations = Reputations(ratings)
        self._traits = Traits(ratings)
        self._users, self._items = _Staleness(user_growth), _Staleness(_ITEM_GROWTH)
        self.features = np.zeros((0, len(FEATURES)))
        """By user, as of their last refresh. NaN is a missing value."""

    def follow(self, change: Change) -> Array:
        """Refresh what has changed enough, and return the users among it. Needs an earlier `sweep`."""
        ratings = self._ratings
        users = self._users.stale(change.users, ratings.by_user)
        items = self._items.stale(change.items, ratings.by_item)
        if len(users) or len(items):
            self._refresh(users, items, rounds=1, everything=False)
        return users

    def sweep(self, rounds: int) -> Array:
        """Refresh everything, with at most this many rounds of reputation. Returns all users."""
        users = self._ratings.users()
        if len(users):
            self._refresh(users, self._ratings.items(), rounds, everything=True)
        return users

    def describe(self, users: Array) -> Array:
        """These users' features, worked out now from the items as last refreshed. Changes nothing."""
        rows = np.empty((len(users), len(FEATURES)))
        self._describe(users, rows, np.arange(len(users)))
        return rows

    def acclaimed(self) -> Array:
        """The items whose quality was a standard deviation or more above the mean at their last refresh."""
        return np.flatnonzero(self._traits.appeals[:, APPEALS.index("early_acclaimed")] >= 0.5)

    def note(self, change: Change) -> None:
        """Call after each `Ratings.apply`, with its result."""
        ratings = self._ratings
        self.features = grown(self.features, len(ratings.by_user.length), np.nan)
        self.features[change.emptied_users] = np.nan
        self._reputations.make_room()
        self._reputations.clear(change.emptied_users, change.emptied_items)
        self._users.note(change.withdrawn.user, change.emptied_users, ratings.by_user)
        self._items.note(change.withdrawn.item, change.emptied_items, ratings.by_item)

    def _refresh(self, users: Array, items: Array, rounds: int, everything: bool) -> None:
        self._reputations.refresh(users, items, rounds)
        self._traits.refresh(users, items, self._reputations.standing, everything)
        self._users.reset(users, self._ratings.by_user)
        self._items.reset(items, self._ratings.by_item)
        self._describe(users, self.features, users)

    def _describe(self, users: Array, table: Array, rows: Array) -> None:
        ratings, standing = self._ratings, self._reputations.standing
        items = _Items(ratings.early_until_ns, self._traits.appeals, ratings.top_rating)
        runs = ratings.by_user
        in_shares(runs, users, lambda x: _describe(runs, users[x], standing, items, dfa.size_buffer(), table, rows[x]))


class _Staleness:
    """Which users, or which items, have gained or lost a share of their ratings since they were refreshed."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._degrees, self._withdrawn = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def note(self, withdrawn: Array, emptied: Array, runs: Runs) -> None:
        self._degrees, self._withdrawn = (grown(each, len(runs.length)) for each in (self._degrees, self._withdrawn))
        np.add.at(self._withdrawn, withdrawn, 1)
        self.reset(emptied, runs)

    def stale(self, owners: Array, runs: Runs) -> Array:
        degrees = self._degrees[owners]
        outgrown = runs.length[owners] >= degrees * (1 + self._share)
        stale: Array = owners[outgrown | (self._withdrawn[owners] >= degrees * self._share)]
        return stale

    def reset(self, owners: Array, runs: Runs) -> None:
        self._degrees[owners], self._withdrawn[owners] = runs.length[owners], 0


@leaf
def _describe(
    runs: Runs, users: Array, standing: Standing, items: _Items, sizes: Array, table: Array, rows: Array
) -> None:
    for index, user in enumerate(users):
        fetch_ahead(runs, users, index)
        prefetch(table, rows[min(index + AHEAD, len(rows) - 1)] * table.shape[1] + 4)
        start, end = span(runs, user)
        row, series = table[rows[index]], runs.rating[start:end]
        rated, times_ns = runs.other[start:end], runs.time_ns[start:end]
        row[:] = ratings = qualities = 0.0
        for position, item in enumerate(rated):
            ratings += series[position]
            qualities += standing.quality[item]
            if (series[position] == items.top_rating) & (times_ns[position] <= items.early_until_ns[item]):
                for appeal in range(items.appeals.shape[1]):
                    row[_FIRST_APPEAL + appeal] += items.appeals[item, appeal]
        row[0] = len(series)
        is_long = len(series) >= dfa.FEWEST_RATINGS
        row[1] = dfa.exponent(series, sizes[: dfa.window_sizes(len(series), sizes)]) if is_long else np.nan
        row[2] = correlation(runs, user, standing.quality)
        row[3] = beta_reputation(runs, user, standing.majority)
        row[4] = ratings / len(series)
        row[5] = qualities / len(series)
