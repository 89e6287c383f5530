"""Keyed by item: the discoveries behind an alert, and what alerting users have just been early on."""

from typing import NamedTuple

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from ..links.shard import Find, ItemShard


class ShardEvidence(NamedTuple):
    discoveries: list[Find]
    picks: list[Find]


class EvidenceStep:
    def __init__(self, shard: ItemShard, wants_picks: bool) -> None:
        self._shard, self._wants_picks = shard, wants_picks
        self._has_missed_links = False  # those made while alerts were held, or before a restart

    def __call__(
        self, header: TickHeader, alerting: list[Texts], made_early: list[Array], changed: list[list[str]]
    ) -> ShardEvidence | None:
        if header.mode is not Mode.SCORE:
            self._has_missed_links = True
            return None
        shard = self._shard
        picks = self._picks(alerting[0], made_early[0]) if self._wants_picks and alerting[0] else []
        self._has_missed_links = False
        return ShardEvidence(shard.discoveries_of(shard.known(Texts.of(changed[0]))[1]) if changed[0] else [], picks)

    def _picks(self, alerting: Texts, made_early: Array) -> list[Find]:
        shard, pairs = self._shard, self._shard.store.pairs
        if not (len(made_early) or self._has_missed_links):
            return []
        users = shard.known(alerting)[1]
        if self._has_missed_links:
            entries = shard.store.links_of(users)
        else:
            entries = made_early[np.isin(pairs.user[made_early], users)]
        entries = entries[shard.adopters.degree[pairs.item[entries]] <= shard.cutoff]
        return shard.early_among(entries) if len(entries) else []
