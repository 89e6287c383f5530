"""Item quality and user reputation, which define each other."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..native.arrays import Array, grown
from ..native.kernel import inline, leaf
from .histories import Runs, fetch_ahead, in_shares, span
from .ratings import Ratings

FEWEST_RATINGS = 3
"""Two points always correlate perfectly."""

_LEAST_WEIGHT = 1e-6  # so an item whose raters all lack reputation has its plain mean
_STEADY = 1e-4
_ROUNDING_ERROR = 1e-12


class Standing(NamedTuple):
    weight: Array
    """By user: correlation reputation, 0 if they have none, and ratings / items to start with."""
    midpoint: Array
    """By user: halfway between their lowest and highest rating."""
    quality: Array
    """By item: the reputation-weighted mean rating."""
    majority: Array
    """By item: the sign of its ratings above their raters' midpoints, less those below."""


class Reputations:
    """Keeps the standing between refreshes, so that each starts warm."""

    def __init__(self, ratings: Ratings) -> None:
        self._ratings = ratings
        self.standing = Standing(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0))

    def make_room(self) -> None:
        ratings, (weight, midpoint, quality, majority) = self._ratings, self.standing
        user_room, item_room = len(ratings.by_user.length), len(ratings.by_item.length)
        self.standing = Standing(
            grown(weight, user_room, np.nan),
            grown(midpoint, user_room),
            grown(quality, item_room, np.nan),
            grown(majority, item_room),
        )

    def clear(self, users: Array, items: Array) -> None:
        """Make these numbers as good as new."""
        self.standing.weight[users] = self.standing.quality[items] = np.nan

    def refresh(self, users: Array, items: Array, rounds: int) -> None:
        """Update these items from their raters and these users from their items, until steady or out of rounds.

        New users and new items must be among them.
        """
        ratings, standing = self._ratings, self.standing
        new = users[np.isnan(standing.weight[users])]
        standing.weight[new] = ratings.by_user.length[new] / ratings.item_count
        _for_each(_find_midpoints, ratings.by_user, users, standing)
        _for_each(_find_majorities, ratings.by_item, items, standing)
        for turn in range(rounds):
            largest_move = max(_for_each(_weigh_items, ratings.by_item, items, standing))
            _for_each(_weigh_users, ratings.by_user, users, standing)
            if turn == 0 < rounds - 1:  # the others' weight is 0 from now on
                users = users[ratings.by_user.length[users] >= FEWEST_RATINGS]
            if largest_move < _STEADY * ratings.top_rating:
                break


def _for_each(
    kernel: Callable[[Runs, Array, Standing], Any], runs: Runs, owners: Array, standing: Standing
) -> list[Any]:
    return in_shares(runs, owners, lambda share: kernel(runs, owners[share], standing))


@inline
def correlation(runs: Runs, user: int, quality: Array) -> float:
    """Pearson's, of the user's ratings with their items' quality, floored at 0. NaN where it is undefined."""
    start, end = span(runs, user)
    count, items, ratings = end - start, runs.other[start:end], runs.rating[start:end]
    if count < FEWEST_RATINGS:
        return np.nan
    origin_x, origin_y = np.float64(ratings[0]), quality[items[0]]
    sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for index in range(count):
        x, y = ratings[index] - origin_x, quality[items[index]] - origin_y
        sum_x, sum_y, sum_xx, sum_yy, sum_xy = sum_x + x, sum_y + y, sum_xx + x * x, sum_yy + y * y, sum_xy + x * y
    spread_x, spread_y = sum_xx - sum_x * sum_x / count, sum_yy - sum_y * sum_y / count
    if min(spread_x, spread_y) <= _ROUNDING_ERROR * count * origin_y * origin_y:
        return np.nan
    pearson: float = (sum_xy - sum_x * sum_y / count) / np.sqrt(spread_x * spread_y)
    return min(max(pearson, 0.0), 1.0)


@inline
def _rating_range(runs: Runs, user: int) -> tuple[float, float]:
    start, end = span(runs, user)
    lowest = highest = runs.rating[start]
    for rating in runs.rating[start:end]:
        lowest, highest = min(lowest, rating), max(highest, rating)
    return float(lowest), float(highest)


@inline
def _sign(value: float) -> int:
    return (value > 0) - (value < 0)


@inline
def beta_reputation(runs: Runs, user: int, majority: Array) -> float:
    """(fair + 1) / (ratings + 2), where a fair rating takes the side of its item's majority."""
    start, end = span(runs, user)
    lowest, highest = _rating_range(runs, user)
    if end - start < FEWEST_RATINGS or lowest == highest:
        return np.nan
    fair, items = 0, runs.other[start:end]
    for index, rating in enumerate(runs.rating[start:end]):
        fair += _sign(rating - (lowest + highest) / 2) == majority[items[index]]
    return (fair + 1) / (end - start + 2)


@leaf
def _find_midpoints(runs: Runs, users: Array, standing: Standing) -> None:
    for row, user in enumerate(users):
        fetch_ahead(runs, users, row)
        lowest, highest = _rating_range(runs, user)
        standing.midpoint[user] = (lowest + highest) / 2


@leaf
def _find_majorities(runs: Runs, items: Array, standing: Standing) -> None:
    for row, item in enumerate(items):
        fetch_ahead(runs, items, row)
        start, end = span(runs, item)
        balance, users = 0, runs.other[start:end]
        for index, rating in enumerate(runs.rating[start:end]):
            balance += _sign(rating - standing.midpoint[users[index]])
        standing.majority[item] = _sign(balance)


@leaf
def _weigh_items(runs: Runs, items: Array, standing: Standing) -> float:
    """Returns the largest change of quality."""
    largest_move = 0.0
    for item in items:
        start, end = span(runs, item)
        weighted, weights, users = 0.0, 0.0, runs.other[start:end]
        for index, rating in enumerate(runs.rating[start:end]):
            weight = standing.weight[users[index]] + _LEAST_WEIGHT
            weighted, weights = weighted + weight * rating, weights + weight
        move = abs(weighted / weights - standing.quality[item])
        largest_move = np.inf if np.isnan(move) else max(largest_move, move)
        standing.quality[item] = weighted / weights
    return largest_move


@leaf
def _weigh_users(runs: Runs, users: Array, standing: Standing) -> None:
    for user in users:
        reputation = correlation(runs, user, standing.quality)
        standing.weight[user] = 0.0 if np.isnan(reputation) else reputation
