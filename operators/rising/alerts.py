"""Which forecasts become alerts. One fires at its trigger, and resolves with its outcome when its horizon ends."""

import heapq
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...state.links.events import DAY_NS, EARLIEST_NS
from ..alerts.tracker import AlertTracker
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from ..units import from_rfc3339, rfc3339
from .settings import RisingSettings
from .shard import Snapshot, outcome_of

_KIND = "rising_item"
_NO_OUTCOME: dict[str, Any] = {"gained": None, "rose": None}
_WHOLE_SECONDS = len("2024-01-01T00:00:00")


class AlertNews(NamedTuple):
    """From one shard."""

    likely: Snapshot | None
    outcomes: dict[str, dict[str, Any]]
    """Of its items among those that are due."""
    lost_items: list[str]
    clock_ns: int
    was_held: bool
    """If so, `likely` also has recent forecasts that have had their chance."""


class RisingAlerts:
    def __init__(self, settings: RisingSettings) -> None:
        self._threshold, self._per_day = settings.rising_probability, settings.rising_per_day
        self._tracker, self.announced_ns = AlertTracker(), EARLIEST_NS
        self._last_day: deque[tuple[int, float]] = deque()  # times and probabilities of alerts
        self._closing_ns: list[int] = []  # a heap of the times at which to look for alerts to resolve
        self._due: dict[str, int] = {}

    def restore(self, tracker: AlertTracker) -> None:
        self._tracker = tracker
        self._closing_ns = sorted(from_rfc3339(alert["closes"]) for alert in self.open().values())

    def open(self) -> Mapping[str, Alert]:
        return self._tracker.open(_KIND)

    def has_fired(self, item: str) -> bool:
        return self._tracker.has_fired(_KIND, item=item)

    def due(self, clock_ns: int) -> list[str]:
        """The alerting items whose horizon has passed. The next `announce` resolves them."""
        waiting = len(self._closing_ns)
        while self._closing_ns and self._closing_ns[0] <= clock_ns:
            heapq.heappop(self._closing_ns)
        if len(self._closing_ns) < waiting:
            clock = rfc3339(clock_ns)[:_WHOLE_SECONDS]  # to compare as text, which spares parsing most
            near = ((item, x["closes"]) for item, x in self.open().items() if x["closes"][:_WHOLE_SECONDS] <= clock)
            self._due = {item: closes_ns for item, text in near if (closes_ns := from_rfc3339(text)) <= clock_ns}
        return list(self._due)

    def announce(self, shards: Sequence[AlertNews], tick: int) -> list[Alert]:
        """For the items that have lost an open forecast, and then for what else has happened, in time order."""
        self.announced_ns, due, self._due = shards[0].clock_ns, self._due, {}
        if shards[0].was_held:
            self._last_day.clear()
        lost_items = sorted(item for news in shards for item in news.lost_items)
        alerts = self.open() if lost_items or due else {}
        outcomes = {item: outcome for news in shards for item, outcome in news.outcomes.items()}
        lost = [self._resolved(x, self.announced_ns, alerts[x], _NO_OUTCOME) for x in lost_items if x in alerts]
        findings = [self._resolved(x, due[x], alerts[x], outcomes.get(x, _NO_OUTCOME)) for x in due if x in alerts]
        findings += self._new([news.likely for news in shards if news.likely])
        findings.sort(key=_in_order)
        return [alert for finding in lost + findings if (alert := self._tracker.announce(finding, tick))]

    def _new(self, snapshots: list[Snapshot]) -> Iterator[Finding]:
        """Those that fire, and resolve too if their horizon has passed already."""
        for likely, chosen in zip(snapshots, self._choose(snapshots), strict=True):
            rows = np.array(list(chosen), np.int64)
            own = likely.forecasts[["time_ns", "closes_ns"]][rows].tolist()
            for (row, item), (time_ns, closes_ns), more in zip(chosen.items(), own, likely.details(rows), strict=True):
                details = {"probability": more["probability"], "threshold": self._threshold} | more
                yield Finding("rising_item", "firing", {"item": item}, time_ns, details)
                if likely.is_open[row]:
                    heapq.heappush(self._closing_ns, closes_ns)
                else:
                    yield self._resolved(item, closes_ns, details, outcome_of(likely.forecasts[row]))

    def _choose(self, snapshots: list[Snapshot]) -> list[dict[int, str]]:
        """For each snapshot, the rows that alert and their items. They are taken by time, the likeliest first."""
        candidates = sorted(
            (time_ns, -probability, hashed, offered, shard, row)
            for shard, likely in enumerate(snapshots)
            for row, (time_ns, probability, hashed, offered) in enumerate(
                likely.forecasts[["time_ns", "probability", "hash", "offered"]].tolist()
            )
        )
        items, chosen = [likely.items.to_list() for likely in snapshots], [dict[int, str]() for _ in snapshots]
        for time_ns, doubt, _, offered, shard, row in candidates:
            has_fired = self.has_fired(item := items[shard][row])
            if has_fired if offered else self._is_among_best_of_day(time_ns, -doubt):
                self._last_day.append((time_ns, -doubt))
                if not has_fired:
                    chosen[shard][row] = item
        return chosen

    def _resolved(self, item: str, time_ns: int, firing: Alert, outcome: dict[str, Any]) -> Finding:
        details = {"probability": firing["probability"], "threshold": self._threshold} | outcome
        return Finding("rising_item", "resolved", {"item": item}, time_ns, details)

    def _is_among_best_of_day(self, time_ns: int, probability: float) -> bool:
        recent = self._last_day
        while recent and recent[0][0] <= time_ns - DAY_NS:
            recent.popleft()
        return len(recent) < self._per_day or sum(other >= probability for _, other in recent) < self._per_day


def _in_order(finding: Finding) -> tuple[int, str, float, str]:
    return finding.time_ns, finding.status, -finding.details["probability"], finding.subject["item"]
