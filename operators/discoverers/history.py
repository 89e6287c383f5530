"""Keyed by item: counts the candidates' links by era, for the adjusted surprisal."""

import numpy as np

from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..links.shard import ItemShard
from .rates import Rates
from .rule import Rule
from .scores import Scores


class HistoryStep:
    def __init__(self, shard: ItemShard, rule: Rule) -> None:
        self._shard, self._rule = shard, rule

    def __call__(self, header: TickHeader, users: list[Scores], rates: list[Rates]) -> Array | None:
        if not users:
            return None
        candidates, totals, eras = Scores.join(users), rates[0].totals, rates[0].eras
        wanted = np.ones(len(candidates), np.bool_) if header.last else self._rule.needs_adjusting(candidates, totals)
        return self._shard.links_by_era(candidates.user, wanted, eras, header.from_ns)
