"""A live feed of short-lived items and users, for ten times its retention: memory and disk must level off."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from firstlight.stream.storage.manifest import read_manifest
from scripts.kafka import Broker

from ..harness import Bench, Figure
from ..live_rig import LIVE, Run, fill
from ..logs import START_S

_RETAIN_S = 30 * 86_400
_EVENTS = 4_000_000  # in each period of retention
_EVENTS_PER_ITEM, _EVENTS_PER_USER = 20, 10
_ITEM_LIFE, _USER_LIFE = 0.05, 0.2  # on average, in periods


def run(bench: Bench) -> Iterator[Figure]:
    events, state, sizes = max(10_000, int(_EVENTS * bench.scale)), bench.scratch / "state", {}
    flags = ["--retain", f"{_RETAIN_S}s", "--no-stdout", "--checkpoint-every", "1s"]
    with Broker(bench.scratch / "broker") as broker:
        broker.create_topic("events", 6)
        with Run(broker.address, "events", state, *flags) as engine:
            engine.wait_for(LIVE)
            for period in range(10):
                fill(broker.address, "events", _period(period, events), 6)
                _wait_until_at_rest(engine, state, (period + 1) * events)
                disk = sum(file.stat().st_size for file in state.rglob("*") if file.is_file())
                sizes[period + 1] = {"Memory": psutil.Process(engine.process.pid).memory_info().rss, "Disk": disk}
    for name in ("Memory", "Disk"):
        early, late = sizes[3][name] / 2**20, sizes[10][name] / 2**20
        detail = f"{late:,.1f} MB against {early:,.1f} MB, at {events:,} events a period"
        yield Figure(f"{name} after ten periods, against three", late / early, at_most=1.25, detail=detail)


def _period(period: int, events: int) -> pl.DataFrame:
    """Items and users are numbered by birth, and each event goes to ones that were born a little earlier."""
    rng = np.random.default_rng(period)
    moment = period + np.sort(rng.uniform(size=events))
    item = (moment - rng.exponential(_ITEM_LIFE, events)) * events // _EVENTS_PER_ITEM
    user = (moment - rng.exponential(_USER_LIFE, events)) * events // _EVENTS_PER_USER
    table = pl.DataFrame({"user": user, "item": item, "timestamp": START_S + moment * _RETAIN_S}).cast(pl.Int64)
    return table.with_columns(user=pl.format("m{}", "user"), item=pl.format("page-{}.example.net", "item"))


def _wait_until_at_rest(engine: Run, state: Path, records: int) -> None:
    """Until every record is in a checkpoint, and the folder has stopped changing."""
    before = None
    while (stored := read_manifest(state)) != before or records > sum(
        sum(topic.offsets.values()) for topic in stored.progress.topics.values()
    ):
        if engine.process.poll() is not None:
            raise RuntimeError(f"the run ended:\n{engine.log}")
        before = stored
        time.sleep(2)
