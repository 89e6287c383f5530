"""One user's scores, read in microseconds. Arrays of one row, as the other questions use, cost ten times as much."""

import math
from functools import cached_property
from typing import NotRequired, TypedDict

from ..operators.engine.graph import Engine
from ..state.stats.surprisal import surprisal


class Peek(TypedDict):
    """As in users.jsonl. The last three come with the rule `combined`."""

    links: int
    early_links: int
    discoveries: int
    surprisal: float
    alerting: bool
    growth_evidence: NotRequired[float]
    graded_links: NotRequired[int]
    outgrowth: NotRequired[float]


class Peeker:
    """For an engine with one shard, until its next tick."""

    def __init__(self, engine: Engine) -> None:
        self._engine, (self._shard,) = engine, engine.user_shards

    def at(self, user: str) -> Peek | None:
        counts, number = self._shard.counts, self._shard.remapper.names.number(user)
        if number is None or number >= len(counts.links) or not (links := counts.links.item(number)):
            return None
        discoveries = counts.discoveries.item(number)
        row: Peek = {
            "links": links,
            "early_links": counts.early_links.item(number),
            "discoveries": discoveries,
            "surprisal": surprisal(links, discoveries, self._engine.totals.p),
            "alerting": user in self._alerting,
        }
        if growth := self._shard.growth:
            row["growth_evidence"] = growth.latest.evidence.item(number)
            row["graded_links"] = growth.latest.graded_links.item(number)
            row["outgrowth"] = round(math.exp(growth.latest.log_outgrowth.item(number)), 6)
        return row

    @cached_property
    def _alerting(self) -> set[str]:
        return self._engine.tracker.alerting_users()
