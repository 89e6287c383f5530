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
    many = features(10 * rows)
    added = (many.seconds - replay.seconds) / (usual.seconds - replay.seconds)
    yield Figure("What ten times the rows add to a replay, over what they add", added, at_most=10.0, detail=str(many))
    yield ratio("With forecasts, over a replay with them", features(rows, "--rising"), bench.replay(log, "--rising"))


def _write_rows(log: Path, count: int, to: Path) -> None:
    """Events of the log in no order, each moved by up to a second."""
    rows = pl.read_csv(log, columns=["user", "item", "timestamp"]).sample(count, with_replacement=True, seed=0)
    time_ns = pl.col("timestamp") * 10**9 + np.random.default_rng(0).integers(0, 10**9, count)
    rows.with_columns(time_ns.cast(pl.Datetime("ns"))).write_parquet(to)
