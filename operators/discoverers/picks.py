"""Keyed by item: what alerting users have just been early on."""

from typing import NamedTuple

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array, grown
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from ..links.shard import Find, ItemShard


class Picks(NamedTuple):
    links: list[Find]
    cutoff: int
    """As it stood before the tick."""


class PicksStep:
    """A link is judged as of its own time, when its item's degree was its place, however the item has grown since."""

    def __init__(self, shard: ItemShard) -> None:
        self._shard, self._cutoff = shard, 0
        self._has_missed_links = False  # those made while alerts were held, or before a restart
        self._is_chosen = np.zeros(0, np.bool_)  # by user; false between calls

    def __call__(
        self, header: TickHeader, alerting: list[Texts], made_early: list[Array], cutoffs: list[int]
    ) -> Picks | None:
        shard, missed, entries = self._shard, self._has_missed_links, made_early[0]
        cutoff, self._cutoff = self._cutoff or cutoffs[0], cutoffs[0]
        self._has_missed_links = header.mode is not Mode.SCORE
        if self._has_missed_links or not (alerting[0] and (missed or len(entries))):
            return None
        users = shard.known(alerting[0])[1]
        entries = shard.store.links_of(users) if missed else self._made_by(users, entries)
        if not len(entries):
            return None
        entries = entries[shard.facts.are_released(shard.store.pairs.item[entries], shard.store.pairs.time_ns[entries])]
        if not len(entries):
            return None
        return Picks([find for find in shard.early_among(entries) if find.place <= cutoff], cutoff)

    def _made_by(self, users: Array, entries: Array) -> Array:
        is_chosen = self._is_chosen = grown(self._is_chosen, len(self._shard.users))
        is_chosen[users] = True
        own: Array = entries[is_chosen.take(self._shard.store.pairs.user.take(entries))]
        is_chosen[users] = False
        return own
