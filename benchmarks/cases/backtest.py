"""A whole backtest, report included, against DuckDB's one pass over the same log."""

from collections.abc import Iterator

from ..harness import FIRSTLIGHT, Bench, Figure, ratio


def run(bench: Bench) -> Iterator[Figure]:
    backtest, out = [FIRSTLIGHT, "backtest"], ["--out", bench.scratch / "backtest"]
    bench.time([*backtest, bench.log("delicious", scale=0.01), *out], repeats=1)  # compiles what is not cached
    log = bench.log("delicious")
    yield ratio("backtest, delicious CSV", bench.time([*backtest, log, *out], repeats=1), bench.duckdb(log), at_most=20)
