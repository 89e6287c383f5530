"""How many winners a user would top-rate early with no skill, given what and when they rate, and how generously."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..native.arrays import Array
from ..native.bisection import count_below
from ..native.kernel import inline, leaf
from ..stats.sittings import is_new_sitting
from .histories import Runs, span
from .ratings import Ratings

_MOST_PERIODS, _RATINGS_PER_PERIOD = 32, 3000
_DEGREE_CLASSES = 33  # one for each doubling
_SAMPLED_PER_ITEM = 1024
_PRIOR_RATINGS = 2  # a user's generosity starts from this many of the crowd's ratings


class Records(NamedTuple):
    """By user. A sitting succeeds if it has an early top rating of a winner, and counts once however many it has."""

    sittings: Array
    """Those with an early rating."""
    successes: Array
    expected: Array

    @property
    def p_values(self) -> Array:
        """Binomial at the sittings' mean chance, whose upper tail is never thinner than that of their sum."""
        mean = np.minimum(self.expected / np.maximum(self.sittings, 1), 1)
        tails = special.bdtrc(self.successes - 1, self.sittings, mean)
        return np.where(self.successes > self.expected, tails, 1.0)


class _Items(NamedTuple):
    degree: Array
    early_until_ns: Array
    wins: Array


class _Peers(NamedTuple):
    """Counts of early ratings. A rating's peers are those of its period, to items of about its item's degree."""

    period_ends_ns: Array
    counts: Array
    """By group of peers, whether the item wins, and whether the rating is the top one."""


class Luck:
    """The crowd's early ratings as they are now, to hold users' against. `wins` says which items are winners."""

    def __init__(self, ratings: Ratings, wins: Array) -> None:
        self._ratings = ratings
        ends_ns = _period_ends_ns(ratings)
        self._peers = _Peers(ends_ns, np.zeros(((len(ends_ns) + 1) * _DEGREE_CLASSES, 2, 2)))
        _count_peers(ratings.by_item, ratings.items(), self._items(wins), ratings.top_rating, self._peers)
        others, tops = self._peers.counts[:, 0].sum(axis=0)
        self._top_share = float((tops + 1) / (others + tops + 2))

    def records(self, users: Array, wins: Array) -> Records:
        ratings = self._ratings
        records = Records(np.zeros(len(users), np.int64), np.zeros(len(users), np.int64), np.zeros(len(users)))
        _tally(ratings.by_user, users, self._items(wins), ratings.top_rating, self._peers, self._top_share, records)
        return records

    def _items(self, wins: Array) -> _Items:
        return _Items(self._ratings.by_item.length, self._ratings.early_until_ns, wins)


def _period_ends_ns(ratings: Ratings) -> Array:
    """Of all periods but the last. Each has the middle ratings of about as many users."""
    middles_ns = np.sort(ratings.middles_ns(ratings.users()))
    periods = min(ratings.count // _RATINGS_PER_PERIOD + 1, _MOST_PERIODS)
    ends_ns: Array = middles_ns[np.arange(1, periods) * len(middles_ns) // periods] - 1
    return ends_ns


@inline
def _group(peers: _Peers, time_ns: int, degree: int) -> int:
    return count_below(peers.period_ends_ns, time_ns) * _DEGREE_CLASSES + int(np.log2(degree))


@leaf
def _count_peers(runs: Runs, rated: Array, items: _Items, top_rating: float, peers: _Peers) -> None:
    for item in rated:
        start, end = span(runs, item)
        step = 1 + (end - start) // _SAMPLED_PER_ITEM
        for entry in range(start + step // 2, end, step):
            if runs.time_ns[entry] > items.early_until_ns[item]:
                break
            group = _group(peers, runs.time_ns[entry], end - start)
            peers.counts[group, int(items.wins[item]), int(runs.rating[entry] == top_rating)] += step


@inline
def _generosity(runs: Runs, user: int, items: _Items, top_rating: float, crowd_share: float) -> float:
    """The user's odds of a top rating over the crowd's, on early items that do not win. Never under 1."""
    start, end = span(runs, user)
    tops, others = _PRIOR_RATINGS * crowd_share, _PRIOR_RATINGS * (1 - crowd_share)
    for entry in range(start, end):
        item = runs.other[entry]
        if runs.time_ns[entry] <= items.early_until_ns[item] and not items.wins[item]:
            tops += runs.rating[entry] == top_rating
            others += runs.rating[entry] != top_rating
    return max(tops / others * (1 - crowd_share) / crowd_share, 1.0)


@inline
def _chance_of_hit(group: Array, generosity: float) -> float:
    """That a peer's item wins, times that a user so generous gives a winner the top rating."""
    lower, top = group[1, 0], group[1, 1]
    winners, everything = lower + top, lower + top + group[0, 0] + group[0, 1]
    top_odds = generosity * (top + 1) / (lower + 1)
    chance: float = (winners / everything if everything else 1.0) * top_odds / (1 + top_odds)
    return chance


@leaf
def _tally(
    runs: Runs, users: Array, items: _Items, top_rating: float, peers: _Peers, crowd_share: float, records: Records
) -> None:
    for index, user in enumerate(users):
        start, end = span(runs, user)
        generosity = _generosity(runs, user, items, top_rating, crowd_share)
        has_early, has_hit, chance_of_none = False, False, 1.0
        for entry in range(start, end):
            item, time_ns = runs.other[entry], runs.time_ns[entry]
            if time_ns <= items.early_until_ns[item]:
                has_early = True
                has_hit |= items.wins[item] and runs.rating[entry] == top_rating
                group = _group(peers, time_ns, items.degree[item])
                chance_of_none *= 1 - _chance_of_hit(peers.counts[group], generosity)
            if entry + 1 == end or is_new_sitting(time_ns, runs.time_ns[entry + 1]):
                records.sittings[index] += has_early
                records.successes[index] += has_hit
                records.expected[index] += 1 - chance_of_none
                has_early, has_hit, chance_of_none = False, False, 1.0
