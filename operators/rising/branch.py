"""The side branch that forecasts rising items."""

import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ...state.ids.interner import Names
from ...state.links.events import EARLIEST_NS, SECOND_NS, Numbered
from ...state.rising.ordering import LinkQueue, at_earliest
from ...state.rising.store import Ledger
from ..branches.protocol import BranchTables, BranchTick, Finding
from ..engine.ticks import Alert, Mode
from ..settings import ScoringSettings
from ..units import rfc3339
from . import saved
from .alerts import RisingAlerts
from .model import RisingModel
from .settings import RisingSettings
from .views import Views, as_written

_log = logging.getLogger(__name__)


class RisingBranch:
    """Works through links in time order, so that where ticks end matters to nothing but adopters' surprisal.

    Stored events, and those of a source that is catching up, come in any order. They are set aside as a backlog
    and sorted once it is complete.
    """

    name = "rising"

    def __init__(self, settings: RisingSettings, scoring: ScoringSettings) -> None:
        self._settings = settings
        self._question = saved.Question(
            settings.horizon_ns, settings.trigger_links, scoring.min_rating, scoring.window_ns
        )
        self._ledger = Ledger(settings.trigger_links, settings.horizon_ns)
        self._views = Views(self._ledger, Names(), Names())
        self._model = RisingModel()
        self._alerts = RisingAlerts(settings)
        self._announced_ns = EARLIEST_NS
        self._queue = LinkQueue()
        self._backlog: list[tuple[Numbered, Numbered]] = []  # links, and moved links
        self._to_resume: saved.Saved | None = None

    def restore(self, model: bytes | None, alerts: list[Alert]) -> None:
        self._alerts = RisingAlerts(self._settings, alerts)
        self._to_resume = None if model is None else saved.decode(model, self._question)

    def advance(self, tick: BranchTick) -> list[Finding]:
        self._views = Views(self._ledger, tick.users, tick.items)
        self._ledger.reserve(len(tick.users), len(tick.items))
        scoring = tick.mode is Mode.SCORE
        if scoring and not self._backlog and not self._to_resume:
            self._queue.put(tick.links)
            self._forecast_through(tick.now_ns)
        else:
            self._backlog.append((tick.links, tick.moved))
            if scoring or tick.last:
                self._clear_backlog(tick.now_ns)
        # Only now, since a tick's counts hold what came after its triggers.
        self._ledger.rescore(tick.changes.user, tick.changes.links, tick.changes.discoveries)
        self._ledger.set_discovery_rate(tick.totals.p)
        if not scoring:
            return []
        self._announced_ns = self._ledger.clock_ns
        return self._alerts.findings(self._views)

    def save(self) -> bytes:
        state = self._to_resume or saved.capture(
            self._question, self._ledger, self._model, self._views.items, self._announced_ns
        )
        return saved.encode(state)

    def tables(self) -> BranchTables:
        if len(self._ledger) and not self._model.trained:
            _log.warning(
                "Only %d forecasts have seen their horizon pass: too few to trust the model, so no rising item alerts."
                " A shorter --horizon learns sooner.",
                self._ledger.closed,
            )
        return BranchTables(summary={"rising": self._status()}, extra={"forecasts": as_written(self._views.table())})

    def outcomes(self) -> pl.DataFrame:
        """Every forecast with what became of it, for grading. Call it after a last tick."""
        return self._views.table().with_columns(alerted=pl.col("item").is_in(list(self._alerts.ever)))

    def describe(self, limit: int) -> dict[str, Any]:
        return self._status() | {"items": [self._describe(row) for row in self._views.likeliest_open(limit)]}

    def describe_user(self, user: str) -> dict[str, Any] | None:
        return self._views.user(user)

    def describe_item(self, item: str) -> dict[str, Any] | None:
        row = self._views.row_of(item)
        return None if row is None else self._describe(row)

    def _clear_backlog(self, now_ns: int) -> None:
        self._queue.put(at_earliest(*map(Numbered.join, zip(*self._backlog, strict=True))))
        self._backlog.clear()
        self._ledger.set_discovery_rate(math.nan)  # the counts behind surprisal already hold the backlog's future
        if self._to_resume:
            self._resume(self._to_resume)
            self._to_resume = None
        self._forecast_through(now_ns)
        self._alerts.skip_to(self._ledger.closed)

    def _resume(self, state: saved.Saved) -> None:
        """Fold what the earlier run had already forecast and learned from, and take over its results."""
        ledger = self._ledger
        for _ in self._fold_through(state.clock_ns):
            ledger.learned = max(ledger.closed - state.unlearned, 0)
        saved.reinstate(state, ledger, self._views.items)
        self._model, self._announced_ns = RisingModel(state.model), state.announced_ns
        self._alerts.skip_to(int(np.searchsorted(ledger.forecasts["time_ns"], state.announced_ns, "right")))

    def _fold_through(self, now_ns: int) -> Iterator[int]:
        """Fold in the queue's links and close horizons, a slice at a time. Yields each slice's first new forecast."""
        for links in self._queue.take(now_ns, self._views.users, self._views.items):
            first = len(self._ledger)
            self._ledger.add(links)
            yield first
        self._ledger.close_through(now_ns)
        yield len(self._ledger)

    def _forecast_through(self, now_ns: int) -> None:
        missed_before = self._ledger.missed
        for first in self._fold_through(now_ns):
            self._learn_and_predict(first)
        if self._ledger.missed and not missed_before:
            _log.warning("An item's links came more than --horizon late, so it has no forecast (said only once)")

    def _learn_and_predict(self, first: int) -> None:
        """Give probabilities to the forecasts from `first` on, each after just the lessons complete at its trigger."""
        ledger = self._ledger
        while (lesson_end := ledger.learned + self._model.lesson_size) <= ledger.closed:
            before_lesson = first + int(np.searchsorted(ledger.forecasts["closed_before"][first:], lesson_end))
            self._predict(first, before_lesson)
            gained = ledger.forecasts["gained"][ledger.learned : lesson_end]
            self._model.learn(ledger.features(ledger.learned, lesson_end), gained)
            first, ledger.learned = before_lesson, lesson_end
        self._predict(first, len(ledger))

    def _predict(self, start: int, end: int) -> None:
        if start < end:
            forecasts = self._ledger.forecasts[start:end]
            forecasts["trained"] = self._model.trained
            forecasts["probability"] = self._model.predict(self._ledger.features(start, end))

    def _status(self) -> dict[str, Any]:
        closed = self._ledger.closed
        return {
            "horizon_seconds": self._question.horizon_ns / SECOND_NS,
            "trigger_links": self._question.trigger_links,
            "forecasts": len(self._ledger),
            "pending": len(self._ledger) - closed,
            "missed": self._ledger.missed,
            "learned": self._model.outcomes,
            "trained": self._model.trained,
            "alerting": len(self._alerts.open),
        }

    def _describe(self, row: int) -> dict[str, Any]:
        item, forecast = self._views.item(row), self._ledger.forecasts[row]
        return {
            "item": item,
            "timestamp": rfc3339(forecast["time_ns"]),
            **self._views.forecast(row),
            "open": row >= self._ledger.closed,
            "gained": int(forecast["gained"]),
            "alerting": item in self._alerts.open,
        }
