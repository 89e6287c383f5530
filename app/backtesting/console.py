"""A backtest's verdicts on the terminal."""

import textwrap
from pathlib import Path

from .run import Backtest


def print_verdicts(tested: Backtest, out: Path) -> None:
    print("What would a live run have sent?")
    _print_indented(tested.findings["headline"])
    for verdict in tested.verdicts.values():
        print(f"{verdict['question']} {verdict['answer'].capitalize()}.")
        _print_indented(verdict["reason"])
    print(f"\nReport: {out.absolute() / 'report.html'}")


def _print_indented(text: str) -> None:
    print(textwrap.indent(textwrap.fill(text, 100, break_on_hyphens=False), "  "))
