"""Runs benchmark cases, each in a fresh process, and prints their figures as Markdown tables."""

import importlib
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from . import cases
from .harness import Bench, Figure

CASES = [module.name for module in pkgutil.iter_modules(cases.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(CASES))
@click.option("--scale", default=1.0, help="Multiplies every size. Targets hold at 1.")
@click.option("--repeats", default=3, help="Runs of each timed command; the median counts.")
@click.option("--log", "logs", type=Path, multiple=True, help="A log of your own, with user, item and timestamp.")
def main(names: tuple[str, ...], scale: float, repeats: int, logs: tuple[Path, ...]) -> None:
    """Run the named cases, or all of them. Exits with 1 if a target is missed."""
    if len(names) != 1:
        command = [sys.executable, "-m", "benchmarks", f"--scale={scale}", f"--repeats={repeats}"]
        command += [f"--log={log}" for log in logs]
        sys.exit(max([subprocess.call([*command, name]) != 0 for name in names or CASES]))
    print(f"\n## {names[0]}\n\n| Figure | Measured | Target | From |\n|---|--:|--:|---|", flush=True)
    missed = False
    with tempfile.TemporaryDirectory(prefix="firstlight-bench-") as scratch:
        bench = Bench(Path(scratch), scale, repeats, logs)
        for figure in importlib.import_module(f".{names[0]}", cases.__name__).run(bench):
            print(_row(figure), flush=True)
            missed |= figure.missed
    sys.exit(missed)


def _row(figure: Figure) -> str:
    value = f"{figure.value:,.0f}" if abs(figure.value) >= 1000 else f"{figure.value:.3g}"
    bounds = ((figure.at_least, "≥"), (figure.at_most, "≤"))
    target = ", ".join(f"{sign} {bound:,g}" for bound, sign in bounds if bound is not None)
    return f"| {figure.name} | {value} {figure.unit} | {target}{' (missed)' * figure.missed} | {figure.detail} |"


if __name__ == "__main__":
    main()
