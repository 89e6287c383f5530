"""Runs a link index's links through fresh engines: in part, with other settings, or with the users shuffled."""

from contextlib import closing
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from ..operators.catalog.catalog import Catalog
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Mode, Outcome, Tick
from ..operators.settings import ScoringSettings
from ..state.ids.interner import MISSING
from ..state.ids.texts import Texts
from ..state.links.events import Events
from ..state.links.index import LinkIndex
from ..state.native.arrays import Array
from .held_log import coded

_OF_THE_REPLAY = ("events", "alerting", "growth_threshold")


class Reruns:
    """Holds what alerts depend on: the links, the settings, the catalogue, and which items are old."""

    def __init__(self, log: Events, index: LinkIndex, scoring: ScoringSettings, catalog: Catalog) -> None:
        self.index, self.scoring = index, scoring
        self.catalog = Catalog()
        """A copy, since the replay drops the categories of the items that expire."""
        if catalog:
            items = index.every_item()
            known = catalog.look_up(items, ["name", "category", "released_ns"])
            self.catalog.update(known.with_columns(item=items.to_series()))
        # The events that `since` leaves out make no links, but they show which items are old.
        self._earlier = [log.take(np.flatnonzero(log.time_ns < scoring.range_ns[0]))] if scoring.since else []

    def loaded(self, users: Array, **changes: Any) -> Engine:
        """With the first links, as many as there are `users` to have made them, and these changes of settings."""
        index, rows = self.index, slice(len(users))
        # A link index has been through the filters, and has no ratings to go through them again.
        scoring = replace(self.scoring, min_rating=None, picks_per_day=0, **changes)
        engine = Engine(scoring, catalog=self.catalog.copy())
        links = Events(coded(index.users, users), coded(index.items, index.item[rows]), index.time_ns[rows])
        for events in *self._earlier, links:
            engine.advance(Tick(events, mode=Mode.LOAD))
        return engine

    def whole_log_scores(self) -> tuple[dict[str, Any], pl.DataFrame]:
        """What summary.json and users.jsonl would say of discoveries if every link still counted at the end."""
        _, outcome = self._in_one_tick("paper", int(self.index.time_ns[-1]))
        assert outcome.tables is not None
        totals = {name: x for name, x in asdict(outcome.totals).items() if name not in _OF_THE_REPLAY}
        return totals | {"p": outcome.totals.p} | outcome.tables.summary, outcome.tables.users

    def by_growth_evidence(self, time_ns: int) -> Array:
        """The users who had any at this time, those with the most first."""
        _, outcome = self._in_one_tick("combined", time_ns)
        assert outcome.tables is not None
        users = outcome.tables.users.filter(pl.col("growth_evidence") > 0).sort(-pl.col("growth_evidence"), "user")
        return self.index.users.find(Texts.from_series(users["user"]))

    def new_items(self, graded: Engine | None) -> Array:
        """For each item, whether it looks new. An engine that has `graded` all the links already saves a rerun."""
        engine = graded or self._in_one_tick("combined", int(self.index.time_ns[-1]))[0]
        items, is_new = self.index.every_item(), np.zeros(len(self.index.items), np.bool_)
        for shard in engine.item_shards:
            assert shard.early_links is not None
            numbers = shard.items.find(items)
            own = np.flatnonzero(numbers != MISSING)
            own = own[shard.adopters.degree[numbers[own]] > 0]  # a shard numbers all the ids of a dictionary
            is_new[own] = shard.early_links.are_new(numbers[own])
        return is_new

    def _in_one_tick(self, rule: str, time_ns: int) -> tuple[Engine, Outcome]:
        """Scores every link up to this time, and lets none go."""
        users = self.index.user[: self.index.links_until(time_ns)]
        with closing(self.loaded(users, rule=rule, window=None, retain=None)) as engine:
            return engine, engine.advance(Tick(now_ns=time_ns, cuts_ns=np.array([time_ns]), last=True))
