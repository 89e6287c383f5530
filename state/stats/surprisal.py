"""How unlikely a user's discoveries are by chance."""

import math

import numpy as np

from ..native.arrays import Array, frozen
from ..native.kernel import leaf

_NEGLIGIBLE = 1e-17


@leaf
def log_binomial(trials: int, successes: int, p: float) -> float:
    """`ln P(Binomial(trials, p) = successes)`, for 0 < p < 1."""
    ways = math.lgamma(trials + 1.0) - math.lgamma(successes + 1.0) - math.lgamma(trials - successes + 1.0)
    return ways + successes * math.log(p) + (trials - successes) * math.log1p(-p)


@leaf
def surprisal(links: int, discoveries: int, p: float) -> float:
    """`-ln P(Binomial(links, p) >= discoveries)`. Callable from kernels.

    The terms are summed relative to the largest, so the result stays right where the tail itself underflows.
    """
    links, discoveries = np.int64(links), np.int64(discoveries)  # type: ignore[assignment]
    if discoveries <= 0 or not 0.0 < p < 1.0:
        return 0.0
    odds = p / (1.0 - p)
    total = term = 1.0
    if discoveries > links * p:
        for count in range(discoveries, links):
            term *= odds * (links - count) / (count + 1)
            total += term
            if term < _NEGLIGIBLE:
                break
        return max(0.0, -log_binomial(links, discoveries, p) - math.log(total))
    # At or below the mean the other tail is the short one.
    for count in range(discoveries - 1, 0, -1):
        term *= count / (odds * (links - count + 1))
        total += term
        if term < _NEGLIGIBLE:
            break
    return -math.log1p(-math.exp(log_binomial(links, discoveries - 1, p)) * total)


def surprisals(links: Array, discoveries: Array, p: Array | float) -> Array:
    """`surprisal` for each row."""
    values = np.empty(len(links))
    rates = np.full(len(links), p, np.float64)
    _surprisals(frozen(links, np.int64), frozen(discoveries, np.int64), rates, values)
    return values


@leaf
def _surprisals(links: Array, discoveries: Array, p: Array, values: Array) -> None:
    for row in range(len(values)):
        values[row] = surprisal(links[row], discoveries[row], p[row])
