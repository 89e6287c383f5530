"""The columns of features, for training and for serving alike."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl

from ..operators.engine.graph import Engine
from ..state.ids.interner import MISSING
from ..state.ids.texts import Texts
from ..state.links.events import DAY_NS, LATEST_NS, SECOND_NS
from ..state.native.arrays import Array
from ..state.point_in_time.layout import Counts
from ..state.stats.surprisal import surprisals
from ..stream.formats.batch import Role
from .frames import Frame

FORECAST, AS_OF = "item_forecast", "evidence_as_of"


class Columns:
    """Reads an engine that has one shard, between its ticks. Users and items are its numbers, or `MISSING`."""

    def __init__(self, engine: Engine, roles: Collection[Role]) -> None:
        self._engine, self._roles = engine, roles
        (self._items,), (self._users,) = engine.item_shards, engine.user_shards
        self._rising: Any = next((branch for branch in engine.branches if branch.name == "rising"), None)

    @property
    def has_forecasts(self) -> bool:
        return self._rising is not None and "item" in self._roles

    def of(self, counts: Counts, users: Array, times_ns: Array, as_of_ns: int) -> dict[str, Array]:
        """`counts` are as of each row's time, and the engine as of `as_of_ns`. NaN stands for null."""
        alerting = self._items.users.find(Texts.of(self._engine.alerting.announced()))
        columns: dict[str, Array] = {}
        if "user" in self._roles:
            columns |= self._of_users(counts, users, alerting)
        if "item" in self._roles:
            columns |= self._of_items(counts, times_ns)
            columns |= self._of_adopters(counts, alerting)
        return columns | {AS_OF: np.full(len(users), as_of_ns)}

    def forecasts(self, items: Array, times_ns: Array) -> Array:
        """Those made before each row's time."""
        self._engine.wait_for_branches()
        probabilities: Array = self._rising.probabilities(items, times_ns)
        return probabilities

    def counts_now(self, users: Array, items: Array) -> Counts:
        """What a sweep would find after the engine's last tick."""
        shard, totals, own = self._items, self._engine.totals, self._users.counts
        found = Counts.zeros(len(users), self._engine.scoring.early_count)
        for name in "links", "early_links", "discoveries":
            found.user[name] = _at(getattr(own, name), users)
        found.surprisal[:], found.degree[:] = self._surprisals(users), _at(shard.adopters.degree, items)
        found.popular[:] = found.degree > totals.cutoff
        linked = np.flatnonzero(found.degree)
        early = shard.adopters.first(items[linked], found.adopters.shape[1])
        found.first_ns[linked] = shard.store.pairs.time_ns[early[:, 0]]
        found.adopters[linked] = np.where(early > 0, shard.store.pairs.user[early], MISSING)
        found.adopter_surprisals[:] = self._surprisals(found.adopters.ravel()).reshape(found.adopters.shape)
        return found

    def _surprisals(self, users: Array) -> Array:
        own = self._users.counts
        return surprisals(_at(own.links, users), _at(own.discoveries, users), self._engine.totals.p)

    def _of_users(self, counts: Counts, users: Array, alerting: Array) -> Iterator[tuple[str, Array]]:
        for name in "links", "early_links", "discoveries":
            yield f"user_{name}", counts.user[name]
        yield "user_surprisal", counts.surprisal
        if growth := self._users.growth:
            yield "user_growth_evidence", _at(growth.latest.evidence, users)
            yield "user_graded_links", _at(growth.latest.graded_links, users)
            yield "user_outgrowth", np.exp(_at(growth.latest.log_outgrowth, users)).round(6)
        yield "user_alerting", np.isin(users, alerting)

    def _of_items(self, counts: Counts, times_ns: Array) -> Iterator[tuple[str, Array]]:
        age_ns = np.where(counts.degree > 0, np.maximum(times_ns - counts.first_ns, 0), np.nan)
        yield "item_degree", counts.degree
        yield "item_popular", counts.popular
        yield "item_age_seconds", age_ns / SECOND_NS
        yield "item_speed", counts.degree / np.where(age_ns > 0, age_ns / DAY_NS, np.nan)

    def _of_adopters(self, counts: Counts, alerting: Array) -> Iterator[tuple[str, Array]]:
        adopters = counts.adopters
        is_there = adopters != MISSING
        number = np.where(counts.degree > 0, np.minimum(counts.degree, adopters.shape[1]), np.nan)
        yield "adopters_mean_surprisal", counts.adopter_surprisals.sum(axis=1) / number
        if growth := self._users.growth:
            evidence = _at(growth.latest.evidence, adopters)
            yield "adopters_mean_growth_evidence", evidence.sum(axis=1) / number
            yield "adopters_max_growth_evidence", np.fmax.reduce(np.where(is_there, evidence, np.nan), axis=1)
            outgrowth = np.exp(_at(growth.latest.log_outgrowth, adopters))
            yield "adopters_mean_outgrowth", outgrowth.sum(axis=1, where=is_there) / number
        yield "adopters_alerting", np.isin(adopters, alerting).sum(axis=1, dtype=np.int32)


def present_features(engine: Engine, frame: Frame, now_ns: int) -> pl.DataFrame:
    """As of the engine's last tick."""
    columns, (shard,) = Columns(engine, frame.roles), engine.item_shards
    users, items = frame.numbers("user", shard.users), frame.numbers("item", shard.items)
    times_ns = np.full(len(frame), now_ns) if frame.time_ns is None else frame.time_ns
    found = columns.of(columns.counts_now(users, items), users, times_ns, now_ns)
    if columns.has_forecasts:
        found[FORECAST] = columns.forecasts(items, np.full(len(frame), LATEST_NS))
    return as_table(found)


def as_table(columns: dict[str, Array]) -> pl.DataFrame:
    """With no Polars query, which would take longer than all the rest for one row. `AS_OF` comes last."""
    as_of = pl.Series(AS_OF, columns[AS_OF].view("datetime64[ns]"))  # in which `EARLIEST_NS` is null
    others = (pl.Series(name, column, nan_to_null=True) for name, column in columns.items() if name != AS_OF)
    return pl.DataFrame([*others, as_of.to_physical().cast(pl.Datetime("ns", "UTC"))])


def _at(column: Array, numbers: Array) -> Array:
    """0 for a number that the column does not reach."""
    if not len(column):
        return np.zeros(numbers.shape, column.dtype)
    return np.where(numbers < len(column), column.take(numbers, mode="clip"), 0)
