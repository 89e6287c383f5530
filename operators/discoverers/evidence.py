"""Keyed by item: the discoveries and early links behind an alert, and who followed the user on them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.growth.scales import PLACES
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..links.shard import EarlyRecord, Find, ItemShard
from ..picking.early_links import early_links
from .category_rates import CategoryCounts, count_by_category
from .nominees import Inquiry

BEST_LINKS = 10
"""A user is vetted by this many links, those whose items grew most, and by as many followers on each."""


class Followed(NamedTuple):
    """Sorts best first."""

    loss: int
    """The item's growth, negated."""
    time_ns: int
    item: str
    followers: list[str]


class Following(NamedTuple):
    links: int
    best: list[Followed]


class ShardEvidence(NamedTuple):
    discoveries: list[Find]
    """If growth is graded, only those on items that were new, and had been released."""
    old_discoveries: list[str]
    """The user of each of the others."""
    early: dict[str, EarlyRecord]
    following: dict[str, Following]
    early_links: pl.DataFrame | None = None
    """Of the users to list, and with a catalogue of those to describe."""
    by_category: CategoryCounts | None = None


class EvidenceStep:
    def __init__(self, shard: ItemShard) -> None:
        self._shard = shard

    def __call__(self, header: TickHeader, inquiries: list[Inquiry]) -> ShardEvidence:
        shard, (to_vet, to_describe, to_list) = self._shard, inquiries[0]
        evidence = self._of_alerts(to_vet, to_describe, header.from_ns)
        if listed := {*to_list, *(to_describe if shard.facts else ())}:
            evidence = evidence._replace(early_links=early_links(shard, Texts.of(listed), header.from_ns))
        return evidence

    def _of_alerts(self, to_vet: list[str], to_describe: list[str], from_ns: int) -> ShardEvidence:
        shard, users = self._shard, sorted({*to_vet, *to_describe})
        seen, numbers = shard.known(Texts.of(users))
        links, places = shard.discoveries_of(numbers, from_ns)
        if not shard.early_links:
            return ShardEvidence(shard.finds(links, places), [], {}, {})
        is_new = shard.early_links.are_evidence(links.item, links.time_ns)
        old = shard.users.texts(links.user[~is_new]).to_list()
        evidence = ShardEvidence(shard.finds(links.take(is_new), places[is_new]), old, {}, {})
        vetted, described = set(to_vet), set(to_describe)
        for row, number in zip(np.flatnonzero(seen).tolist(), numbers, strict=True):
            entries = shard.store.links_of(np.array([number]))
            early = shard.early_links.among(entries, from_ns)
            if users[row] in described:
                evidence.early[users[row]] = shard.early_record(early)
            if users[row] in vetted:
                evidence.following[users[row]] = Following(len(entries), self._best(early))
        if shard.facts and to_vet:
            numbered = {users[row]: number for row, number in zip(np.flatnonzero(seen), numbers, strict=True)}
            return evidence._replace(by_category=count_by_category(shard, numbered))
        return evidence

    def _best(self, early: Array) -> list[Followed]:
        shard, lists = self._shard, self._shard.adopters.lists
        growth = lists.degree[shard.store.pairs.item[early]].astype(np.int64) - lists.place[early]
        early = early[growth >= max(np.sort(growth)[-BEST_LINKS:].min(initial=2**32), 1)]  # with all that tie
        record, firsts = shard.early_record(early), shard.adopters.first(shard.store.pairs.item[early], PLACES)
        columns = (-record.growth).tolist(), record.time_ns.tolist(), record.item.to_list(), range(len(early))
        best = []
        for loss, time_ns, item, row in sorted(zip(*columns, strict=True))[:BEST_LINKS]:
            later = firsts[row, record.place[row] :][:BEST_LINKS]
            followers = shard.users.texts(shard.store.pairs.user[later[later > 0]]).to_list()
            best.append(Followed(loss, time_ns, item, followers))
        return best
