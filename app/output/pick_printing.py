"""The list of what alerting users are picking now, on the terminal."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ..operators.spans import span_in_words
from ..operators.units import counted
from .console import print_table


def print_picks(table: pl.DataFrame, summary: Mapping[str, Any], alerting: int, top: int | None) -> None:
    """`table` has rows of picking_now.jsonl, of which the first `top` are shown, and `summary` is the list's."""
    if not alerting:
        print("Picking now: nothing, as nobody is alerting.\n")
        return
    shown = table[:top]
    first = f" The first {len(shown):,}:" if 0 < len(shown) < len(table) else ""
    quiet = f"\nThe list leaves out {summary['quiet']:,} that went quiet, unless you give --lately."
    print(
        f"Picking now: {counted(len(table), 'young item')} that the {counted(alerting, 'alerting user')} took early"
        f" in the last {span_in_words(summary['lately_seconds'])}.{quiet if summary['quiet'] else ''}{first}"
    )
    if shown.is_empty():
        print()
        return
    described = [name for name in ("name", "category") if shown[name].count()]
    cells = shown.select("rank", "item", *described, "reason").cast(pl.String).fill_null("")
    print_table(["", "item", *described, "why"], list(map(list, cells.rows())), range(1))
