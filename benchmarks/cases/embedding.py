"""The Python object and the Bytewax operator, fed from Python values."""

import time
from collections.abc import Callable, Iterator

import bytewax.operators as op
import polars as pl
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

import firstlight

from ..harness import Bench, Figure

TARGET = 100_000


def run(bench: Bench) -> Iterator[Figure]:
    log = pl.read_parquet(bench.log("delicious", "parquet", planted=100))
    count = min(len(log) // 4, 2_000_000)
    history, latest = log.head(-count), log.tail(count)
    rows, records = latest.rows(), latest.to_dicts()
    _flow(log.head(20_000).to_dicts())  # loads the kernels

    def rate(name: str, feed: Callable[[firstlight.Detector], object], events: int = count, **target: float) -> Figure:
        detector = firstlight.Detector()
        detector.add_table(history)
        began_at = time.perf_counter()
        feed(detector)
        scored = detector.status()["events"] - len(history)
        seconds = time.perf_counter() - began_at
        assert scored == events
        return Figure(name, events / seconds, "events/s", detail=f"{events:,} events onto {len(history):,}", **target)

    def one_at_a_time(detector: firstlight.Detector) -> None:
        for user, item, timestamp, rating in rows:
            detector.add(user, item, timestamp, rating)

    def as_records(detector: firstlight.Detector) -> None:
        for record in records:
            detector.add_record(record)

    def asking_each_time(detector: firstlight.Detector) -> None:
        for row in rows[:2000]:
            detector.add(*row)
            detector.user(row[0])

    def peeking_each_time(detector: firstlight.Detector) -> None:
        for row in rows[:100_000]:
            detector.add(*row)
            detector.peek(row[0])

    yield rate("Detector.add", one_at_a_time, at_least=TARGET)
    yield rate("Detector.add_record", as_records, at_least=TARGET)
    yield rate("Detector.add_table", lambda detector: detector.add_table(latest))
    yield rate("Detector.add, asking for the user after each", asking_each_time, len(rows[:2000]), at_least=20_000)
    yield rate("Detector.add, peeking at the user after each", peeking_each_time, len(rows[:100_000]), at_least=20_000)
    yield Figure("Bytewax operator", count / _flow(records), "events/s", detail=f"{count:,} dictionaries")


def _flow(records: list[dict]) -> float:
    flow = Dataflow("benchmark")
    found = firstlight.detect("detect", op.input("records", flow, TestingSource(records, batch_size=1000)))
    op.output("alerts", found.alerts, TestingSink([]))
    began_at = time.perf_counter()
    run_main(flow)
    return time.perf_counter() - began_at
