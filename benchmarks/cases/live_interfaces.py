"""As `interfaces`, for a live run: its CPU time to catch up on a topic, and then to answer a round of requests."""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path

import httpx
import polars as pl
import psutil

from scripts.kafka import Broker

from ..harness import Bench, Figure
from ..live_rig import LIVE, Run, fill
from .interfaces import Seconds, as_flags, features_of, figures, untuned_logs

_PARTITIONS, _ASKED = 4, 40
_LISTS = "/", "/api/picks", "/api/categories", "/api/users?order=alerting", "/api/alerts", "/api/search?q=12"


def run(bench: Bench) -> Iterator[Figure]:
    timed: dict[str, list[Seconds]] = {}
    with Broker(bench.scratch / "broker") as broker:
        for name, log in untuned_logs(bench):
            if not timed:
                _time_all(broker, log.head(20_000), bench.scratch)  # compiles the kernels
            timed[name] = [_time_all(broker, log.head(len(log) // part), bench.scratch) for part in (10, 1)]
    yield from figures(timed)


def _time_all(broker: Broker, log: pl.DataFrame, folder: Path) -> Seconds:
    log, kafka, http = log.select(pl.col("user", "item").cast(pl.String), "timestamp"), Seconds(), Seconds()
    for feature, (events, settings) in features_of(log, folder).items():
        broker.create_topic(topic := uuid.uuid4().hex, _PARTITIONS)
        fill(broker.address, topic, events, _PARTITIONS)
        with Run(broker.address, topic, folder / topic, "--no-stdout", "--http", 0, *as_flags(settings)) as engine:
            engine.wait_for(LIVE)
            caught_up = kafka["Kafka", feature] = _cpu_seconds(engine)
            _ask(re.search(r"Serving on (\S+)", engine.log)[1], log.top_k(_ASKED, by="timestamp"))
            http["HTTP", feature] = _cpu_seconds(engine) - caught_up
    return kafka | http


def _ask(address: str, latest: pl.DataFrame) -> None:
    """The latest events' users and items are within any window and retention."""
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        for path in _LISTS:
            client.get(path).raise_for_status()
        for role in "user", "item":
            for each in latest[role]:
                if (answer := client.get(f"/api/{role}", params={"id": each})).status_code != 404:  # un-liked since
                    answer.raise_for_status()


def _cpu_seconds(engine: Run) -> float:
    return sum(psutil.Process(engine.process.pid).cpu_times()[:2])
