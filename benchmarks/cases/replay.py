"""A whole replay, start-up and output included, beside DuckDB's one final answer."""

import sys
from collections.abc import Iterator

from ..harness import FIRSTLIGHT, SURPRISAL_ONLY, Bench, Figure, ratio
from ..logs import SHAPES

_FROM_PYTHON = "import sys, firstlight; firstlight.replay(sys.argv[1])"


def run(bench: Bench) -> Iterator[Figure]:
    small = bench.log("delicious", scale=100_000 / SHAPES["delicious"].events / bench.scale)
    bench.replay(bench.log("amazon", planted=20), repeats=1)  # compiles the kernels
    yield Figure("`--help`", bench.time([FIRSTLIGHT, "--help"]).seconds, "s", at_most=0.3)
    yield Figure("100,000 events", bench.replay(small).seconds, "s", at_most=2)
    yield Figure("100,000 events, from Python", bench.time([sys.executable, "-c", _FROM_PYTHON, small]).seconds, "s")

    for shape, suffix, target in (("delicious", "csv", 0.7), ("delicious", "jsonl", 0.7), ("netflix", "parquet", 0.5)):
        name, log, shuffled = f"{shape}.{suffix}", bench.log(shape, suffix), bench.log(shape, suffix, shuffled=True)
        for rule, flags, question, at_most in (
            ("adjusted", SURPRISAL_ONLY, (), target),
            ("default", (), ["--growth"], 1),
        ):
            duckdb, ours = bench.duckdb(log, *question), bench.replay(log, *flags)
            yield ratio(f"{name}, {rule} rule: time against DuckDB", ours, duckdb, at_most)
            yield Figure(f"{name}, {rule} rule: peak memory against DuckDB", ours.peak_mb / duckdb.peak_mb, at_most=1)
        yield ratio(f"{name}: shuffled against sorted", bench.replay(shuffled), ours, 1.3)
        yield ratio(f"{name}: 1,000 ticks against 100", bench.replay(log, "--ticks", 1000), ours, 1.5)
        yield ratio(f"{name}: two workers against one", bench.replay(log, "--workers", 2), ours)
        yield ratio(f"{name}: Python against the command", bench.time([sys.executable, "-c", _FROM_PYTHON, log]), ours)

    log = bench.log("amazon")
    yield ratio("amazon.csv: time against DuckDB", bench.replay(log), bench.duckdb(log, "--growth"))
