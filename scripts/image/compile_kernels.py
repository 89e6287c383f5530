"""Runs the usual commands on a small log, which leaves their kernels in numba's cache."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from confluent_kafka import Producer

import firstlight


def usual_commands(folder: Path) -> Iterator[str]:
    """To be run in this folder, each before the next is asked for."""
    events = firstlight.simulate(users=300, steps=1500).log.with_columns(rating=pl.int_range(pl.len()) % 5 + 1)
    events.write_csv(folder / "ratings.csv")
    events.group_by("item").len().top_k(50, by=["len", "item"]).select("item").write_csv(folder / "awards.csv")
    branches = "--awards awards.csv --rising --horizon 30d"
    yield "replay ratings.csv --out plain"
    yield f"replay ratings.csv {branches} --state state --out out"

    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})  # librdkafka's own broker, on loopback
    (broker,) = producer.list_topics(timeout=30).brokers.values()
    producer.produce("events", json.dumps({"user": "new", "item": "new", "timestamp": int(time.time()), "rating": 5}))
    producer.flush(30)
    run = f"run --brokers {broker.host}:{broker.port} --topic events --state state --stop-at-end"
    yield f"{run} {branches}"
    yield "explain new --state state"
    yield f"{run} --retain 100y --workers 2"


if __name__ == "__main__":
    program = Path(sys.executable).with_name("firstlight")
    with TemporaryDirectory() as scratch:
        subprocess.run([program, "demo"], cwd=scratch, check=True)
        for command in usual_commands(Path(scratch)):
            subprocess.run([program, *command.split()], cwd=scratch, check=True)
