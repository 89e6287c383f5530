"""The side branch that forecasts rising items."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...state.ids.interner import Interner
from ...state.links.events import EARLIEST_NS, SECOND_NS, Numbered
from ...state.rising.ordering import LinkQueue, at_earliest
from ...state.rising.store import ForecastStore
from ..branches.protocol import BranchTables, BranchTick, Finding
from ..engine.ticks import Alert, Mode
from ..settings import ScoringSettings
from ..units import rfc3339
from . import saved
from .alerts import RisingAlerts
from .model import RisingModel
from .settings import RisingSettings
from .views import ForecastViews, as_written

_log = logging.getLogger(__name__)


class RisingBranch:
    """Works through links in time order, so that where ticks end matters to nothing but adopters' surprisal.

    Stored events, and those of a source that is catching up, come in any order. They are set aside as a backlog
    and sorted once it is complete.
    """

    name = "rising"
    max_rating: float | None = None

    def __init__(self, settings: RisingSettings, scoring: ScoringSettings) -> None:
        self._settings = settings
        self._question = saved.Question(
            settings.horizon_ns, settings.trigger_links, scoring.min_rating, scoring.window_ns
        )
        self._store = ForecastStore(settings.trigger_links, settings.horizon_ns)
        self._views = ForecastViews(self._store, Interner(), Interner())
        self._model = RisingModel()
        self._alerts = RisingAlerts(settings)
        self._announced_ns = EARLIEST_NS
        self._queue = LinkQueue()
        self._backlog: list[tuple[Numbered, Numbered]] = []  # links, and moved links
        self._to_resume: saved.SavedForecasts | None = None

    def restore(self, model: bytes | None, alerts: list[Alert]) -> None:
        self._alerts = RisingAlerts(self._settings, alerts)
        self._to_resume = None if model is None else saved.decode(model, self._question)

    def advance(self, tick: BranchTick) -> list[Finding]:
        self._views = ForecastViews(self._store, tick.users, tick.items)
        self._store.reserve(len(tick.users), len(tick.items))
        scoring = tick.mode is Mode.SCORE
        if scoring and not self._backlog and not self._to_resume:
            self._queue.put(tick.links)
            self._forecast_through(tick.now_ns)
        else:
            self._backlog.append((tick.links, tick.moved))
            if scoring or tick.last:
                self._clear_backlog(tick.now_ns)
        # Only now, since a tick's counts hold what came after its triggers.
        self._store.rescore(tick.changes.user, tick.changes.links, tick.changes.discoveries)
        self._store.set_discovery_rate(tick.totals.p)
        if not scoring:
            return []
        self._announced_ns = self._store.clock_ns
        return self._alerts.findings(self._views)

    def save(self) -> bytes:
        state = self._to_resume or saved.capture(
            self._question, self._store, self._model, self._views.items, self._announced_ns
        )
        return saved.encode(state)

    def tables(self) -> BranchTables:
        if len(self._store) and not self._model.trained:
            _log.warning(
                "Only %d forecasts have seen their horizon pass: too few to trust the model, so no rising item alerts."
                " A shorter --horizon learns sooner.",
                self._store.closed,
            )
        return BranchTables(summary={"rising": self._status()}, extra={"forecasts": as_written(self._views.table())})

    def outcomes(self) -> pl.DataFrame:
        """Every forecast with what became of it, for grading. Call it after a last tick."""
        return self._views.table().with_columns(alerted=pl.col("item").is_in(list(self._alerts.ever)))

    def describe(self, limit: int) -> dict[str, Any]:
        return self._status() | {"items": [self._describe(row) for row in self._views.likeliest_open(limit)]}

    def describe_user(self, user: str) -> dict[str, Any] | None:
        return self._views.user(user)

    def describe_users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {}

    def describe_item(self, item: str) -> dict[str, Any] | None:
        row = self._views.row_of(item)
        return None if row is None else self._describe(row)

    def _clear_backlog(self, now_ns: int) -> None:
        self._queue.put(at_earliest(*map(Numbered.join, zip(*self._backlog, strict=True))))
        self._backlog.clear()
        self._store.set_discovery_rate(math.nan)  # the counts behind surprisal already hold the backlog's future
        if self._to_resume:
            self._resume(self._to_resume)
            self._to_resume = None
        self._forecast_through(now_ns)
        self._alerts.skip_to(self._store.closed)

    def _resume(self, state: saved.SavedForecasts) -> None:
        """Fold what the earlier run had already forecast and learned from, and take over its results."""
        store = self._store
        for _ in self._fold_through(state.clock_ns):
            store.learned = max(store.closed - state.unlearned, 0)
        saved.reinstate(state, store, self._views.items)
        self._model, self._announced_ns = RisingModel(state.model), state.announced_ns
        self._alerts.skip_to(int(np.searchsorted(store.forecasts["time_ns"], state.announced_ns, "right")))

    def _fold_through(self, now_ns: int) -> Iterator[int]:
        """Fold in the queue's links and close horizons, a slice at a time. Yields each slice's first new forecast."""
        for links in self._queue.take(now_ns, self._views.users, self._views.items):
            first = len(self._store)
            self._store.add(links)
            yield first
        self._store.close_through(now_ns)
        yield len(self._store)

    def _forecast_through(self, now_ns: int) -> None:
        missed_before = self._store.missed
        for first in self._fold_through(now_ns):
            self._learn_and_predict(first)
        if self._store.missed and not missed_before:
            _log.warning("An item's links came more than --horizon late, so it has no forecast (said only once)")

    def _learn_and_predict(self, first: int) -> None:
        """Give probabilities to the forecasts from `first` on, each after just the rounds done by its trigger."""
        store = self._store
        while (round_end := store.learned + self._model.round_size) <= store.closed:
            before_round = first + int(np.searchsorted(store.forecasts["closed_before"][first:], round_end))
            self._predict(first, before_round)
            gained = store.forecasts["gained"][store.learned : round_end]
            self._model.learn(store.features(store.learned, round_end), gained)
            first, store.learned = before_round, round_end
        self._predict(first, len(store))

    def _predict(self, start: int, end: int) -> None:
        if start < end:
            forecasts = self._store.forecasts[start:end]
            forecasts["trained"] = self._model.trained
            forecasts["probability"] = self._model.predict(self._store.features(start, end))

    def _status(self) -> dict[str, Any]:
        closed = self._store.closed
        return {
            "horizon_seconds": self._question.horizon_ns / SECOND_NS,
            "trigger_links": self._question.trigger_links,
            "forecasts": len(self._store),
            "pending": len(self._store) - closed,
            "missed": self._store.missed,
            "learned": self._model.outcomes,
            "trained": self._model.trained,
            "alerting": len(self._alerts.open),
        }

    def _describe(self, row: int) -> dict[str, Any]:
        item, forecast = self._views.item(row), self._store.forecasts[row]
        return {
            "item": item,
            "timestamp": rfc3339(forecast["time_ns"]),
            **self._views.forecast(row),
            "open": row >= self._store.closed,
            "gained": int(forecast["gained"]),
            "alerting": item in self._alerts.open,
        }
