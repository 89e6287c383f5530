"""What kind of item each one is, judged from its ratings alone."""

import numpy as np

from ..native.arrays import Array, grown
from ..native.kernel import leaf
from .histories import Runs, in_shares, span
from .ratings import Ratings
from .reputation import Standing

_KINDS = ("popular", "divisive", "reputable_crowd", "active_crowd")
APPEALS = (
    "early_tops",
    "early_acclaimed",
    *(f"early_{kind}" for kind in _KINDS),
    *(f"early_acclaimed_{kind}" for kind in _KINDS),
)
"""The features that sum a user's early top ratings, each with its own weight for an item."""

_TRAITS = 1 + len(_KINDS)  # quality comes first
_PRIOR_RATINGS = 5  # an item's quality starts from this many average ratings


class Traits:
    def __init__(self, ratings: Ratings) -> None:
        self._ratings = ratings
        self._activity = np.zeros(0)  # by user, log degree
        self._mean, self._deviation = np.zeros(_TRAITS), np.ones(_TRAITS)
        self.appeals = np.zeros((0, len(APPEALS)))
        """By item, its weight from 0 to 1 in each of `APPEALS`."""

    def refresh(self, users: Array, items: Array, standing: Standing, everything: bool) -> None:
        """Items are compared with all items as they were when `everything` was last refreshed."""
        ratings = self._ratings
        self._activity = grown(self._activity, len(ratings.by_user.length))
        self.appeals = grown(self.appeals, len(ratings.by_item.length))
        self._activity[users] = np.log(ratings.by_user.length[users])
        traits, degrees = np.empty((len(items), _TRAITS)), ratings.by_item.length[items]
        runs = ratings.by_item
        in_shares(runs, items, lambda share: _measure(runs, items[share], standing, self._activity, traits[share]))
        if everything:
            self._mean = _mean_over_ratings(traits, degrees)
            deviation = np.sqrt(_mean_over_ratings((traits - self._mean) ** 2, degrees))
            self._deviation = np.where(deviation > 1e-9, deviation, 1)
        _weigh(items, degrees, (traits - self._mean) / self._deviation, self.appeals)


def _mean_over_ratings(values: Array, degrees: Array) -> Array:
    # Sorted, so that rounding does not depend on the items' numbers.
    means: Array = np.sort(values.T * degrees).sum(axis=1) / degrees.sum()
    return means


@leaf
def _measure(runs: Runs, items: Array, standing: Standing, activity: Array, traits: Array) -> None:
    for index, item in enumerate(items):
        start, end = span(runs, item)
        degree, quality, users = end - start, standing.quality[item], runs.other[start:end]
        squares = reputations = activities = 0.0
        for position, rating in enumerate(runs.rating[start:end]):
            squares += (rating - quality) ** 2
            reputations += standing.weight[users[position]]
            activities += activity[users[position]]
        row = traits[index]
        row[0], row[1] = quality, np.log(degree)
        row[2], row[3], row[4] = squares / degree, reputations / degree, activities / degree


@leaf
def _weigh(items: Array, degrees: Array, standard: Array, appeals: Array) -> None:
    """Soft steps, so that an item near a boundary does not flip a user's count."""
    for index, item in enumerate(items):
        traits, weights = standard[index], appeals[item]
        quality = traits[0] * degrees[index] / (degrees[index] + _PRIOR_RATINGS)
        acclaim = 1 / (1 + np.exp(-3 * (quality - 1)))  # a half at one standard deviation above the mean
        weights[0], weights[1] = 1, acclaim
        for trait in range(1, _TRAITS):
            weights[1 + trait] = 1 / (1 + np.exp(-2 * traits[trait]))
            weights[_TRAITS + trait] = acclaim * weights[1 + trait]
