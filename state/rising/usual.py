"""What is usual in the whole log, from sums that the shards make for short periods.

A period's figures come from earlier periods alone, so they hold no future and do not depend on where ticks end.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..links.events import EARLIEST_NS
from ..native.arrays import Array
from ..native.kernel import inline, leaf
from .layout import TASTES

EXAMPLES_PER_HORIZON = 8000
"""Where more items than this trigger within a horizon, the model learns from a sample of about this many."""

_PERIODS_PER_HORIZON = 2048  # short enough to follow the rush in which a fixed catalogue triggers
_TASTE_MEMORY, _GROWTH_MEMORY = 2000, 200  # the links and the outcomes over which "usual" is taken

_COUNTS = ("links", "follows", "triggers", "outcomes", "growth")
SUMS = np.dtype([("period", np.int64), *((name, np.int64) for name in _COUNTS), ("taste", np.int64, (TASTES,))])

USUAL = np.dtype(
    [
        ("from_ns", np.int64),
        ("links", np.int64),  # these three count all so far
        ("follows", np.int64),
        ("outcomes", np.int64),
        ("triggers", np.float64),  # fading over a horizon
        ("growth", np.float64),
        ("taste", np.float64, (TASTES,)),
    ]
)


def period_ns(horizon_ns: int) -> int:
    return max(horizon_ns // _PERIODS_PER_HORIZON, 2)


def example_shares(usual: Array, times_ns: Array) -> Array:
    """The share of the forecasts made at these times that the model learns from."""
    triggers = usual["triggers"][np.searchsorted(usual["from_ns"], times_ns, "right") - 1]
    shares: Array = EXAMPLES_PER_HORIZON / np.maximum(triggers, EXAMPLES_PER_HORIZON)
    return shares


class Usual:
    """Every shard keeps one, and gives it the sums of all."""

    def __init__(self, horizon_ns: int) -> None:
        self._period_ns = period_ns(horizon_ns)
        self._now, self._open = np.zeros(1, USUAL), np.zeros(1, SUMS)
        self._open["period"] = EARLIEST_NS // self._period_ns

    def advance(self, sums: Sequence[Array]) -> Array:
        """Rows of `USUAL` for the times that these sums cover. Sums that are late count in the latest period."""
        every = np.concatenate([each.view(np.int64) for each in sums]).view(SUMS)
        table = np.empty(len(every) + 1, USUAL)
        table[0], table[0]["from_ns"] = self._now[0], EARLIEST_NS
        table = table[: _advance(every, np.argsort(every["period"]), self._period_ns, self._open, table)]
        self._now = table[-1:].copy()
        return table


@inline
def row_at(usual: Array, row: int, time_ns: int) -> int:
    """Moves on from `row`, for times that do not fall."""
    while row + 1 < len(usual) and usual[row + 1].from_ns <= time_ns:
        row += 1
    return row


@leaf
def _advance(sums: Array, order: Array, period_ns: int, open_period: Array, table: Array) -> int:
    count, total = 1, open_period[0]
    for row in order:
        part = sums[row]
        if part.period > total.period:
            table[count] = table[count - 1]
            _take_in(table[count], total, part.period - total.period)
            table[count].from_ns = part.period * period_ns
            open_period[0] = part
            count += 1
            continue
        total.links += part.links
        total.follows += part.follows
        total.triggers += part.triggers
        total.outcomes += part.outcomes
        total.growth += part.growth
        for kind in range(TASTES):
            total.taste[kind] += part.taste[kind]
    return count


@inline
def _take_in(usual: Any, period: Any, periods_passed: int) -> None:
    usual.links += period.links
    usual.follows += period.follows
    usual.outcomes += period.outcomes
    usual.triggers = (usual.triggers + period.triggers) * math.exp(-periods_passed / _PERIODS_PER_HORIZON)
    usual.growth = _mean(usual.growth, period.growth, period.outcomes, min(usual.outcomes, _GROWTH_MEMORY))
    for kind in range(TASTES):
        usual.taste[kind] = _mean(usual.taste[kind], period.taste[kind], period.links, min(usual.links, _TASTE_MEMORY))


@inline
def _mean(mean: float, total: int, count: int, memory: int) -> float:
    return mean + (total - count * mean) / max(count, memory, 1)
