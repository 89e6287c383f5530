"""Keyed by item: lists what became of the early links that are to be graded, for their users' shards."""

from collections.abc import Sequence
from typing import NamedTuple

from ...state.growth.exchange import divided
from ...state.growth.grid import Portion
from ...state.growth.outcomes import Outcomes
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..links.shard import ItemShard


class Listed(NamedTuple):
    by_user: Sequence[Outcomes]
    links_by_cell: Array


class OutcomesStep:
    def __init__(self, shard: ItemShard, shards: int) -> None:
        self._shard, self._shards = shard, shards

    def __call__(self, header: TickHeader, portions: list[Portion], owners: list[Array]) -> Listed:
        """`owners` has, by user, the shard that keeps their counts."""
        assert self._shard.early_links
        links, links_by_cell = self._shard.early_links.outcomes(portions[0])
        return Listed([links] if self._shards == 1 else divided(links, owners[0], self._shards), links_by_cell)
