"""Reads an engine's state, by asking its shards. Call it only between ticks.

The dataflow may be waiting meanwhile, so what can be done later, such as writing out times, is left to the caller.
"""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.eras import Eras
from ...state.stats.surprisal import surprisals
from ...state.stats.users import Sieve
from ..discoverers.alerting import Refusal
from ..discoverers.ranking import Order, ranked
from ..discoverers.rule import adjusted_surprisals
from ..discoverers.scores import Scores
from ..discoverers.users import UserShard
from ..links.shard import Find
from .graph import Engine
from .questions import Shard
from .ticks import Totals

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
        self._engine, self._questions = engine, engine.questions

    def scores(self, users: Sequence[str]) -> Scores:
        """Of those of these distinct users who have links, in any order."""
        p = self._engine.totals.p
        parts = self._questions.ask_owners(users, lambda own: partial(_scores, own, p))
        return Scores.join(parts or [_scores([], p, self._questions.shards[0])])

    def top_users(self, limit: int, order: Order, among: Sequence[str] | None = None) -> Scores:
        """Best first. Of everyone, it leaves out those who have none of the evidence that the order goes by."""
        totals, alerting = self._engine.totals, self._engine.alerting.announced()
        if among is None:
            scores = Scores.join(self._questions.ask(partial(_contenders, limit, order, totals, list(alerting))))
        else:
            scores = self.scores(among)
        rows = [row | {"number": number} for number, row in enumerate(scores.rows())]
        best = ranked(rows, order, limit, alerting, asdict(totals))
        return scores.take(np.array([row["number"] for row in best], np.int64))

    def rows(self, scores: Scores) -> list[dict[str, Any]]:
        """As in users.jsonl."""
        engine, eras, alerting = self._engine, self._engine.rates.eras, self._engine.alerting.announced()
        is_discoverer = scores.surprisal > engine.totals.threshold
        adjusted = scores.surprisal
        if is_discoverer.any():
            tallies = self._questions.ask(partial(_links_by_era, scores.user, is_discoverer, eras, engine.from_ns))
            adjusted = adjusted_surprisals(scores, np.sum(tallies, 0), eras)
        rows = scores.rows()
        for row, discoverer, own in zip(rows, is_discoverer.tolist(), adjusted.tolist(), strict=True):
            row |= {"discoverer": discoverer, "alerting": row["user"] in alerting}
            row["adjusted_surprisal"] = own if discoverer else None
            if scores.growth:
                row["basis"] = alerting.get(row["user"])
        return rows

    def standings(self, scores: Scores) -> list[Standing]:
        refused, rehearsed = self._engine.alerting.refused, self._engine.alerting.rehearsed or ()
        sittings = scores.growth.sittings.tolist() if scores.growth else [0] * len(scores)
        users = zip(scores.user.to_list(), sittings, strict=True)
        return [Standing(count, refused.get(user), user in rehearsed) for user, count in users]

    def latest_links(self, user: str, limit: int) -> list[UserLink]:
        """Of the `limit` links of this user that each shard got last, the `limit` newest, newest first."""
        parts = self._questions.ask(partial(_latest_links, user, limit))
        return sorted((link for part in parts for link in part), reverse=True)[:limit]

    def early_adopters(self, item: str) -> list[Find]:
        """First to last. Empty for an item that has no links."""
        return self._questions.ask_owners([item], lambda _: partial(_early_adopters, item))[0]


def _scores(users: list[str], p: float, shard: Shard) -> Scores:
    return shard.users.scores(shard.users.known(Texts.of(users)), p)


def _links_by_era(users: Texts, wanted: Array, eras: Eras, from_ns: int, shard: Shard) -> Array:
    return shard.items.links_by_era(users, wanted, eras, from_ns)


def _latest_links(user: str, limit: int, shard: Shard) -> list[UserLink]:
    # Only the head of the chain is walked, as one user may hold millions of links.
    own = shard.items
    entries = own.store.links_of(own.known(Texts.of([user]))[1], most=limit)
    rows, places = own.store.rows(entries), own.adopters.early_places(entries).tolist()
    items, degrees = own.items.texts(rows.item).to_list(), own.adopters.degree[rows.item].tolist()
    return list(map(UserLink, rows.time_ns.tolist(), items, degrees, (place or None for place in places)))


def _early_adopters(item: str, shard: Shard) -> list[Find]:
    number, adopters = shard.items.items.number(item), shard.items.adopters
    if number is None or number >= len(adopters.degree):
        return []
    early = adopters.first(np.array([number]), adopters.lists.early_count)
    return shard.items.early_among(early[early > 0])


def _contenders(limit: int, order: Order, totals: Totals, alerting: list[str], shard: Shard) -> Scores:
    """The shard's best `limit` are among these."""
    users = shard.users
    if order == "growth":
        numbers = _leaders_by_growth(users, limit)
    elif order == "surprisal":
        numbers = _leaders(users, limit, totals)
    elif len(numbers := users.known(Texts.of(alerting))) < limit:
        numbers = np.unique(np.concatenate([_leaders(users, limit, totals), _leaders_by_growth(users, limit), numbers]))
    return users.scores(numbers, totals.p)


def _leaders(shard: UserShard, limit: int, totals: Totals) -> Array:
    """The best `limit` and those who tie with them. Lowers a bar, so that few surprisals are ever computed."""
    counts = shard.counts
    everyone = np.flatnonzero(counts.discoveries != 0)
    for bar in [*np.arange(totals.threshold, 0, -2.0).tolist(), None]:
        users = everyone if bar is None else Sieve(bar, totals.p).sift(counts, everyone)
        values = surprisals(counts.links[users], counts.discoveries[users], totals.p)
        if np.count_nonzero(values > (bar or 0)) >= limit:
            leaders: Array = users[values >= np.partition(values, -limit)[-limit]]
            return leaders
    return everyone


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
