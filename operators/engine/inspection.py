"""Reads an engine's state. Call it only between ticks, and with every shard in this process.

The dataflow may be waiting meanwhile, so what can be done later, such as writing out times, is left to the caller.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees
from ...state.stats.surprisal import surprisals
from ...state.stats.users import Sieve
from ..discoverers.alerting import Refusal
from ..discoverers.ranking import Order, ranked
from ..discoverers.rule import adjusted_surprisals
from ..discoverers.scores import Scores
from ..discoverers.users import UserShard
from ..links.shard import Find, ItemShard
from .graph import Engine

_GROWTH_BARS = (2.0, 0.0, -np.inf)  # few users pass the first, so most are seldom looked at


class Standing(NamedTuple):
    """What bears on a user's alert, beyond their row of users.jsonl."""

    sittings: int
    refusal: Refusal | None
    is_rehearsed: bool
    """They would be alerting if alerts were not held."""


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

    def top_users(self, limit: int, order: Order, among: Sequence[str] | None = None) -> list[str]:
        """Of everyone, it leaves out those who have none of the evidence that the order goes by."""
        engine, alerting = self._engine, self._engine.alerting.announced()
        parts = []
        for shard in engine.user_shards:
            users = self._contenders(shard, limit, order) if among is None else shard.known(Texts.of(among))
            parts.append(self._scores(shard, users))
        return [row["user"] for row in ranked(Scores.join(parts).rows(), order, limit, alerting, asdict(engine.totals))]

    def standings(self, users: Sequence[str]) -> dict[str, Standing]:
        alerting, wanted, sittings = self._engine.alerting, Texts.of(users), dict[str, int]()
        for shard in self._engine.user_shards:
            if shard.growth and len(numbers := shard.known(wanted)):
                names = shard.remapper.names.texts(numbers).to_list()
                sittings.update(zip(names, shard.growth.latest.sittings[numbers].tolist(), strict=True))
        rehearsed = alerting.rehearsed or ()
        return {user: Standing(sittings.get(user, 0), alerting.refused.get(user), user in rehearsed) for user in users}

    def discoveries(self, user: str) -> list[Find]:
        wanted, from_ns = Texts.of([user]), self._engine.from_ns
        shards = self._engine.item_shards
        return [find for each in shards for find in each.finds(*each.discoveries_of(each.known(wanted)[1], from_ns))]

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
        if order == "surprisal":
            return self._leaders(shard, limit)
        alerting = shard.known(Texts.of(self._engine.alerting.announced()))
        if len(alerting) >= limit:
            return alerting
        return np.unique(np.concatenate([self._leaders(shard, limit), _leaders_by_growth(shard, limit), alerting]))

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
    for bar in _GROWTH_BARS:
        graded = np.flatnonzero(growth.evidence[: len(links)] > bar)
        graded = graded[(growth.graded_links[graded] > 0) & (links[graded] > 0)]
        if len(graded) >= limit:
            break
    evidence = growth.evidence[graded]
    return graded[evidence >= np.partition(evidence, -limit)[-limit]] if len(graded) > limit else graded


def _latest_links(shard: ItemShard, user: str, limit: int) -> list[UserLink]:
    # Only the head of the chain is walked, as one user may hold millions of links.
    entries = shard.store.links_of(shard.known(Texts.of([user]))[1], most=limit)
    rows, places = shard.store.rows(entries), shard.adopters.early_places(entries).tolist()
    items, degrees = shard.items.texts(rows.item).to_list(), shard.adopters.degree[rows.item].tolist()
    return list(map(UserLink, rows.time_ns.tolist(), items, degrees, (place or None for place in places)))
