"""95% confidence intervals."""

import math
from typing import TypedDict

import numpy as np
from scipy.special import betaincinv, stdtrit

from ..state.native.arrays import Array

GROUPS = 20
"""A jackknife leaves out each of this many groups in turn."""

SHARES = np.vstack([np.ones(GROUPS), 1 - np.eye(GROUPS)])
"""How much of each group counts: in row 0 all of them, and in each later row all but one."""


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


def proportion(successes: int, trials: int) -> Estimate:
    """Clopper and Pearson's interval."""
    failures = trials - successes
    low = betaincinv(successes, failures + 1, 0.025) if successes else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if failures else 1.0
    return {"value": successes / trials, "low": float(low), "high": float(high)}


def mean(values: Array) -> Estimate:
    """Student's interval, for two values or more."""
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    return {"value": float(values.mean()), "low": float(values.mean() - margin), "high": float(values.mean() + margin)}
