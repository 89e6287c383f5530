"""How evenly the processes of a live run share catching up on 8 partitions. It goes by CPU time."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from scripts.kafka import Broker

from ..harness import Bench, Figure, apart
from ..live_network import LOOPBACK, networks
from ..live_rig import fill, until_live
from .cluster import shares_of_one

_PARTITIONS = 8


def run(bench: Bench) -> Iterator[Figure]:
    log, folder = bench.log("delicious", "parquet"), bench.scratch / "broker"
    with Broker(folder) as broker:
        for topic, rows in (("events", None), ("sample", 100_000)):
            broker.create_topic(topic, _PARTITIONS)
            apart(_fill, broker.address, topic, log, rows)
        for size in (1, 2):  # compiles the kernels
            until_live(LOOPBACK.hosts(size), broker.address, "sample", bench.scratch / f"warm{size}")
        broker.stop()

    for network in networks():
        with Broker(folder, host=network.broker_host) as broker:
            runs, figures = {}, set()
            for size in (1, 4, 8) if network is LOOPBACK else (1, 4):
                states = (bench.scratch / f"{network.name} {size} {turn}" for turn in range(bench.repeats))
                ended = [until_live(network.hosts(size), broker.address, "events", state) for state in states]
                runs[size] = [each.timings for each in ended]
                figures |= {each.figures for each in ended}
            broker.stop()
        if len(figures) > 1:
            raise RuntimeError(f"a cluster's totals are not those of one process: {figures}")
        yield from figures_of(f"Catching up {network.name}", runs)


def figures_of(name: str, runs: dict) -> list[Figure]:
    """`runs` are by the number of processes."""
    alone = [timing for (timing,) in runs[1]]
    of_four = shares_of_one(f"{name}, 4 processes", runs[4], alone, 0.5, 1.7, 0.35)
    return of_four + (shares_of_one(f"{name}, 8 processes", runs[8], alone, of_four[0].value) if 8 in runs else [])


def _fill(brokers: str, topic: str, log: Path, rows: int | None) -> None:
    fill(brokers, topic, pl.read_parquet(log, n_rows=rows).drop("rating"), _PARTITIONS)
