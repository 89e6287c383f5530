"""What forecasts add to a replay."""

from collections.abc import Iterator

from ..harness import SURPRISAL_ONLY, Bench, Figure, ratio


def run(bench: Bench) -> Iterator[Figure]:
    # The first has many items to forecast, and the second many links to few items.
    for shape, suffix, at_most in (("delicious", "csv", 3.0), ("netflix", "parquet", None)):
        log = bench.log(shape, suffix)
        with_forecasts = bench.replay(log, "--rising", *SURPRISAL_ONLY)
        yield ratio(f"Replay with forecasts over DuckDB, {shape}", with_forecasts, bench.duckdb(log), at_most)
        yield ratio(
            f"Replay with forecasts over one without, {shape}", with_forecasts, bench.replay(log, *SURPRISAL_ONLY)
        )
