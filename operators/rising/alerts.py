"""Which forecasts become alerts. One fires at its trigger, and resolves with its outcome when its horizon ends."""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...state.links.events import DAY_NS
from ...state.native.arrays import Array
from ..alerts.tracker import AlertTracker
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from ..units import from_rfc3339
from .settings import RisingSettings
from .views import NO_OUTCOME, ForecastViews

_KIND = "rising_item"


class RisingAlerts:
    def __init__(self, settings: RisingSettings, tracker: AlertTracker) -> None:
        self._threshold, self._per_day, self._tracker = settings.rising_probability, settings.rising_per_day, tracker
        self._decided = 0  # forecasts that have had their chance, counting those the store has dropped
        self._last_day: deque[tuple[int, float]] = deque()  # times and probabilities of alerts
        self._closing_ns: list[int] = []  # a heap of the times at which to look for alerts to resolve
        for alert in self.open().values():
            heapq.heappush(self._closing_ns, from_rfc3339(alert["closes"]))

    def open(self) -> Mapping[str, Alert]:
        return self._tracker.open(_KIND)

    def fired(self, views: ForecastViews, start: int, end: int) -> list[int]:
        """The rows of those of these forecasts that have alerted."""
        rows = self._likely(views, start, end).tolist()
        return [row for row in rows if self._tracker.has_fired(_KIND, item=views.item(row))]

    def skip_to(self, views: ForecastViews, row: int) -> None:
        """Forecasts before this one will not alert. Those that did count towards their day's limit."""
        store = views.store
        row = max(row, self._decided - store.dropped)
        self._decided = store.dropped + row
        if row:
            times_ns = store.forecasts["time_ns"]
            recent = np.flatnonzero(times_ns[:row] > int(times_ns[row - 1]) - DAY_NS)
            fired = self.fired(views, int(recent[0]), row)
            self._last_day = deque(store.forecasts[["time_ns", "probability"]][fired].tolist())

    def announce(self, views: ForecastViews, lost_items: Sequence[str], tick: int) -> list[Alert]:
        """For the forecasts made and the horizons passed since the last call, in time order.

        First, for the items that have lost an open forecast.
        """
        alerts = self._announce(self._lost(lost_items, views.store.clock_ns), tick)
        firing = list(self._firing(views))
        findings = sorted([*firing, *self._resolved(views, firing)], key=lambda finding: finding.time_ns)
        return alerts + self._announce(findings, tick)

    def _announce(self, findings: list[Finding], tick: int) -> list[Alert]:
        return [alert for finding in findings if (alert := self._tracker.announce(finding, tick))]

    def _likely(self, views: ForecastViews, start: int, end: int) -> Array:
        """The rows that could alert, by time and then with the likeliest first."""
        forecasts = views.store.forecasts[start:end]
        rows = np.flatnonzero(forecasts["trained"] & (forecasts["probability"] >= self._threshold))
        ordered: Array = start + rows[np.lexsort((-forecasts["probability"][rows], forecasts["time_ns"][rows]))]
        return ordered

    def _firing(self, views: ForecastViews) -> Iterator[Finding]:
        store = views.store
        rows = self._likely(views, self._decided - store.dropped, len(store))
        self._decided = store.dropped + len(store)
        candidates = store.forecasts[["time_ns", "closes_ns", "probability"]][rows].tolist()
        for row, (time_ns, closes_ns, probability) in zip(rows.tolist(), candidates, strict=True):
            if not self._is_among_best_of_day(time_ns, probability):
                continue
            self._last_day.append((time_ns, probability))
            if not self._tracker.has_fired(_KIND, item=(item := views.item(row))):
                heapq.heappush(self._closing_ns, closes_ns)
                details = {"probability": probability, "threshold": self._threshold} | views.forecast(row)
                yield Finding("rising_item", "firing", {"item": item}, time_ns, details)

    def _resolved(self, views: ForecastViews, firing: list[Finding]) -> list[Finding]:
        """Of the open alerts, and of those about to fire."""
        clock_ns, waiting = views.store.clock_ns, len(self._closing_ns)
        while self._closing_ns and self._closing_ns[0] <= clock_ns:
            heapq.heappop(self._closing_ns)
        if len(self._closing_ns) == waiting:
            return []
        alerts = {**self.open(), **{finding.subject["item"]: finding.details for finding in firing}}
        closing = ((from_rfc3339(alert["closes"]), item) for item, alert in alerts.items())
        due = sorted(each for each in closing if each[0] <= clock_ns)
        return [self._resolution(item, closes_ns, alerts[item], views.outcome(item)) for closes_ns, item in due]

    def _lost(self, items: Sequence[str], now_ns: int) -> list[Finding]:
        alerts = self.open() if items else {}
        return [self._resolution(item, now_ns, alerts[item], NO_OUTCOME) for item in sorted(items) if item in alerts]

    def _resolution(self, item: str, time_ns: int, firing: Alert, outcome: dict[str, Any]) -> Finding:
        details = {"probability": firing["probability"], "threshold": self._threshold} | outcome
        return Finding("rising_item", "resolved", {"item": item}, time_ns, details)

    def _is_among_best_of_day(self, time_ns: int, probability: float) -> bool:
        recent = self._last_day
        while recent and recent[0][0] <= time_ns - DAY_NS:
            recent.popleft()
        return len(recent) < self._per_day or sum(other >= probability for _, other in recent) < self._per_day
