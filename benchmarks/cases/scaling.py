"""Ten times the events, lopsided logs, and more workers and processes, up to 100 million links."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from scripts.kafka import free_port

from ..harness import FIRSTLIGHT, Bench, Figure, ratio, wait_for_peak_mb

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
    yield ratio("Two workers against one", bench.replay(large, "--workers", 2, repeats=1), tenfold, 1)
    peaks = _cluster_peaks_mb(large, bench.scratch / "out")
    detail = f"{peaks[0]:,.0f} and {peaks[1]:,.0f} MB against {tenfold.peak_mb:,.0f} MB"
    yield Figure("Two processes: the larger's memory", max(peaks) / tenfold.peak_mb, at_most=0.65, detail=detail)


def _cluster_peaks_mb(log: Path, out: Path) -> list[float]:
    addresses = ",".join(f"127.0.0.1:{free_port()}" for _ in range(2))
    command = [FIRSTLIGHT, "replay", log, "--out", out, "--addresses", addresses, "--process-id"]
    processes = [subprocess.Popen([*command, number], stdout=subprocess.DEVNULL) for number in "01"]
    peaks = [wait_for_peak_mb(process) for process in processes]
    if any(process.returncode for process in processes):
        raise RuntimeError("the cluster failed")
    return peaks
