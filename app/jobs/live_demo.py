"""Plays a simulated log into the live page, with no broker."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import polars as pl
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from ..config.settings import Settings
from ..http.server import serving
from ..http.settings import HttpSettings
from ..operators.catalog.catalog import Catalog
from ..operators.engine.ticks import Outcome, Tick, Totals
from ..queries.watched_feed import WatchedFeed
from ..state.ids.texts import Texts
from ..state.links.events import SECOND_NS, Events
from ..stream.live.metrics import RunFigures, run_metrics
from ..stream.live.stopping import Stop
from ..stream.runtime.dataflow import run_dataflow
from .assembly import build_engine

_TICK_S = 0.05


def play(log: pl.DataFrame, items: pl.DataFrame, settings: Settings, seconds: float = 180) -> None:
    """`log` has user, item and timestamp (Unix seconds), in time order, and `items` is its catalogue.

    Returns on Ctrl-C or SIGTERM.
    """
    stop = Stop()
    with stop.on_signals():
        engine, feed = (
            build_engine(settings, live=True, catalog=Catalog(items)),
            DemoFeed(log, len(log) / seconds, stop),
        )
        watched = WatchedFeed(feed, engine, lambda: feed.phase)
        with serving(settings[HttpSettings], watched, feed) as url:
            print(f"Playing {len(log):,} simulated events into {url} (Ctrl-C stops)", flush=True)
            run_dataflow(engine, watched)


class DemoFeed(Collector):
    """A `Feed` that keeps to a steady rate, and its own `Health`."""

    def __init__(self, log: pl.DataFrame, events_per_second: float, stop: Stop) -> None:
        self._log, self._rate, self._stop = log, events_per_second, stop
        self._played, self._now_ns = 0, int(log["timestamp"][0]) * SECOND_NS
        self._began_at: float | None = None
        self._samples = deque([(time.monotonic(), 0)], maxlen=round(2 / _TICK_S))
        self._totals, self._alerts = Totals(), Counter[tuple[str, str]]()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def next_tick(self) -> Tick:
        if self._stop.requested:
            raise StopIteration
        time.sleep(_TICK_S)
        due = self._log[self._played : max(self._due(), 1)]
        if due.is_empty():
            return Tick(now_ns=self._now_ns)  # in which side branches hand over their findings, and grading moves on
        self._played += len(due)
        users, items = (Texts.from_series(due[name]) for name in ("user", "item"))
        events = Events(users, items, due["timestamp"].to_numpy() * SECOND_NS)
        self._now_ns = int(events.time_ns[-1])
        return Tick(events, self._now_ns)

    def finished(self, outcome: Outcome) -> None:
        self._began_at = self._began_at or time.monotonic()  # not before, as a first tick may compile kernels
        self._samples.append((time.monotonic(), self._played))
        self._totals = outcome.totals
        self._alerts.update((alert["kind"], alert["status"]) for alert in outcome.alerts)

    def collect(self) -> Iterator[Metric]:
        return run_metrics(RunFigures(True, False, self._totals, self._played, dict(self._alerts)))

    @property
    def phase(self) -> str:
        return "live" if self._played < len(self._log) else "finished"

    def liveness(self) -> list[str]:
        return []

    def readiness(self) -> list[str]:
        return []

    def summary(self) -> dict[str, Any]:
        (since, before), (until, after) = self._samples[0], self._samples[-1]
        return {
            "phase": self.phase,
            "problems": [],
            "lag": max(self._due() - self._played, 0),
            "events_per_second": (after - before) / max(until - since, _TICK_S),
            "held": 0,
            "rejected": 0,
            "sinks": [],
        }

    def _due(self) -> int:
        elapsed_s = time.monotonic() - self._began_at if self._began_at else 0
        return min(int(elapsed_s * self._rate), len(self._log))
