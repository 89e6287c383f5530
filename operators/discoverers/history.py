"""Keyed by item: counts some users' links by era, for the adjusted surprisal."""

from typing import NamedTuple

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..links.shard import ItemShard
from .rates import Rates


class Adjusting(NamedTuple):
    users: Texts
    wanted: Array


class HistoryStep:
    def __init__(self, shard: ItemShard) -> None:
        self._shard = shard

    def __call__(self, header: TickHeader, users: list[Adjusting], rates: list[Rates]) -> Array:
        return self._shard.links_by_era(*users[0], rates[0].eras, header.from_ns)
