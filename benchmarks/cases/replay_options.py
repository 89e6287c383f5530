"""What another order of rows, more ticks, another worker or a call from Python adds to a replay."""

import sys
from collections.abc import Iterator

from ..harness import Bench, Figure, ratio

_FROM_PYTHON = "import sys, firstlight; firstlight.replay(sys.argv[1])"


def run(bench: Bench) -> Iterator[Figure]:
    bench.replay(bench.log("delicious", scale=0.1, shuffled=True), "--workers", 2, repeats=1)  # compiles the kernels
    for saving in ("delicious", "csv"), ("netflix", "parquet"):
        log, shuffled = bench.log(*saving), bench.log(*saving, shuffled=True)
        others = {
            "shuffled against sorted": (bench.replay_command(shuffled), 1.3),
            "1,000 ticks against 100": (bench.replay_command(log, "--ticks", 1000), 1.5),
            "two workers against one": (bench.replay_command(log, "--workers", 2), None),
            "Python against the command": ([sys.executable, "-c", _FROM_PYTHON, log], None),
        }
        plain, *timings = bench.by_turns(bench.replay_command(log), *(command for command, _ in others.values()))
        for (name, (_, target)), timing in zip(others.items(), timings, strict=True):
            yield ratio(f"{log.name}: {name}", timing, plain, target)
