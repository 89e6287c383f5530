"""Ten times the events, lopsided logs, and more workers and processes, up to 100 million links."""

import json
from collections.abc import Iterator
from pathlib import Path

from ..clusters import on_loopback, run_on
from ..harness import Bench, Figure, Timing, median, ratio

_LARGE = 11.5  # times the delicious shape, which makes just over 100 million links


def run(bench: Bench) -> Iterator[Figure]:
    bench.replay(bench.log("amazon", planted=20), "--workers", 2, repeats=1)  # compiles the kernels
    for hog in ("user", "item", None):
        name, options = (f"one {hog} has half", {"hog": hog}) if hog else ("usual", {})
        size = _LARGE / 2 if hog == "item" else _LARGE  # the 55 million users of the full size do not fit in 24 GB
        usual, large = (bench.log("delicious", "parquet", scale=scale, **options) for scale in (size / 10, size))
        base, tenfold = bench.replay(usual), bench.replay(large, repeats=1)
        yield ratio(f"Ten times the events, {name}: time", tenfold, base, 12)
        yield Figure(f"Ten times the events, {name}: memory", tenfold.peak_mb / base.peak_mb, at_most=10)

    summary = json.loads((bench.scratch / "out" / "summary.json").read_text())
    counts = ", ".join(f"{summary[name]:,} {name}" for name in ("links", "users", "items"))
    yield Figure("Peak memory a link", tenfold.peak_mb * 2**20 / summary["links"], "bytes", detail=counts)
    one, two = _one_and_two_workers(bench, large)
    yield ratio("Two workers against one", two, one, 1)
    peaks = [each.peak_mb for each in run_on(on_loopback(2), ["replay", large, "--out", bench.scratch / "out"])]
    detail = f"{peaks[0]:,.0f} and {peaks[1]:,.0f} MB against {tenfold.peak_mb:,.0f} MB"
    yield Figure("Two processes: the larger's memory", max(peaks) / tenfold.peak_mb, at_most=0.65, detail=detail)


def _one_and_two_workers(bench: Bench, log: Path) -> list[Timing]:
    """By turns, since the two are closer together than the machine's speed stays."""
    turns = [[bench.replay(log, "--workers", workers, repeats=1) for workers in (1, 2)] for _ in range(bench.repeats)]
    return [median(timings) for timings in zip(*turns, strict=True)]
