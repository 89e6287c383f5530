"""Reads an engine's state, by asking its shards. Call it only between ticks.

The dataflow may be waiting meanwhile, so what can be done later, such as writing out times, is left to the caller.
"""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from math import exp
from typing import Any, NamedTuple

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.eras import Eras
from ...state.stats.surprisal import surprisal, surprisals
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


class Added(NamedTuple):
    """What events that the engine has yet to be given add to a user's counts."""

    times_ns: Sequence[int]
    """One for each link."""
    early_links: int


NOTHING_ADDED = Added((), 0)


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

    def row(self, user: str, p: float, added: Added = NOTHING_ADDED) -> tuple[dict[str, Any], int] | None:
        """As one of `rows`, in a tenth of the time, with their sittings. None for a user who has no links."""
        (found,) = self._questions.ask_owners([user], lambda _: partial(_row, user, p, added))
        if found:
            row, eras, adjusted = found[0], self._engine.rates.eras, None
            if row["surprisal"] > self._engine.totals.threshold:
                tally = self._tally(Texts.of([user]), np.ones(1, np.bool_))
                tally += np.bincount(eras.starts_ns.searchsorted(added.times_ns, "right"), minlength=len(eras.rates))
                adjusted = surprisal(row["links"], row["discoveries"], eras.mean_rates(tally).item())
            self._complete(row, adjusted)
        return found

    def rows(self, scores: Scores) -> list[dict[str, Any]]:
        """As in users.jsonl."""
        rows = scores.rows()
        for row, adjusted in zip(rows, self._adjusted(scores), strict=True):
            self._complete(row, adjusted)
        return rows

    def standings(self, scores: Scores) -> list[Standing]:
        sittings = scores.growth.sittings.tolist() if scores.growth else [0] * len(scores)
        return list(map(self.standing, scores.user.to_list(), sittings))

    def standing(self, user: str, sittings: int) -> Standing:
        alerting = self._engine.alerting
        return Standing(sittings, alerting.refusal_of(user), user in (alerting.rehearsed or ()))

    def latest_links(self, user: str, limit: int) -> list[UserLink]:
        """Of the `limit` links of this user that each shard got last, the `limit` newest, newest first."""
        parts = self._questions.ask(partial(_latest_links, user, limit))
        return sorted((link for part in parts for link in part), reverse=True)[:limit]

    def early_adopters(self, item: str) -> list[Find]:
        """First to last. Empty for an item that has no links."""
        return self._questions.ask_owners([item], lambda _: partial(_early_adopters, item))[0]

    def _adjusted(self, scores: Scores) -> list[float | None]:
        """The adjusted surprisal of those who are discoverers."""
        eras, is_discoverer = self._engine.rates.eras, scores.surprisal > self._engine.totals.threshold
        if not is_discoverer.any():
            return [None] * len(scores)
        adjusted = adjusted_surprisals(scores, self._tally(scores.user, is_discoverer), eras).tolist()
        return [own if has_one else None for own, has_one in zip(adjusted, is_discoverer.tolist(), strict=True)]

    def _tally(self, users: Texts, wanted: Array) -> Array:
        question = partial(_links_by_era, users, wanted, self._engine.rates.eras, self._engine.from_ns)
        tally: Array = np.sum(self._questions.ask(question), 0)
        return tally

    def _complete(self, row: dict[str, Any], adjusted: float | None) -> None:
        basis = self._engine.tracker.basis_of(row["user"])
        row["discoverer"] = row["surprisal"] > self._engine.totals.threshold
        row["alerting"], row["adjusted_surprisal"] = basis is not None, adjusted
        if "growth_evidence" in row:
            row["basis"] = basis


def _scores(users: list[str], p: float, shard: Shard) -> Scores:
    return shard.users.scores(shard.users.known(Texts.of(users)), p)


def _row(user: str, p: float, added: Added, shard: Shard) -> tuple[dict[str, Any], int] | None:
    counts, growth, number = shard.users.counts, shard.users.growth, shard.users.remapper.names.number(user)
    links, early_links, discoveries, graded = len(added.times_ns), added.early_links, 0, [0.0, 0, 0.0, 0]
    if number is not None and number < len(counts.links):
        links, early_links = links + counts.links.item(number), early_links + counts.early_links.item(number)
        discoveries = counts.discoveries.item(number)
        graded = [column.item(number) for column in growth.latest] if growth else graded
    if not links:
        return None
    row = {"user": user, "links": links, "early_links": early_links, "discoveries": discoveries}
    row["surprisal"] = surprisal(links, discoveries, p)
    evidence, graded_links, log_outgrowth, sittings = graded
    if growth:
        row |= {"growth_evidence": evidence, "graded_links": graded_links, "outgrowth": round(exp(log_outgrowth), 6)}
    return row, int(sittings)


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
