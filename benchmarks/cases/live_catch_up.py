"""Catching up on a topic with checkpoints on, against a bare consumer and a plain Bytewax flow."""

import subprocess
import sys
from collections.abc import Iterator
from statistics import median

import polars as pl

from scripts.kafka import Broker

from ..harness import Bench, Figure
from ..live_rig import LIVE, Run, fill


def run(bench: Bench) -> Iterator[Figure]:
    log = pl.read_parquet(bench.log("delicious", "parquet")).drop("rating")
    sample = log.head(2_000_000)  # the plain flow slows as its keys grow, so this flatters it
    with Broker(bench.scratch / "broker") as broker:
        for topic, table in (("events", log), ("sample", sample)):
            broker.create_topic(topic, 6)
            fill(broker.address, topic, table, 6)
        _our_rate(bench, broker, "sample", len(sample), "warm-up")  # compiles the kernels
        pairs = [
            (_baseline("bare", broker, "events", len(log)), _our_rate(bench, broker, "events", len(log), f"run-{turn}"))
            for turn in range(bench.repeats)
        ]
        plain = _baseline("bytewax", broker, "sample", len(sample))
    bare, ours = map(median, zip(*pairs, strict=True))
    detail = f"{ours:,.0f} events/s over {len(log):,} events, against "
    yield Figure("Catch-up, against a bare consumer", ours / bare, at_least=0.75, detail=f"{detail}{bare:,.0f}")
    yield Figure("Catch-up, against per-event Bytewax", ours / plain, at_least=20, detail=f"{detail}{plain:,.0f}")


def _our_rate(bench: Bench, broker: Broker, topic: str, records: int, state: str) -> float:
    """From the first fetch until everything has been scored and is in a committed checkpoint."""
    with Run(broker.address, topic, bench.scratch / state, "--no-stdout") as engine:
        engine.wait_for(LIVE)
        engine.stop()
        return records / (engine.wait_for("Stopped with a checkpoint") - engine.wait_for("Holding alerts"))


def _baseline(name: str, broker: Broker, topic: str, records: int) -> float:
    command = [sys.executable, "-m", "benchmarks.live_baselines", name, broker.address, topic, str(records)]
    return float(subprocess.check_output(command))
