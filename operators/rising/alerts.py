"""Which forecasts become alerts. One fires at its trigger, and resolves with its outcome when its horizon ends."""

import heapq
from collections import deque
from collections.abc import Iterable

import numpy as np

from ...state.links.events import DAY_NS
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from ..units import from_rfc3339
from .settings import RisingSettings
from .views import ForecastViews


class RisingAlerts:
    def __init__(self, settings: RisingSettings, sent: Iterable[Alert] = ()) -> None:
        self._threshold, self._per_day = settings.rising_probability, settings.rising_per_day
        self._next_row = 0
        self._last_day: deque[tuple[int, float]] = deque()  # times and probabilities of alerts
        self._closing: list[tuple[int, str, float]] = []  # a heap of the open alerts: end of horizon, item, probability
        self.ever: set[str] = set()
        self.open: set[str] = set()
        own = [alert for alert in sent if alert["kind"] == "rising_item"]
        for alert in own:
            if alert["status"] == "firing":
                times_ns = from_rfc3339(alert["timestamp"]), from_rfc3339(alert["closes"])
                self._open(alert["item"], *times_ns, alert["probability"])
        self.open -= {alert["item"] for alert in own if alert["status"] == "resolved"}
        self._closing = sorted(entry for entry in self._closing if entry[1] in self.open)

    def skip_to(self, row: int) -> None:
        """Forecasts before this one will not alert."""
        self._next_row = max(self._next_row, row)

    def findings(self, views: ForecastViews) -> list[Finding]:
        """For the forecasts made and the horizons passed since the last call, in time order."""
        return sorted([*self._firing(views), *self._resolved(views)], key=lambda finding: finding.time_ns)

    def _firing(self, views: ForecastViews) -> Iterable[Finding]:
        first, self._next_row = self._next_row, len(views.store)
        fresh = views.store.forecasts[first:]
        rows = np.flatnonzero(fresh["trained"] & (fresh["probability"] >= self._threshold))
        rows = rows[np.lexsort((-fresh["probability"][rows], fresh["time_ns"][rows]))]
        candidates = fresh[["time_ns", "closes_ns", "probability"]][rows].tolist()
        for row, (time_ns, closes_ns, probability) in zip((first + rows).tolist(), candidates, strict=True):
            if self._is_among_best_of_day(time_ns, probability) and (item := views.item(row)) not in self.ever:
                self._open(item, time_ns, closes_ns, probability)
                details = {"probability": probability, "threshold": self._threshold} | views.forecast(row)
                yield Finding("rising_item", "firing", {"item": item}, time_ns, details)

    def _resolved(self, views: ForecastViews) -> Iterable[Finding]:
        while self._closing and self._closing[0][0] <= views.store.clock_ns:
            closes_ns, item, probability = heapq.heappop(self._closing)
            self.open.remove(item)
            details = {"probability": probability, "threshold": self._threshold} | views.outcome(item)
            yield Finding("rising_item", "resolved", {"item": item}, closes_ns, details)

    def _is_among_best_of_day(self, time_ns: int, probability: float) -> bool:
        recent = self._last_day
        while recent and recent[0][0] <= time_ns - DAY_NS:
            recent.popleft()
        return len(recent) < self._per_day or sum(other >= probability for _, other in recent) < self._per_day

    def _open(self, item: str, time_ns: int, closes_ns: int, probability: float) -> None:
        self.ever.add(item)
        self.open.add(item)
        self._last_day.append((time_ns, probability))
        heapq.heappush(self._closing, (closes_ns, item, probability))
