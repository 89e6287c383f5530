"""Keyed by item: the discoveries behind an alert, and what alerting users have just been early on."""

from typing import NamedTuple

from ...state.ids.texts import Texts
from ..engine.messages import StepOutputs, TickHeader
from ..engine.ticks import Mode
from ..links.shard import Find, ItemShard
from .verdicts import Inquiry


class ShardEvidence(NamedTuple):
    discoveries: list[Find]
    picks: list[Find]


class EvidenceStep:
    def __init__(self, shard: ItemShard, wants_picks: bool) -> None:
        self._shard, self._wants_picks = shard, wants_picks
        self._follow(frozenset())
        # Links made while alerts were held, or before a restart, are still to be looked at.
        self._first_unseen_link = 1

    def __call__(self, header: TickHeader, verdicts: list[Inquiry]) -> StepOutputs:
        if header.alerting_at_start:
            self._follow(header.alerting_at_start)
        if header.mode is not Mode.SCORE:
            return {}
        shard, (fired, resolved) = self._shard, verdicts[0]
        picks = self._picks() if self._wants_picks and self._alerting else []
        self._first_unseen_link = shard.chains.end
        discoveries = []
        if fired or resolved:
            discoveries = shard.discoveries_of(shard.known(Texts.of(fired + resolved))[1])
            self._follow(self._alerting.union(fired).difference(resolved))
        return {"alerts": ShardEvidence(discoveries, picks)}

    def _follow(self, alerting: frozenset[str]) -> None:
        self._alerting, self._followed = alerting, Texts.of(alerting)

    def _picks(self) -> list[Find]:
        shard = self._shard
        links = shard.chains.of_users(shard.known(self._followed)[1], self._first_unseen_link)
        if not len(links):
            return []
        unpopular = shard.adopters.degree[shard.log.links.item[links]] <= shard.cutoff
        return shard.describe_early(shard.early_among(links[unpopular]))
