"""Prometheus metrics, read from the parts of a run when they are scraped. docs/delivery.md lists them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...operators.engine.ticks import Totals
from ...state.links.events import EARLIEST_NS
from ..sinks.delivery import Delivery
from ..sinks.health import SinkHealth
from .checkpoints import Checkpoints
from .intake import Intake

_PAUSE_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

_TOTALS = {
    "links": "Distinct pairs of a user and an item.",
    "users": "Users with a link.",
    "items": "Items with a link.",
    "popular_items": "Items that are popular now.",
    "discoveries": "Early links to popular items.",
    "threshold": "The paper's threshold of surprisal.",
    "alert_threshold": "The surprisal that an alert must pass.",
    "alerting": "Users with an open discoverer alert.",
}


class RunFigures(NamedTuple):
    """What only the run as a whole knows."""

    is_ready: bool
    is_holding: bool
    totals: Totals
    accepted: int
    alerts: Mapping[tuple[str, str], int]


class Metrics(Collector):
    def __init__(
        self, intake: Intake, delivery: Delivery, checkpoints: Checkpoints, figures: Callable[[], RunFigures]
    ) -> None:
        self._intake, self._delivery, self._checkpoints, self._figures = intake, delivery, checkpoints, figures
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.turns = Histogram(
            "firstlight_turn_seconds",
            "Time from one look at the topic to the next, while live.",
            buckets=_PAUSE_BUCKETS_S,
            registry=self.registry,
        )

    def collect(self) -> Iterator[Metric]:
        yield from run_metrics(self._figures())
        yield from _of_intake(self._intake)
        yield from _of_sinks(self._delivery)
        yield from _of_checkpoints(self._checkpoints)


def run_metrics(run: RunFigures) -> Iterator[Metric]:
    yield _gauge("ready", "1 while alerts follow the topic and reach every sink.", run.is_ready)
    yield _gauge("holding", "1 until the run has caught up.", run.is_holding)
    for name, meaning in _TOTALS.items():
        yield _gauge(name, meaning, getattr(run.totals, name))
    if run.totals.growth_threshold:  # which needs the rule `combined`, and a first judgement
        yield _gauge("growth_threshold", "The growth evidence that an alert must reach.", run.totals.growth_threshold)
    yield _counter("events", "Events taken in by this process.", run.accepted)
    yield _counter("alerts", "Alerts raised by this process.", run.alerts, ("kind", "status"))


def _of_intake(intake: Intake) -> Iterator[Metric]:
    lags, stalled, skipped = intake.lags, intake.watch.stalled, intake.skipped
    place = ("topic", "partition")
    yield _gauge("broker_up", "1 while the brokers answer.", not intake.watch.outage)
    yield _gauge("lag_records", "Records not yet read.", lags, place)
    yield _gauge("held_events", "Events read while catching up, which have raised no alert yet.", intake.held)
    yield _gauge("stalled", "1 for a partition that lags and does not move.", {p: p in stalled for p in lags}, place)
    if intake.watermark.now_ns != EARLIEST_NS:
        yield _gauge("event_time_seconds", "The event clock.", intake.watermark.now_ns / 1e9)
    yield _counter("rejected", "Records rejected.", skipped["rejected"])
    yield _counter("tombstones", "Records without a value, skipped.", skipped["tombstones"])
    yield _counter("filtered", "Records of other event types, skipped.", skipped["filtered"])


def _of_sinks(delivery: Delivery) -> Iterator[Metric]:
    sinks = delivery.health()

    def by_sink(name: str, meaning: str, value: Callable[[SinkHealth], float]) -> Metric:
        return _gauge(name, meaning, {(sink.name,): value(sink) for sink in sinks}, ("sink",))

    yield by_sink("sink_up", "0 while a sink is stuck or refusing.", lambda sink: not sink.problem)
    yield by_sink("sink_idle_seconds", "How long a sink has left all that waits untaken.", lambda sink: sink.idle_s)
    yield by_sink("alerts_waiting", "Alerts that a sink has yet to take.", lambda sink: sink.waiting)
    yield by_sink("alerts_set_aside", "Refused alerts that await `firstlight resend`.", lambda sink: sink.set_aside)
    yield _counter("alerts_undelivered", "Alerts that a sink refused.", sum(sink.refused for sink in sinks))


def _of_checkpoints(checkpoints: Checkpoints) -> Iterator[Metric]:
    yield _counter("checkpoints", "Checkpoints committed by this process.", checkpoints.count)
    yield _gauge("checkpoint_seconds", "How long the last checkpoint took.", checkpoints.last_duration_s)
    yield _gauge("checkpoint_time_seconds", "When the last checkpoint was committed.", checkpoints.last_at)


_Values = float | Mapping[Any, float]


def _gauge(name: str, meaning: str, values: _Values, labels: tuple[str, ...] = ()) -> Metric:
    return _filled(GaugeMetricFamily(f"firstlight_{name}", meaning, labels=labels), values)


def _counter(name: str, meaning: str, values: _Values, labels: tuple[str, ...] = ()) -> Metric:
    return _filled(CounterMetricFamily(f"firstlight_{name}", meaning, labels=labels), values)


def _filled(metric: GaugeMetricFamily | CounterMetricFamily, values: _Values) -> Metric:
    for labels, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        metric.add_metric([str(label) for label in labels], float(value))
    return metric
