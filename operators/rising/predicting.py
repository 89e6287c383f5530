"""Keyed by item: gives the new forecasts their probabilities, and reports those that may alert."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...state.links.events import DAY_NS
from ...state.native.arrays import Array
from ...state.rising.editions import predict
from ...state.rising.features import in_force, standardized
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from . import saved
from .alerts import AlertNews
from .learning import Learned
from .shard import ForecastShard
from .triggers import Work


class Counts(NamedTuple):
    forecasts: int = 0
    pending: int = 0
    missed: int = 0


class Report(NamedTuple):
    counts: Counts
    alerts: AlertNews | None
    """In a tick that scores."""
    newest: Array | None
    """In one that saves."""
    table: pl.DataFrame | None
    """In a last one."""


class PredictingStep:
    def __init__(self, shard: ForecastShard, least_probability: float) -> None:
        self._shard, self._least_probability = shard, least_probability
        self._was_held = False

    def __call__(self, header: TickHeader, works: list[Work], measures: list[Array], lessons: list[Learned]) -> Report:
        (work,), (learned,), shard, store = works, lessons, self._shard, self._shard.store
        forecasts, rows, fresh = store.forecasts, work.new, measures[0]
        if learned.resumed:
            is_fresh = forecasts["time_ns"][rows] > learned.resumed.clock_ns
            rows, fresh = rows[is_fresh], fresh[is_fresh]
            saved.reinstate_forecasts(learned.resumed, store)
        if len(rows):
            times_ns = forecasts["time_ns"][rows]
            probabilities, trained = predict(standardized(fresh, times_ns, learned.scales), times_ns, learned.editions)
            forecasts["trained"][rows], forecasts["probability"][rows] = trained, probabilities
        if len(closed := forecasts[work.closed]):
            closed["rose"] = closed["gained"] >= learned.bars["gained"][in_force(learned.bars, closed["time_ns"])]

        was_held, self._was_held = self._was_held, header.mode is not Mode.SCORE
        return Report(
            Counts(store.owned, store.pending, store.missed),
            None if self._was_held else self._alert_news(work, learned.due_items, was_held),
            saved.newest(store) if header.save else None,
            shard.table() if header.last else None,
        )

    def _alert_news(self, work: Work, due_items: list[str], was_held: bool) -> AlertNews:
        """After a hold only open forecasts may alert. Those of the day before them count towards its limit."""
        shard, store = self._shard, self._shard.store
        forecasts, rows = store.forecasts, work.new
        if was_held:
            forecasts["offered"][: store.closed] = True
            rows = np.flatnonzero(forecasts["time_ns"] > store.clock_ns - store.horizon_ns - DAY_NS)
        likely = rows[forecasts["trained"][rows] & (forecasts["probability"][rows] >= self._least_probability)]
        snapshot = shard.snapshot(likely) if len(likely) else None
        forecasts["offered"][rows] = True
        outcomes: dict[str, dict[str, Any]] = shard.outcomes(due_items) if due_items else {}
        return AlertNews(snapshot, outcomes, work.lost_items, store.clock_ns, was_held)
