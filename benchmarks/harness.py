"""What every case is given: logs, a scratch folder, and timings of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

from .logs import SHAPES, generate

FIRSTLIGHT = str(Path(sys.executable).with_name("firstlight"))
SURPRISAL_ONLY = "--rule", "adjusted"
"""The same question as the baseline's without `--growth`."""
_LOGS = Path(__file__).parent.parent / ".cache" / "logs"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "×"  # noqa: RUF001
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""
    """What the value was worked out from."""

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return bool(too_high or (self.at_least is not None and self.value < self.at_least))


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


@dataclass
class Bench:
    scratch: Path
    scale: float = 1.0
    """Cases multiply their sizes by this. `log` does so itself."""
    repeats: int = 3
    own_logs: Sequence[Path] = ()
    """Real logs, for the cases that can use any."""
    _baselines: dict[tuple, Timing] = field(default_factory=dict)

    def log(self, shape: str, suffix: str = "csv", *, scale: float = 1.0, shuffled: bool = False, **options) -> Path:
        """A log made by `logs.generate` with these options, kept between runs."""
        scale *= self.scale
        words = [shape, f"{scale:g}", *["shuffled"] * shuffled, *(f"{name}-{value}" for name, value in options.items())]
        path = _LOGS / f"{'-'.join(words)}.{suffix}"
        if not path.exists():
            apart(_write_log, path, shape, scale, shuffled, options)
        return path

    def time(self, command: Sequence[object], repeats: int | None = None) -> Timing:
        """The median run of a command, start-up included."""
        return median(measure(command) for _ in range(repeats or self.repeats))

    def by_turns(self, *commands: Sequence[object]) -> list[Timing]:
        """The median run of each. They take turns, so that a slow spell of the machine slows them all."""
        rounds = [[measure(command) for command in commands] for _ in range(self.repeats)]
        return [median(runs) for runs in zip(*rounds, strict=True)]

    def replay_command(self, log: Path, *flags: object) -> list[object]:
        """Writes to `scratch / "out"`."""
        return [FIRSTLIGHT, "replay", log, "--out", self.scratch / "out", *flags]

    def duckdb_command(self, log: Path, *flags: str) -> list[object]:
        return [sys.executable, Path(__file__).with_name("baseline.py"), log, self.scratch / "duckdb.jsonl", *flags]

    def replay(self, log: Path, *flags: object, repeats: int | None = None) -> Timing:
        return self.time(self.replay_command(log, *flags), repeats)

    def duckdb(self, log: Path, *flags: str) -> Timing:
        """The baseline, measured once in a run."""
        if (log, flags) not in self._baselines:
            self._baselines[log, flags] = self.time(self.duckdb_command(log, *flags))
        return self._baselines[log, flags]


def ratio(name: str, ours: Timing, theirs: Timing, at_most: float | None = None) -> Figure:
    return Figure(name, ours.seconds / theirs.seconds, at_most=at_most, detail=f"{ours} against {theirs}")


def apart(function: Callable, *arguments: object):
    """Calls it in another process, so that this one stays small: a child's peak memory is never below its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def median(timings: Iterable[Timing]) -> Timing:
    ranked = sorted(timings, key=lambda each: each.seconds)
    return ranked[(len(ranked) - 1) // 2]


def measure(command: Sequence[object]) -> Timing:
    with tempfile.TemporaryFile("w+") as said:
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=said, stderr=said)
        timing = wait_for(process, started)
        if process.returncode:
            said.seek(0)
            raise RuntimeError(f"{command} failed: {said.read()[-2000:]}")
    return timing


def wait_for(process: subprocess.Popen, started: float) -> Timing:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(time.perf_counter() - started, peak_mb, usage.ru_utime + usage.ru_stime)


def _write_log(path: Path, shape: str, scale: float, shuffled: bool, options: dict) -> None:
    table = generate(SHAPES[shape].scaled(scale), **options)
    if shuffled:
        table = table.sample(fraction=1, shuffle=True, seed=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}")
    {".csv": table.write_csv, ".jsonl": table.write_ndjson, ".parquet": table.write_parquet}[path.suffix](partial)
    partial.rename(path)
