"""A default replay beside Flink SQL, which only drops repeats and counts degrees. It runs only if asked:

python3 -m venv .cache/flink && .cache/flink/bin/pip install apache-flink
FLINK_PYTHON=.cache/flink/bin/python python3 scripts/run.py python -m benchmarks flink
"""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..harness import Bench, Figure, apart, ratio, wait_for

_LEAST_DEGREE = 500


def run(bench: Bench) -> Iterator[Figure]:
    python = os.environ.get("FLINK_PYTHON")
    if not (python and shutil.which("java")):
        lack = "Java is not installed" if python else "FLINK_PYTHON does not name a Python that has apache-flink"
        print(f"| Skipped: {lack} | | | |")
        return
    log, parts, printed = bench.log("delicious"), bench.scratch / "parts", bench.scratch / "degrees.txt"
    expected = apart(_split_and_count, log, parts)
    bench.replay(log, repeats=1)  # compiles the kernels
    ours = bench.replay(log)
    with printed.open("w") as out:
        command = [python, Path(__file__).parent.parent / "flink_baseline.py", parts, str(_LEAST_DEGREE)]
        started = time.perf_counter()
        flink = wait_for(process := subprocess.Popen(command, stdout=out), started)
    if process.returncode:
        raise RuntimeError("Flink failed")
    found = {item: int(degree) for item, degree in re.findall(r"\+[IU]\[(.+), (\d+)\]", printed.read_text())}
    if not found or found != expected:
        raise RuntimeError(f"Flink's {len(found):,} largest degrees are not the log's {len(expected):,}")
    yield ratio("delicious.csv: time against Flink SQL", ours, flink, at_most=1)
    detail = f"{ours.cpu_seconds:.1f} s against {flink.cpu_seconds:.1f} s; its {len(found):,} largest degrees are right"
    yield Figure("The same in CPU time", ours.cpu_seconds / flink.cpu_seconds, detail=detail)


def _split_and_count(log: Path, parts: Path) -> dict[str, int]:
    """Flink reads a CSV file on one thread, so it is given a file for each core. Returns the largest degrees."""
    table = pl.read_csv(log)
    parts.mkdir()
    for number, part in enumerate(table.iter_slices(-(-len(table) // os.cpu_count()))):
        part.write_csv(parts / f"{number}.csv", include_header=False)
    degrees = table.group_by("item").agg(degree=pl.col("user").n_unique())
    return dict(degrees.filter(pl.col("degree") >= _LEAST_DEGREE).rows())
