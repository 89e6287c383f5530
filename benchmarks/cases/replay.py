"""A whole replay, start-up and output included, beside DuckDB's one final answer."""

import sys
from collections.abc import Iterator
from pathlib import Path

from ..harness import FIRSTLIGHT, SURPRISAL_ONLY, Bench, Figure, ratio

_LIBRARIES = "import bytewax.operators, click, msgspec, numba, polars, pyarrow"
_TARGETS = {("delicious", "csv"): 0.6, ("delicious", "jsonl"): 0.7, ("netflix", "parquet"): 0.5}  # for surprisal alone


def run(bench: Bench) -> Iterator[Figure]:
    one_row = bench.scratch / "one.csv"
    one_row.write_text("user,item,timestamp\na,b,1600000000\n")
    for log in one_row, bench.log("amazon", planted=20), bench.log("delicious"):  # compiles the kernels
        for flags in (), SURPRISAL_ONLY:
            bench.replay(log, *flags, repeats=1)
    yield Figure("`--help`", bench.time([FIRSTLIGHT, "--help"]).seconds, "s", at_most=0.3)
    start_up = bench.by_turns(bench.replay_command(one_row), [sys.executable, "-c", _LIBRARIES])
    yield ratio("One row, against only importing the libraries", *start_up)

    for saving, target in _TARGETS.items():
        yield from _against_duckdb(bench, bench.log(*saving), 0.5, target)
    yield from _against_duckdb(bench, bench.log("amazon"))
    for log in bench.own_logs:
        yield from _against_duckdb(bench, log, 1)


def _against_duckdb(
    bench: Bench, log: Path, with_growth: float | None = None, surprisal_alone: float | None = None
) -> Iterator[Figure]:
    rules = ("default", (), ["--growth"], with_growth), ("adjusted", SURPRISAL_ONLY, (), surprisal_alone)
    for rule, flags, question, target in rules:
        ours, duckdb = bench.by_turns(bench.replay_command(log, *flags), bench.duckdb_command(log, *question))
        yield ratio(f"{log.name}, {rule} rule: time", ours, duckdb, target)
        yield Figure(f"{log.name}, {rule} rule: peak memory", ours.peak_mb / duckdb.peak_mb, at_most=target and 1)
