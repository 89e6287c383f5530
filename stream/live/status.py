"""How a live run is doing, for logs, probes and the live page. Any thread may ask."""

import time
from collections import Counter, deque
from typing import Any, Literal, TypeAlias

from ...operators.engine.ticks import Outcome, Totals
from ..sinks.delivery import Delivery
from .checkpoints import Checkpoints
from .intake import Intake
from .metrics import Metrics, RunFigures

Phase: TypeAlias = Literal["restoring", "backfilling", "holding", "live", "stopping"]

_DEAD_AFTER_S = 300  # room for compiling kernels, or for growing a very large table
_NOT_READY = {
    "restoring": "restoring the stored events",
    "backfilling": "loading history",
    "holding": "catching up, with alerts held",
    "stopping": "stopping",
}


class RunStatus:
    def __init__(self, intake: Intake, delivery: Delivery, checkpoints: Checkpoints) -> None:
        self.intake, self.delivery, self.checkpoints = intake, delivery, checkpoints
        self.phase: Phase = "restoring"
        self.totals = Totals()
        self.accepted = 0
        """Events taken from Kafka since the run began, by all its workers."""
        self.alerts: Counter[tuple[str, str]] = Counter()
        """By kind and status."""
        self._metrics = Metrics(intake, delivery, checkpoints, self._figures)
        self.registry = self._metrics.registry
        self._turned_at = time.monotonic()
        self._samples = deque([(self._turned_at, 0)], maxlen=6)  # of `accepted`, a second apart

    def turn(self) -> None:
        """The dataflow has come round again."""
        now = time.monotonic()
        if self.phase == "live":
            self._metrics.turns.observe(now - self._turned_at)
        self._turned_at = now
        if now - self._samples[-1][0] >= 1:
            self._samples.append((now, self.accepted))

    def record(self, outcome: Outcome) -> None:
        self.totals = outcome.totals
        self.alerts.update((alert["kind"], alert["status"]) for alert in outcome.alerts)

    @property
    def events_per_second(self) -> float:
        since, accepted = self._samples[0]
        return (self.accepted - accepted) / max(time.monotonic() - since, 1e-3)

    def liveness(self) -> list[str]:
        """What a restart would cure. Empty when all is well."""
        silent_s = time.monotonic() - self._turned_at
        return [f"the dataflow has not moved for {silent_s:.0f} s"] if silent_s > _DEAD_AFTER_S else []

    def readiness(self) -> list[str]:
        """Why alerts are not following the topic, or not reaching a sink. Empty when all is well."""
        watch = self.intake.watch
        stalls = [] if watch.outage else [f"partition {partition} has stalled" for partition in watch.stalled]
        sinks = [sink.problem for sink in self.delivery.health()]
        problems = [_NOT_READY.get(self.phase), watch.outage, *self.intake.problems, *stalls, *sinks]
        return [problem for problem in (*problems, *self.liveness()) if problem]

    def summary(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "phase": self.phase,
            "problems": self.readiness(),
            "lag": sum(self.intake.lags.values()),
            "held": self.intake.held,
            "events_per_second": self.events_per_second,
            **{name: self.intake.skipped[name] for name in ("rejected", "tombstones", "filtered")},
            "alerts_waiting": self.delivery.waiting,
            "sinks": [
                {"name": sink.name, "waiting": sink.waiting, "set_aside": sink.set_aside, "problem": sink.problem}
                for sink in self.delivery.health()
            ],
        }

    def _figures(self) -> RunFigures:
        is_holding = self.phase not in ("live", "stopping")
        return RunFigures(not self.readiness(), is_holding, self.totals, self.accepted, dict(self.alerts))
