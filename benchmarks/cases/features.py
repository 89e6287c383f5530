"""Point-in-time features for rows that each have a user, an item and a time of their own."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ..harness import FIRSTLIGHT, Bench, Figure, Timing, apart, ratio

ROWS = 1_000_000


def run(bench: Bench) -> Iterator[Figure]:
    log, rows = bench.log("delicious"), int(ROWS * bench.scale)

    def features(count: int, *flags: str) -> Timing:
        at = bench.scratch / "rows.parquet"
        apart(_write_rows, log, count, at)
        return bench.time([FIRSTLIGHT, "features", log, "--at", at, "--out", bench.scratch / "out.parquet", *flags])

    replay, usual = bench.replay(log), features(rows)
    yield ratio(f"{rows:,} rows over a default replay", usual, replay, at_most=2.0)
    few, many = features(1000), features(10 * rows)
    added = [each.cpu_seconds - few.cpu_seconds for each in (usual, many)]
    detail = f"{added[1]:.2f} s against {added[0]:.2f} s of CPU time beyond that of 1,000 rows; in all {many}"
    yield Figure("What ten times the rows add", added[1] / added[0], at_most=10.0, detail=detail)
    yield ratio("With forecasts, over a replay with them", features(rows, "--rising"), bench.replay(log, "--rising"))


def _write_rows(log: Path, count: int, to: Path) -> None:
    """Events of the log in no order, each moved by up to a second."""
    rows = pl.read_csv(log, columns=["user", "item", "timestamp"]).sample(count, with_replacement=True, seed=0)
    time_ns = pl.col("timestamp") * 10**9 + np.random.default_rng(0).integers(0, 10**9, count)
    rows.with_columns(time_ns.cast(pl.Datetime("ns"))).write_parquet(to)
