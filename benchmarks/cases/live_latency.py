"""From an event to its alert, both on Kafka, under load and with checkpoints on; and the cost of doing nothing."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
import psutil

from scripts.kafka import Broker

from ..harness import Bench, Figure
from ..live_rig import LIVE, RATE, Run, alerting_users, later_load, trigger_latencies_ms


def run(bench: Bench) -> Iterator[Figure]:
    seconds = max(10, 60 * bench.scale)
    history, alerts = bench.log("delicious", "parquet", planted=100), bench.scratch / "alerts.jsonl"
    load = later_load(pl.scan_parquet(history), seconds, bench.scratch / "load.parquet")
    flags = ["--backfill", history, "--alerts-topic", "alerts", "--alerts-file", alerts, "--picks-per-day", 1000]
    with Broker(bench.scratch / "broker") as broker:
        broker.create_topic("events", 6)
        broker.create_topic("alerts")
        with Run(broker.address, "events", bench.scratch / "state", *flags) as engine:
            engine.wait_for(LIVE)
            time.sleep(2)
            idle_share = psutil.Process(engine.process.pid).cpu_percent(seconds / 3)
            latencies = trigger_latencies_ms(broker, load, alerting_users(alerts), seconds)
    detail = (
        f"{len(latencies):,} triggers at {RATE:,} events/s: "
        f"median {np.median(latencies):.1f} ms, longest {latencies.max():.0f} ms"
    )
    yield Figure("Event to alert, p99", np.quantile(latencies, 0.99), "ms", at_most=100, detail=detail)
    yield Figure("Idle CPU", idle_share, "% of a core", at_most=10, detail=f"over {seconds / 3:.0f} s")
