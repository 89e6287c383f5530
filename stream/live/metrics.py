"""Prometheus metrics, read from the status when they are scraped. docs/delivery.md lists them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...state.links.events import EARLIEST_NS

if TYPE_CHECKING:
    from .status import RunStatus

PAUSE_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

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


class StatusCollector(Collector):
    def __init__(self, status: RunStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        intake, checkpoints, delivery = status.intake, status.checkpoints, status.delivery
        source, skipped = intake.source, intake.skipped
        lags, stalled = source.lags, source.watch.stalled
        place = ("topic", "partition")

        yield _gauge("ready", "1 while alerts follow the topic.", not status.readiness())
        yield _gauge("holding", "1 until the run has caught up.", status.phase not in ("live", "stopping"))
        yield _gauge("broker_up", "1 while the brokers answer.", not source.watch.outage)
        yield _gauge("lag_records", "Records not yet read.", lags, place)
        yield _gauge(
            "stalled", "1 for a partition that lags and does not move.", {p: p in stalled for p in lags}, place
        )
        if intake.watermark.now_ns != EARLIEST_NS:
            yield _gauge("event_time_seconds", "The event clock.", intake.watermark.now_ns / 1e9)
        for name, meaning in _TOTALS.items():
            yield _gauge(name, meaning, getattr(status.totals, name))

        yield _counter("events", "Events taken from Kafka by this process.", status.accepted)
        yield _counter("rejected", "Records rejected.", skipped["rejected"])
        yield _counter("tombstones", "Records without a value, skipped.", skipped["tombstones"])
        yield _counter("filtered", "Records of other event types, skipped.", skipped["filtered"])

        waiting = {(worker.name,): worker.waiting for worker in delivery.workers}
        yield _counter("alerts", "Alerts raised by this process.", dict(status.alerts), ("kind", "status"))
        yield _gauge("alerts_waiting", "Alerts that a sink has yet to take.", waiting, ("sink",))
        yield _counter("alerts_undelivered", "Alerts that a sink refused.", delivery.undelivered.count)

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
