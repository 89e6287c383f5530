"""95% confidence intervals."""

import math
from typing import TypedDict

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from ..state.native.arrays import Array

GROUPS = 20
"""A jackknife leaves out each of this many groups in turn."""

SHARES = np.vstack([np.ones(GROUPS), 1 - np.eye(GROUPS)])
"""How much of each group counts: in row 0 all of them, and in each later row all but one."""

_PRIOR_VARIANCE = 2  # about that of so many hits
_LEAST_FREEDOM = 4


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def jackknife(values: Array, most: float = math.inf) -> Estimate | None:
    """From a positive statistic at each row of `SHARES`, on a log scale. None if it is not always positive."""
    if not (np.isfinite(values) & (values > 0)).all():
        return None
    spread = math.exp(stdtrit(GROUPS - 1, 0.975) * math.sqrt((GROUPS - 1) * np.log(values[1:]).var()))
    whole = float(values[0])
    return {"value": whole, "low": whole / spread, "high": min(whole * spread, most)}


def proportion(successes: float, trials: float) -> Estimate:
    """Clopper and Pearson's interval."""
    failures = trials - successes
    low = betaincinv(successes, failures + 1, 0.025) if successes else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if failures else 1.0
    return {"value": successes / trials, "low": float(low), "high": float(high)}


def lift(hit: Array, chance: Array, items: Array, sittings: Array, users: Array | None = None) -> Estimate:
    """Hits over those that chance gives, where rows of one item, one sitting or one user may share their luck.

    The interval is a proportion's, on as many independent rows as these are worth (Korn and Graubard's method).
    """
    rows, share = len(hit), float(hit.mean())
    residuals = hit - chance * hit.sum() / chance.sum()
    alone = float(residuals @ residuals)

    def clustered(by: Array) -> tuple[float, float]:
        """The variance of the hits, and the mean size of a row's cluster."""
        _, cluster, sizes = np.unique(by, return_inverse=True, return_counts=True)
        sums, size = np.bincount(cluster, residuals), float(sizes @ sizes) / rows
        return float(sums @ sums) / max(1 - size / rows, 0.5), size

    (by_item, item_size), (by_sitting, sitting_size) = clustered(items), clustered(sittings)
    # A few hits show little of how rows go together, so until there are more each cluster counts as one row.
    prior = _PRIOR_VARIANCE * max(item_size, sitting_size)
    worth = float(rows)
    for variance, size in [(by_sitting, sitting_size), *([] if users is None else [clustered(users)])]:
        inflation = (max(variance, alone) + max(by_item - alone, 0) + prior) / (alone + _PRIOR_VARIANCE)
        freedom = max(rows / max(size, item_size) - 1, _LEAST_FREEDOM)
        worth = min(worth, rows / inflation * float(ndtri(0.975) / stdtrit(freedom, 0.975)) ** 2)
    found, usual = proportion(share * worth, worth), float(chance.mean())
    return {"value": share / usual, "low": found["low"] / usual, "high": found["high"] / usual}


def mean(values: Array) -> Estimate:
    """Student's interval, for two values or more."""
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    return {"value": float(values.mean()), "low": float(values.mean() - margin), "high": float(values.mean() + margin)}
