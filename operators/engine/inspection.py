"""Reads an engine's state. Call it only between ticks, and with every shard in this process.

The dataflow may be waiting meanwhile, so what can be done later, such as writing out times, is left to the caller.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ...state.growth.threshold import LEAST_SITTINGS
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees
from ...state.stats.surprisal import surprisals
from ...state.stats.users import Sieve
from ..discoverers.cases import growth_case
from ..discoverers.ranking import Order, ranked
from ..discoverers.rule import adjusted_surprisals
from ..discoverers.scores import Scores
from ..discoverers.users import UserShard
from ..links.shard import Find, ItemShard
from .graph import Engine

Obstacle: TypeAlias = Literal["puppets", "old_items", "held", "few_sittings"]
"""What keeps a user from alerting, though their scores may pass."""


class UserLink(NamedTuple):
    time_ns: int
    item: str
    degree: int
    place: int | None
    """Among the item's early adopters, from 1."""


class Inspector:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def scores(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The rows of users.jsonl for those of these users who have links."""
        wanted = Texts.of(users)
        parts = [self._scores(shard, shard.known(wanted)) for shard in self._engine.user_shards]
        return {row["user"]: row for row in self._rows(Scores.join(parts))}

    def top_users(self, limit: int, order: Order) -> list[dict[str, Any]]:
        """Rows of users.jsonl, leaving out users who have none of the evidence that the order goes by."""
        engine = self._engine
        parts = [self._scores(shard, self._contenders(shard, limit, order)) for shard in engine.user_shards]
        best = ranked(Scores.join(parts).rows(), order, limit, engine.alerting.announced(), asdict(engine.totals))
        rows = self.scores([row["user"] for row in best])
        return [rows[row["user"]] for row in best]

    def obstacle(self, user: str) -> Obstacle | None:
        alerting, wanted = self._engine.alerting, Texts.of([user])
        if user in (alerting.rehearsed or ()):
            return "held"
        if refusal := alerting.refused.get(user):
            return refusal.reason
        sittings = [x.growth.latest.sittings[x.known(wanted)].sum() for x in self._engine.user_shards if x.growth]
        return "few_sittings" if sittings and sum(sittings) < LEAST_SITTINGS else None

    def discoveries(self, user: str) -> list[Find]:
        wanted, from_ns = Texts.of([user]), self._engine.from_ns
        shards = self._engine.item_shards
        return [find for each in shards for find in each.finds(*each.discoveries_of(each.known(wanted)[1], from_ns))]

    def growth_case(self, user: str) -> dict[str, Any] | None:
        """None if the rule does not use growth evidence."""
        wanted, engine = Texts.of([user]), self._engine
        parts = [
            shard.early_record(shard.early_links.among(shard.store.links_of(shard.known(wanted)[1]), engine.from_ns))
            for shard in engine.item_shards
            if shard.early_links
        ]
        return growth_case(parts, engine.payoffs.grades) if parts else None

    def latest_links(self, user: str, limit: int) -> list[UserLink]:
        """Of the `limit` links of this user that each shard got last, the `limit` newest, newest first."""
        links = [link for shard in self._engine.item_shards for link in _latest_links(shard, user, limit)]
        return sorted(links, reverse=True)[:limit]

    def early_adopters(self, item: str) -> list[Find]:
        """First to last. Empty for an item that has no links."""
        for shard in self._engine.item_shards:
            number = shard.items.number(item)
            if number is not None and number < len(shard.adopters.degree):
                early = shard.adopters.first(np.array([number]), self._engine.scoring.early_count)
                return shard.early_among(early[early > 0])
        return []

    def degrees(self) -> Degrees:
        """The histogram of user degrees, which is all that a bootstrap needs."""
        return Degrees.join([Degrees.of(shard.counts.links) for shard in self._engine.user_shards])

    def _scores(self, shard: UserShard, numbers: Array) -> Scores:
        return shard.scores(numbers, self._engine.totals.p)

    def _contenders(self, shard: UserShard, limit: int, order: Order) -> Array:
        if order == "growth":
            return _leaders_by_growth(shard, limit)
        leaders = self._leaders(shard, limit)
        if order == "alerting":
            alerting = shard.known(Texts.of(self._engine.alerting.announced()))
            leaders = np.unique(np.concatenate([leaders, _leaders_by_growth(shard, limit), alerting]))
        return leaders

    def _leaders(self, shard: UserShard, limit: int) -> Array:
        """The best `limit` and those who tie with them. Lowers a bar, so that few surprisals are ever computed."""
        totals, counts = self._engine.totals, shard.counts
        everyone = np.flatnonzero(counts.discoveries != 0)
        for bar in [*np.arange(totals.threshold, 0, -2.0).tolist(), None]:
            users = everyone if bar is None else Sieve(bar, totals.p).sift(counts, everyone)
            values = surprisals(counts.links[users], counts.discoveries[users], totals.p)
            if np.count_nonzero(values > (bar or 0)) >= limit:
                leaders: Array = users[values >= np.partition(values, -limit)[-limit]]
                return leaders
        return everyone

    def _rows(self, scores: Scores) -> list[dict[str, Any]]:
        engine, eras, alerting = self._engine, self._engine.rates.eras, self._engine.alerting.announced()
        is_discoverer = scores.surprisal > engine.totals.threshold
        adjusted = scores.surprisal
        if is_discoverer.any():
            asked = scores.user, is_discoverer, eras, engine.from_ns
            tally = np.sum([shard.links_by_era(*asked) for shard in engine.item_shards], 0)
            adjusted = adjusted_surprisals(scores, tally, eras)
        rows = scores.rows()
        for row, discoverer, own in zip(rows, is_discoverer.tolist(), adjusted.tolist(), strict=True):
            row |= {"discoverer": discoverer, "alerting": row["user"] in alerting}
            row["adjusted_surprisal"] = own if discoverer else None
            if scores.growth:
                row["basis"] = alerting.get(row["user"])
        return rows


def _leaders_by_growth(shard: UserShard, limit: int) -> Array:
    """The best `limit` of those with a graded link, and those who tie with them."""
    if not shard.growth:
        return np.empty(0, np.int64)
    links, growth = shard.counts.links, shard.growth.latest
    graded = np.flatnonzero(growth.graded_links[: len(links)])
    graded = graded[links[graded] > 0]
    evidence = growth.evidence[graded]
    return graded[evidence >= np.partition(evidence, -limit)[-limit]] if len(graded) > limit else graded


def _latest_links(shard: ItemShard, user: str, limit: int) -> list[UserLink]:
    # Only the head of the chain is walked, as one user may hold millions of links.
    entries = shard.store.links_of(shard.known(Texts.of([user]))[1], most=limit)
    rows, places = shard.store.rows(entries), shard.adopters.early_places(entries).tolist()
    items, degrees = shard.items.texts(rows.item).to_list(), shard.adopters.degree[rows.item].tolist()
    return list(map(UserLink, rows.time_ns.tolist(), items, degrees, (place or None for place in places)))
