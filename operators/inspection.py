"""Reads an engine's state as plain JSON values. Call it only between ticks, and with every shard in this process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..state.arrays import Array
from ..state.bootstrap import Degrees
from ..state.texts import Texts
from ..state.users import Sieve
from .engine import Engine
from .rule import adjusted_surprisals
from .scores import Scores
from .steps.alerts import evidence_of
from .steps.users import UsersStep
from .units import rfc3339


class Inspector:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def scores(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The rows of users.jsonl for those of these users who have links."""
        wanted, parts = Texts.of(users), []
        for shard in self._engine.user_shards:
            numbers = shard.directory.names.find(wanted)
            numbers = numbers[numbers < len(shard.counts.links)]  # which leaves out MISSING too
            parts.append(self._scores(shard, numbers[shard.counts.links[numbers] > 0]))
        return {row["user"]: row for row in self._rows(Scores.join(parts))}

    def top_users(self, limit: int) -> list[dict[str, Any]]:
        """The rows of users.jsonl for the users of highest surprisal, among those who have a discovery."""
        parts = [self._scores(shard, self._leaders(shard, limit)) for shard in self._engine.user_shards]
        scores = Scores.join(parts)
        ranked = sorted(zip(-scores.surprisal, scores.user.to_list(), strict=True))[:limit]
        rows = self.scores([user for _, user in ranked])
        return [rows[user] for _, user in ranked]

    def user(self, user: str) -> dict[str, Any] | None:
        """A user's row, with an alert's `evidence` naming every discovery."""
        row = self.scores([user]).get(user)
        if row is None:
            return None
        wanted = Texts.of([user])
        finds = [find for shard in self._engine.item_shards for find in shard.discoveries_of(shard.known(wanted)[1])]
        return row | {"evidence": evidence_of(row["links"], row["early_links"], finds, self._engine.totals, None)}

    def link_times_ns(self, user: str) -> Array:
        """When each of a user's links was made, in order."""
        wanted, shards = Texts.of([user]), self._engine.item_shards
        times = [shard.log.links.time_ns[shard.log.of_users(shard.known(wanted)[1])] for shard in shards]
        return np.sort(np.concatenate(times))

    def item(self, item: str) -> dict[str, Any] | None:
        for shard in self._engine.item_shards:
            number, adopters = shard.items.number(item), shard.adopters
            if number is not None and number < len(adopters.degree) and adopters.degree[number]:
                early = adopters.early[number]
                finds = sorted(shard.describe_early(early[early > 0]), key=lambda find: find.place)
                return {
                    "item": item,
                    "degree": finds[0].degree,
                    "popular": finds[0].degree > shard.cutoff,
                    "cutoff": shard.cutoff,
                    "early_adopters": [
                        {"user": find.user, "place": find.place, "timestamp": rfc3339(find.time_ns)} for find in finds
                    ],
                }
        return None

    def degrees(self) -> Degrees:
        """The histogram of user degrees, which is all that a bootstrap needs."""
        return Degrees.join([Degrees.of(shard.counts.links) for shard in self._engine.user_shards])

    def _scores(self, shard: UsersStep, numbers: Array) -> Scores:
        return Scores.of(numbers, shard.directory.names, shard.counts, self._engine.totals.p)

    def _leaders(self, shard: UsersStep, limit: int) -> Array:
        """Lowers a bar until enough users pass it, so that few surprisals are ever computed."""
        totals = self._engine.totals
        for bar in np.arange(totals.threshold, 0, -2.0):
            users = Sieve(float(bar), totals.p).sift(shard.counts)
            if np.count_nonzero(self._scores(shard, users).surprisal > bar) >= limit:
                return users
        return np.flatnonzero(shard.counts.discoveries)

    def _rows(self, scores: Scores) -> list[dict[str, Any]]:
        engine, eras = self._engine, self._engine.rates.eras
        is_discoverer = scores.surprisal > engine.totals.threshold
        tally = np.zeros((len(scores), len(eras.rates)), np.int64)
        for shard in engine.item_shards if is_discoverer.any() else ():
            tally += shard.links_by_era(scores.user, is_discoverer, eras)
        adjusted = adjusted_surprisals(scores, tally, eras)
        return [
            {
                "user": user,
                "links": int(scores.links[row]),
                "early_links": int(scores.early_links[row]),
                "discoveries": int(scores.discoveries[row]),
                "surprisal": float(scores.surprisal[row]),
                "discoverer": bool(is_discoverer[row]),
                "alerting": user in engine.verdicts.alerting,
                "adjusted_surprisal": float(adjusted[row]) if is_discoverer[row] else None,
            }
            for row, user in enumerate(scores.user.to_list())
        ]
