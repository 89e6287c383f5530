"""The side branch that forecasts rising items."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...state.ids.interner import Interner
from ...state.links.events import EARLIEST_NS, SECOND_NS
from ...state.native.arrays import Array
from ...state.rising.layout import NONE
from ...state.rising.ordering import LinkQueue
from ...state.rising.store import ForecastStore
from ..alerts.tracker import AlertTracker
from ..branches.protocol import BranchTables, BranchTick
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

    Stored events, and those of a source that is catching up, come in any order. They wait in the queue until the
    first tick that scores.
    """

    name = "rising"
    max_rating: float | None = None

    def __init__(self, settings: RisingSettings, scoring: ScoringSettings) -> None:
        self._settings, self._retain_ns = settings, scoring.retain_ns
        self._question = saved.Question(
            settings.horizon_ns, settings.trigger_links, scoring.min_rating, scoring.range_ns
        )
        self._store = ForecastStore(settings.trigger_links, settings.horizon_ns)
        self._views = ForecastViews(self._store, Interner(), Interner())
        self._model = RisingModel()
        self._alerts = RisingAlerts(settings, AlertTracker())
        self._announced_ns = EARLIEST_NS
        self._queue = LinkQueue()
        self._is_behind = False
        self._removing = threading.Lock()  # keeps readers from rows that are being cleared or moved
        self._to_resume: saved.SavedForecasts | None = None

    def restore(self, model: bytes | None, tracker: AlertTracker) -> None:
        self._alerts = RisingAlerts(self._settings, tracker)
        self._to_resume = None if model is None else saved.decode(model, self._question)

    def advance(self, tick: BranchTick) -> list[Alert]:
        store, scoring = self._store, tick.mode is Mode.SCORE
        self._views = ForecastViews(store, tick.users, tick.items)
        store.reserve(len(tick.users), len(tick.items))
        store.never_forecast(tick.returned_items)
        with self._removing:
            lost_items = self._take_changes(tick)
        if scoring and not self._is_behind and not self._to_resume:
            self._forecast_through(tick.now_ns)
        elif scoring or tick.last:
            self._catch_up(tick.now_ns)
        else:
            self._is_behind = True
            self._forecast_through(store.clock_ns)  # late links, so that the queue holds only those after the clock
        # Only now, since a tick's counts hold what came after its triggers.
        store.rescore(tick.changes.user, tick.changes.links, tick.changes.discoveries)
        store.set_discovery_rate(tick.totals.p)
        alerts = []
        if scoring:
            self._announced_ns = store.clock_ns
            alerts = self._alerts.announce(self._views, lost_items, tick.number)
        with self._removing:
            store.clear(tick.retired_users, tick.retired_items)
            if scoring:
                store.compact()
        return alerts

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
        extra = {"forecasts": as_written(self._views.table()), "forecast_outcomes": self._views.outcomes()}
        return BranchTables(self._views.records(), {"rising": self._status()}, extra)

    def probabilities(self, items: Array, before_ns: Array) -> Array:
        """See `ForecastViews`. Call it after a tick that settles."""
        return self._views.probabilities(items, before_ns)

    def outcomes(self) -> pl.DataFrame:
        """Every forecast with what became of it, for grading. Call it after a last tick."""
        fired = self._alerts.fired(self._views, 0, len(self._store))
        return self._views.table().with_columns(alerted=pl.col("row").is_in(fired)).drop("row")

    def describe(self, limit: int) -> dict[str, Any]:
        with self._removing:
            return self._status() | {"items": self._describe(self._views.likeliest_open(limit))}

    def describe_user(self, user: str) -> dict[str, Any] | None:
        return self._views.user(user)

    def describe_users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {user: {"rising_record": own["record"]} for user in users if (own := self._views.user(user))}

    def describe_item(self, item: str) -> dict[str, Any] | None:
        with self._removing:
            row = self._views.row_of(item)
            return None if row is None else self._describe([row])[0]

    def _take_changes(self, tick: BranchTick) -> list[str]:
        """Queue the new links and take out the old. Returns the items that have lost an open forecast."""
        store, changes, lost = self._store, tick.link_changes, []
        if len(tick.retired_items):
            idle_since_ns = EARLIEST_NS if self._retain_ns is None else max(tick.now_ns - self._retain_ns, EARLIEST_NS)
            lost.append(store.part_from(tick.retired_items, idle_since_ns))
        if len(changes.removed):
            changes = store.backdate(changes)
            folded = changes.removed.time_ns <= store.clock_ns
            lost.append(store.withdraw(changes.removed.take(folded)))
            self._queue.withdraw(changes.removed.take(~folded))
        self._queue.put(changes.added)
        return [item for items in lost for item in tick.items.texts(items).to_list()]

    def _catch_up(self, now_ns: int) -> None:
        self._is_behind = False
        self._store.set_discovery_rate(math.nan)  # the counts behind surprisal already hold the queue's future
        if self._to_resume:
            self._resume(self._to_resume, now_ns)
            self._to_resume = None
        self._forecast_through(now_ns)
        self._alerts.skip_to(self._views, self._store.closed)

    def _resume(self, state: saved.SavedForecasts, now_ns: int) -> None:
        """Fold what the earlier run had already forecast and learned from, and take over its results."""
        if state.clock_ns > now_ns:
            _log.warning("the saved model of forecasts will be rebuilt from the stored events: the clock was set back")
            return
        store = self._store
        for _ in self._fold_through(state.clock_ns):
            store.learned = max(store.closed - state.unlearned, 0)
        saved.reinstate(state, store, self._views.items)
        self._model, self._announced_ns = RisingModel(state.model), state.announced_ns
        self._alerts.skip_to(self._views, int(np.searchsorted(store.forecasts["time_ns"], state.announced_ns, "right")))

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
            examples = store.forecasts[store.learned : round_end]
            if (usable := ~examples["void"]).any():
                growth = (int(examples["clock"][-1]) + 1) / (int(examples["clock"][0]) + 1)
                features = store.features(store.learned, round_end)
                self._model.learn(features[usable], examples["gained"][usable], growth)
            first, store.learned = before_round, round_end
        self._predict(first, len(store))

    def _predict(self, start: int, end: int) -> None:
        if start < end:
            forecasts = self._store.forecasts[start:end]
            forecasts["trained"] = self._model.trained
            forecasts["probability"] = self._model.predict(self._store.features(start, end))

    def _status(self) -> dict[str, Any]:
        store = self._store
        return {
            "horizon_seconds": self._question.horizon_ns / SECOND_NS,
            "trigger_links": self._question.trigger_links,
            "forecasts": len(store) - store.gone,
            "pending": int(np.count_nonzero(store.forecasts["item"][store.closed :] != NONE)),
            "missed": store.missed,
            "learned": self._model.outcomes,
            "trained": self._model.trained,
            "alerting": len(self._alerts.open()),
        }

    def _describe(self, rows: list[int]) -> list[dict[str, Any]]:
        store, views, alerting = self._store, self._views, self._alerts.open()
        return [
            {
                "item": views.item(row),
                "timestamp": rfc3339(store.forecasts[row]["time_ns"]),
                **views.forecast(row),
                "open": row >= store.closed,
                "gained": int(store.forecasts[row]["gained"]),
                "alerting": views.item(row) in alerting,
            }
            for row in rows
        ]
