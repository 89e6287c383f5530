"""Erasing 1,000 users from a live run of 100 million links, under load."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from firstlight.stream.storage.manifest import read_manifest
from scripts.kafka import Broker

from ..harness import FIRSTLIGHT, Bench, Figure, measure
from ..live_rig import LIVE, RATE, Run, alerting_users, later_load, trigger_latencies_ms
from .restart import large_log

_USERS = 1000


def run(bench: Bench) -> Iterator[Figure]:
    seconds = max(6, 70 * bench.scale)
    log = large_log(bench)
    state, alerts, ids = bench.scratch / "state", bench.scratch / "alerts.jsonl", bench.scratch / "users.txt"
    bench.replay(log, "--state", state, repeats=1)
    links = orjson.loads((bench.scratch / "out" / "summary.json").read_bytes())["links"]
    users, stored = _doomed(bench.scratch / "out" / "users.jsonl"), read_manifest(state)
    ids.write_text("\n".join(users))
    load = later_load(pl.scan_csv(log), seconds, bench.scratch / "load.parquet")

    def forget_once_triggers_flow() -> float:
        deadline = time.monotonic() + 120
        while b"trigger-" not in alerts.read_bytes() and time.monotonic() < deadline:
            time.sleep(0.05)
        return measure([FIRSTLIGHT, "forget", "--users-file", ids, "--state", state]).seconds

    flags = ["--alerts-topic", "alerts", "--alerts-file", alerts, "--picks-per-day", 10_000]
    with Broker(bench.scratch / "broker") as broker, ThreadPoolExecutor(1) as thread:
        broker.create_topic("events", 6)
        broker.create_topic("alerts")
        with Run(broker.address, "events", state, *flags) as engine:
            engine.wait_for(LIVE)
            time.sleep(1)
            alerting, forgetting = alerting_users(alerts), thread.submit(forget_once_triggers_flow)
            latencies = trigger_latencies_ms(broker, load, alerting, seconds)
            erasure_s = forgetting.result()
            engine.stop()

    detail = f"{len(users):,} users, {links:,} links in {len(stored.segments)} segments"
    yield Figure("Erasure, until `forget` returns", erasure_s, "s", at_most=60, detail=detail)
    meanwhile = latencies[: int(50 * erasure_s) + 1]  # a trigger is sent every 20 ms
    detail = f"{len(meanwhile):,} triggers at {RATE:,} events/s: longest {meanwhile.max():.0f} ms"
    yield Figure("Event to alert meanwhile, p99", np.quantile(meanwhile, 0.99), "ms", at_most=250, detail=detail)
    files = [file for file in state.rglob("*") if file.is_file()]
    holding = sum(_holds_any(file, users) for file in files)
    yield Figure("Files that still hold an id", holding, "files", at_most=0, detail=f"of {len(files)}")


def _doomed(users_file: Path) -> list[str]:
    """From those with the longest ids, as none of them is the start of another."""
    users = pl.read_ndjson(users_file, schema={"user": pl.String}).filter(pl.col("user").str.starts_with("m"))["user"]
    longest = users.filter(users.str.len_bytes() == users.str.len_bytes().max())
    return longest.sample(min(_USERS, len(longest) // 4), seed=0).to_list()


def _holds_any(file: Path, users: list[str]) -> bool:
    found = re.findall(rb"m\d{%d}" % (len(users[0]) - 1), file.read_bytes())
    return not {user.encode() for user in users}.isdisjoint(found)
