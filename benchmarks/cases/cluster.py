"""How evenly the processes of a cluster share a replay. It goes by CPU time, so it needs no core for each."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from statistics import median

from ..clusters import Hosts, can_make_namespaces, in_namespaces, on_loopback, run_on
from ..harness import Bench, Figure, Timing

_LOGS = {"netflix as Parquet": ("netflix", "parquet"), "delicious as JSON Lines": ("delicious", "jsonl")}
_RESULTS = "users.jsonl", "alerts.jsonl"


def run(bench: Bench) -> Iterator[Figure]:
    out, alone_out = bench.scratch / "cluster", bench.scratch / "out"
    for name, saving in _LOGS.items():
        # Compiles the kernels. Shuffled, since a cluster loads even a sorted log out of order.
        run_on(on_loopback(2), ["replay", bench.log(*saving, scale=0.02, shuffled=True), "--out", out])
        log = bench.log(*saving)
        alone = [bench.replay(log, repeats=1) for _ in range(bench.repeats)]

        def timed(hosts: Hosts, log: Path = log) -> list[list[Timing]]:
            runs = [run_on(hosts, ["replay", log, "--out", out]) for _ in range(bench.repeats)]
            if any((out / each).read_bytes() != (alone_out / each).read_bytes() for each in _RESULTS):
                raise RuntimeError("the cluster's scores or alerts are not those of one process")
            return runs

        of_four = shares_of_one(f"{name}, 4 processes", timed(on_loopback(4)), alone, 0.5, 1.7, 0.35)
        yield from of_four
        yield from shares_of_one(f"{name}, 8 processes", timed(on_loopback(8)), alone, of_four[0].value)
        if can_make_namespaces():
            with in_namespaces(4) as hosts:
                yield from shares_of_one(f"{name}, 4 in namespaces", timed(hosts), alone, 0.5, 1.7, 0.35)


def shares_of_one(name: str, runs: list[list[Timing]], alone: list[Timing], *targets: float) -> list[Figure]:
    """Each is the median of the runs, against that of one process."""
    measures = {
        "the busiest one's CPU time": (lambda run: max(each.cpu_seconds for each in run), "{:.1f} s"),
        "the CPU time of all": (lambda run: sum(each.cpu_seconds for each in run), "{:.1f} s"),
        "the largest one's memory": (lambda run: max(each.peak_mb for each in run), "{:,.0f} MB"),
    }
    figures = []
    for (what, (of, form)), target in zip_longest(measures.items(), targets):
        ours, one = median(map(of, runs)), median(of([each]) for each in alone)
        detail = f"{form.format(ours)} against {form.format(one)}"
        figures.append(Figure(f"{name}: {what}", ours / one, at_most=target, detail=detail))
    return figures
