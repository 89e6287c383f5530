"""With 100 million links stored: how long a restart takes, and how long checkpoints hold the flow up."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from scripts.kafka import Broker

from ..harness import Bench, Figure
from ..live_rig import LIVE, Run, alerting_users, later_load, trigger_latencies_ms

_NETFLIXES = 3.4  # 128 million events, about a fifth of them repeats


def large_log(bench: Bench) -> Path:
    return bench.log("netflix", scale=_NETFLIXES, planted=max(1, int(60 * bench.scale)))


def run(bench: Bench) -> Iterator[Figure]:
    seconds = max(12, 30 * bench.scale)
    log = large_log(bench)
    state, alerts = bench.scratch / "state", bench.scratch / "alerts.jsonl"
    bench.replay(log, "--state", state, repeats=1)
    replay = bench.replay(log, repeats=1)
    links = orjson.loads((bench.scratch / "out" / "summary.json").read_bytes())["links"]
    load = later_load(pl.scan_csv(log), seconds, bench.scratch / "load.parquet")

    flags = ["--alerts-topic", "alerts", "--alerts-file", alerts, "--picks-per-day", 1000]
    often = ["--checkpoint-every", "1s", "--log-level", "debug"]  # often enough for segments to be merged too
    with Broker(bench.scratch / "broker") as broker:
        broker.create_topic("events", 6)
        broker.create_topic("alerts")
        with Run(broker.address, "events", state, *flags, "--workers", 2) as engine:
            on_two_s = engine.wait_for(LIVE) - engine.started_at
        with Run(broker.address, "events", state, *flags, *often) as engine:
            restart_s = engine.wait_for(LIVE) - engine.started_at
            detail = f"{links:,} links: {restart_s:.2f} s until alerts are live, against {replay.seconds:.2f} s"
            yield Figure("Restart, against a replay from CSV", restart_s / replay.seconds, at_most=0.7, detail=detail)
            detail = f"{on_two_s:.2f} s against {restart_s:.2f} s"
            yield Figure("Restart, two workers against one", on_two_s / restart_s, at_most=1, detail=detail)
            time.sleep(1)
            latencies = trigger_latencies_ms(broker, load, alerting_users(alerts), seconds)
            checkpoints = engine.log.count("Checkpoint of")
    # A trigger is sent every 20 ms, so no pause can be longer than that plus the longest wait for an alert.
    detail = f"{checkpoints} checkpoints, {len(latencies):,} triggers"
    yield Figure("Event to alert at that size, p99", np.quantile(latencies, 0.99), "ms", at_most=100)
    yield Figure("Longest pause of any cause, upper bound", latencies.max() + 20, "ms", at_most=250, detail=detail)
