"""The Python object and the Bytewax operator, fed from Python values."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import bytewax.operators as op
import polars as pl
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

import firstlight

from ..harness import Bench, Figure

TARGET = 100_000
_QUESTIONS = {"scores": lambda detector, user: detector.scores([user]), "user": firstlight.Detector.user}


def run(bench: Bench) -> Iterator[Figure]:
    log = pl.read_parquet(bench.log("delicious", "parquet", planted=100))
    count = min(len(log) // 4, 2_000_000)
    history, latest = log.head(-count), log.tail(count)
    rows, records, asked = latest.rows(), latest.to_dicts(), min(count, 20_000)
    run_flow(log.head(20_000).to_dicts())  # loads the kernels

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

    def asking(question: Callable[[firstlight.Detector, str], object], detector: firstlight.Detector) -> None:
        for row in rows[:asked]:
            detector.add(*row)
            question(detector, row[0])

    yield rate("Detector.add", one_at_a_time, at_least=TARGET)
    yield rate("Detector.add_record", as_records, at_least=TARGET)
    yield rate("Detector.add_table", lambda detector: detector.add_table(latest))
    for name, question in _QUESTIONS.items():
        yield rate(f"Detector.add, with `{name}` after each", partial(asking, question), asked, at_least=20_000)
    yield Figure("Bytewax operator", count / run_flow(records), "events/s", detail=f"{count:,} dictionaries")


def run_flow(records: list[dict], **settings: object) -> float:
    """Returns the seconds that it took."""
    flow = Dataflow("benchmark")
    found = firstlight.detect("detect", op.input("records", flow, TestingSource(records, batch_size=1000)), **settings)
    op.output("alerts", found.alerts, TestingSink([]))
    began_at = time.perf_counter()
    run_main(flow)
    return time.perf_counter() - began_at
