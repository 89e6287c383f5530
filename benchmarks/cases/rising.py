"""What forecasts add to a default replay, alone and in a cluster."""

from collections.abc import Iterator

from ..clusters import on_loopback, run_on
from ..harness import Bench, Figure, ratio
from .cluster import shares_of_one

_RESULTS = "forecasts.jsonl", "forecast_outcomes.jsonl", "alerts.jsonl", "users.jsonl"


def run(bench: Bench) -> Iterator[Figure]:
    # The first has many items to forecast, and the second many links to few items.
    for shape, suffix in ("delicious", "csv"), ("netflix", "parquet"):
        log, out = bench.log(shape, suffix), bench.scratch / "cluster"
        without, alone = bench.by_turns(bench.replay_command(log), bench.replay_command(log, "--rising"))
        yield ratio(f"Replay with forecasts over one without, {shape}", alone, without, 1.5)

        cluster = run_on(on_loopback(4), ["replay", log, "--out", out, "--rising"])
        if any((out / each).read_bytes() != (bench.scratch / "out" / each).read_bytes() for each in _RESULTS):
            raise RuntimeError("the cluster's forecasts are not those of one process")
        yield from shares_of_one(f"Forecasts on {shape}, 4 processes", [cluster], [alone])
