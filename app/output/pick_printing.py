"""The list of what alerting users are picking now, on the terminal."""

import polars as pl

from ..operators.spans import span_in_words
from ..operators.units import counted
from .console import print_table


def print_picks(table: pl.DataFrame, lately_s: float, alerting: int, top: int | None) -> None:
    """`table` has rows of picking_now.jsonl, of which the first `top` are shown."""
    if not alerting:
        print("Picking now: nothing, as nobody is alerting.\n")
        return
    shown = table[:top]
    first = f" The first {len(shown):,}:" if 0 < len(shown) < len(table) else ""
    print(
        f"Picking now: {counted(len(table), 'young item')} that the {counted(alerting, 'alerting user')} took early"
        f" in the last {span_in_words(lately_s)}.{first}"
    )
    if shown.is_empty():
        print()
        return
    described = [name for name in ("name", "category") if shown[name].count()]
    cells = shown.select("rank", "item", *described, "reason").cast(pl.String).fill_null("")
    print_table(["", "item", *described, "why"], list(map(list, cells.rows())), range(1))
