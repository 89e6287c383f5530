"""`explain` and `picks` as whole commands, while a run holds 100 million links and takes in more."""

import subprocess
import time
from collections.abc import Iterator

import polars as pl

from scripts.kafka import Broker

from ..harness import FIRSTLIGHT, Bench, Figure
from ..live_rig import LIVE, RATE, Run, later_load
from .restart import large_log

_LOAD_S = 60


def run(bench: Bench) -> Iterator[Figure]:
    log, state = large_log(bench), bench.scratch / "state"
    bench.replay(log, "--state", state, repeats=1)
    users = pl.read_ndjson(bench.scratch / "out" / "users.jsonl")
    load = later_load(pl.scan_csv(log), _LOAD_S, bench.scratch / "load.parquet")
    commands = {
        "explain, a discoverer": ["explain", users.sort("surprisal")["user"][-1]],
        f"explain, the busiest user, of {users['links'].max():,} links": ["explain", users.sort("links")["user"][-1]],
        "picks": ["picks"],
    }
    with Broker(bench.scratch / "broker") as broker:
        broker.create_topic("events", 6)
        with Run(broker.address, "events", state, "--no-stdout") as engine:
            engine.wait_for(LIVE)
            publish = [FIRSTLIGHT, "publish", load, "--brokers", broker.address, "--topic", "events", "--rate", RATE]
            with subprocess.Popen(list(map(str, publish)), stdout=subprocess.DEVNULL) as publisher:
                time.sleep(2)
                timings = {name: bench.time([FIRSTLIGHT, *words, "--state", state]) for name, words in commands.items()}
                if publisher.poll() is not None:
                    raise RuntimeError("the load ended before the commands did")
                publisher.kill()
    detail = f"{users['links'].sum():,} links held, {RATE:,} events/s"
    for name, timing in timings.items():
        yield Figure(name, timing.seconds, "s", at_most=2, detail=detail)
