"""A replay with awards, against the baseline, which finds only discoverers."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..harness import SURPRISAL_ONLY, Bench, Figure, apart, ratio
from ..logs import SHAPES

AWARDS = 150
AWARD_WAIT_S = 100 * 86_400


def run(bench: Bench) -> Iterator[Figure]:
    for shape, suffix in ("amazon", "csv"), ("netflix", "parquet"):
        log = bench.log(shape, suffix)
        awards = "--awards", apart(_write_awards, log, bench.scratch / "awards.csv")
        ours, theirs, without = bench.by_turns(
            bench.replay_command(log, *awards, *SURPRISAL_ONLY),
            bench.duckdb_command(log),
            bench.replay_command(log, *SURPRISAL_ONLY),
        )
        yield ratio(f"Replay with awards over DuckDB, {shape}", ours, theirs, 6)
        more_bytes = (ours.peak_mb - without.peak_mb) * 2**20 / SHAPES[shape].scaled(bench.scale).events
        yield Figure(
            f"Memory that awards add, {shape}", more_bytes, "bytes a rating", detail=f"{ours} against {without}"
        )
        with_growth = bench.by_turns(bench.replay_command(log, *awards), bench.duckdb_command(log, "--growth"))
        yield ratio(f"Default replay with awards over DuckDB with growth, {shape}", *with_growth, 6)


def _write_awards(log: Path, path: Path) -> Path:
    """Items taken at random, each awarded some time after its first rating."""
    events = pl.scan_parquet(log) if log.suffix == ".parquet" else pl.scan_csv(log)
    dated = events.group_by("item").agg(pl.min("timestamp") + AWARD_WAIT_S).sort("item").collect(engine="streaming")
    dated.sample(AWARDS, seed=0).write_csv(path)
    return path
