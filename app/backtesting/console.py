"""A backtest's verdicts on the terminal."""

import textwrap
from pathlib import Path

from .run import Backtest


def print_verdicts(tested: Backtest, out: Path) -> None:
    for verdict in tested.verdicts.values():
        print(f"{verdict['question']} {verdict['answer'].capitalize()}.")
        print(textwrap.indent(textwrap.fill(verdict["reason"], 100), "  "))
    print(f"\nReport: {out.absolute() / 'report.html'}")
