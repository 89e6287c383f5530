"""A whole backtest, report included, against a default replay of the same log, and on 100 million links."""

from collections.abc import Iterator
from pathlib import Path

import orjson

from ..harness import FIRSTLIGHT, Bench, Figure, ratio

_LARGE_SCALE = 11.5  # of delicious, a twentieth of whose events are repeats


def run(bench: Bench) -> Iterator[Figure]:
    out = bench.scratch / "backtest"

    def backtest(log: Path) -> list[object]:
        return [FIRSTLIGHT, "backtest", log, "--out", out]

    bench.time(backtest(bench.log("amazon", planted=20)), repeats=1)  # compiles what is not cached
    for log in bench.log("delicious"), bench.log("netflix", "parquet"), *bench.own_logs:
        timings = bench.by_turns(backtest(log), bench.replay_command(log))
        yield ratio(f"{log.name}: a backtest against a replay", *timings, at_most=5)

    large = bench.time(backtest(bench.log("delicious", "parquet", scale=_LARGE_SCALE)), repeats=1)
    name = f"A backtest of {orjson.loads((out / 'summary.json').read_bytes())['links']:,} links"
    yield Figure(f"{name}: time", large.seconds, "s")
    yield Figure(f"{name}: peak memory", large.peak_mb, "MB", at_most=22_000, detail="to fit a machine of 24 GB")
