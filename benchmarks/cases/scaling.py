"""Ten times the events, lopsided logs, and more workers and processes, up to 100 million links."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from scripts.kafka import free_port

from ..harness import FIRSTLIGHT, Bench, Figure, Timing, median, ratio, wait_for

_LARGE = 11.5  # times the delicious shape, which makes just over 100 million links


def run(bench: Bench) -> Iterator[Figure]:
    bench.replay(bench.log("amazon", planted=20), "--workers", 2, repeats=1)  # compiles the kernels
    for hog in ("user", "item", None):
        name, options = (f"one {hog} has half", {"hog": hog}) if hog else ("usual", {})
        usual, large = (bench.log("delicious", "parquet", scale=scale, **options) for scale in (_LARGE / 10, _LARGE))
        base, tenfold = bench.replay(usual), bench.replay(large, repeats=1)
        yield ratio(f"Ten times the events, {name}: time", tenfold, base, 12)
        yield Figure(f"Ten times the events, {name}: memory", tenfold.peak_mb / base.peak_mb, at_most=10)

    summary = json.loads((bench.scratch / "out" / "summary.json").read_text())
    size = ", ".join(f"{summary[name]:,} {name}" for name in ("links", "users", "items"))
    yield Figure("Peak memory a link", tenfold.peak_mb * 2**20 / summary["links"], "bytes", detail=size)
    one, two = _one_and_two_workers(bench, large)
    yield ratio("Two workers against one", two, one, 1)
    peaks = [each.peak_mb for each in _on_two_processes(large, bench.scratch / "out")]
    detail = f"{peaks[0]:,.0f} and {peaks[1]:,.0f} MB against {tenfold.peak_mb:,.0f} MB"
    yield Figure("Two processes: the larger's memory", max(peaks) / tenfold.peak_mb, at_most=0.65, detail=detail)
    first, second = (
        each.cpu_seconds for each in _on_two_processes(bench.log("delicious", "jsonl"), bench.scratch / "out")
    )
    detail = f"{first:.1f} and {second:.1f} s"
    yield Figure("Two processes on JSON Lines: process 0's share of the CPU", first / (first + second), detail=detail)


def _one_and_two_workers(bench: Bench, log: Path) -> list[Timing]:
    """By turns, since the two are closer together than the machine's speed stays."""
    turns = [[bench.replay(log, "--workers", workers, repeats=1) for workers in (1, 2)] for _ in range(bench.repeats)]
    return [median(timings) for timings in zip(*turns, strict=True)]


def _on_two_processes(log: Path, out: Path) -> list[Timing]:
    addresses = ",".join(f"127.0.0.1:{free_port()}" for _ in range(2))
    command = [FIRSTLIGHT, "replay", log, "--out", out, "--addresses", addresses, "--process-id"]
    started = time.perf_counter()
    processes = [subprocess.Popen([*command, number], stdout=subprocess.DEVNULL) for number in "01"]
    timings = [wait_for(process, started) for process in processes]
    if any(process.returncode for process in processes):
        raise RuntimeError("the cluster failed")
    return timings
