"""A replay with awards, against the baseline's single table of discoverers."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..harness import SURPRISAL_ONLY, Bench, Figure, ratio

AWARDS = 150
AWARD_WAIT_S = 100 * 86_400


def run(bench: Bench) -> Iterator[Figure]:
    for shape, suffix, at_most in ("amazon", "csv", None), ("netflix", "parquet", 6):
        log = bench.log(shape, suffix)
        awards = _write_awards(log, bench.scratch / "awards.csv")
        yield ratio(
            f"replay with awards / DuckDB, {shape}",
            bench.replay(log, "--awards", awards, *SURPRISAL_ONLY),
            bench.duckdb(log),
            at_most,
        )


def _write_awards(log: Path, path: Path) -> Path:
    """Items taken at random, each awarded some time after its first rating."""
    events = pl.scan_parquet(log) if log.suffix == ".parquet" else pl.scan_csv(log)
    dated = events.group_by("item").agg(pl.min("timestamp") + AWARD_WAIT_S).sort("item").collect(engine="streaming")
    dated.sample(AWARDS, seed=0).write_csv(path)
    return path
