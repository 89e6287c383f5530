"""The paper's bootstrap: each user's hits drawn from Binomial(their ratings, all hits / all ratings)."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array
from ..native.kernel import leaf

_NEGLIGIBLE_LOG = -60.0


class Thresholds(NamedTuple):
    """Of the largest count of hits that chance gives any user."""

    mean: float
    """A user above this is perceptive, by the paper's verdict."""
    quantile: int


def thresholds(degrees: Array, hits: int, level: float) -> Thresholds:
    """Exact, as if from endless draws: P(largest <= c) is the product of every user's P(hits <= c)."""
    ratings = int(degrees.sum())
    if hits in (0, ratings):
        certain = int(degrees.max()) if hits else 0
        return Thresholds(float(certain), certain)
    log_none_above = np.zeros(degrees.max() + 1)
    _add_log_cdfs(np.bincount(degrees), hits / ratings, log_none_above)
    return Thresholds(float(-np.expm1(log_none_above).sum()), int(np.argmax(log_none_above >= np.log(level))))


def ranked_draws(degrees: Array, hits: int, ranks: Array, draws: int, seed: int) -> Array:
    """For each draw, a row of the counts at these ranks, where rank 1 is the largest."""
    generator, degrees = np.random.default_rng(seed), np.sort(degrees)
    rate = hits / degrees.sum()
    return np.array([np.sort(generator.binomial(degrees, rate))[-ranks] for _ in range(draws)])


@leaf
def _add_log_cdfs(users_by_degree: Array, rate: float, log_none_above: Array) -> None:
    log_odds = np.log(rate) - np.log1p(-rate)
    for degree, users in enumerate(users_by_degree):
        if users == 0:
            continue
        log_mass, cdf = degree * np.log1p(-rate), 0.0
        for count in range(degree):
            cdf += np.exp(log_mass)
            if count > degree * rate and (log_mass < _NEGLIGIBLE_LOG or cdf >= 1):
                break
            log_none_above[count] += users * np.log(cdf)
            log_mass += log_odds + np.log((degree - count) / (count + 1))
