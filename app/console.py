"""What the commands say. Results go to standard output, and progress and notes to standard error."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from .operators.settings import alert_bars
from .queries.wording import counted

if TYPE_CHECKING:
    from .result import Result

Progress: TypeAlias = Callable[[str, float, float | None], None]
"""Takes what is being done, how much of it is, and how much there is in all, if known."""


def no_progress(task: str, done: float, total: float | None) -> None:
    pass


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def plain(text: str) -> str:
    """An id made safe for a terminal: control characters are spelled out."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def show(task: str, done: float, total: float | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=total)
            bars.update(tasks[task], completed=done, total=total)

        yield show


def show_warnings() -> None:
    """Print the engine's warnings, and its notice that it is compiling, as plain notes."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(plain(record.getMessage()))

    logger = logging.getLogger("firstlight")
    logger.setLevel(logging.INFO)
    logger.handlers = [Notes()]


def print_result(result: Result, top: int) -> None:
    summary = result.summary
    events, links, users, items = (counted(summary[f"{noun}s"], noun) for noun in ("event", "link", "user", "item"))
    print(f"{events} made {links} between {users} and {items}.")
    if summary.get("mapping"):
        print(f"Read as: {plain(summary['mapping'])}.")
    if summary["rejected"]:
        reason = result.rejected["reason"].mode().sort().first() if len(result.rejected) else None
        print(f"Rejected records: {summary['rejected']:,}, in rejected.jsonl. Most often: {plain(str(reason))}.")
    if summary.get("filtered"):
        print(f"Records of other event types, left out: {summary['filtered']:,}.")
    if rising := summary.get("rising"):
        print(f"Items forecast: {rising['forecasts']:,}, in forecasts.jsonl. Rising now: {rising['alerting']:,}.")
    if perceptive := summary.get("perceptive"):
        alerts = perceptive["alerting"]
        print(
            f"Rewarded items: {perceptive['rewarded_items']:,}."
            f" Users flagged as perceptive: {alerts['measured']:,} measured and {alerts['predicted']:,} predicted."
        )
    if not summary["discoveries"]:
        print("Nobody is alerting: no item stands out as popular. Use a longer log or a larger --popular-fraction.")
        return
    print(
        f"Discoveries: {summary['discoveries']:,}, on {counted(summary['popular_items'], 'popular item')}."
        f" Users above the paper's threshold of {summary['threshold']:.1f}: {summary['discoverers']:,}"
        f" (chance gives {summary['null_level']:.1f})."
    )
    _print_users(result, top)


def _print_users(result: Result, top: int) -> None:
    summary, users = result.summary, result.users
    if summary["alerting"]:
        picks = sum(alert["kind"] == "pick" for alert in result.alert_records)
        print(f"\nUsers alerting: {summary['alerting']:,}. Picks announced: {picks:,}.")
        users = users.sort("alerting", descending=True, maintain_order=True)
    else:
        bar = f"a surprisal above {summary['threshold']:.1f}"
        if summary["settings"]["rule"] == "adjusted":
            bar = f"an adjusted surprisal above {alert_bars(summary['threshold'], summary['alert_threshold'])[1]:.1f}"
        print(f"\nNobody is alerting at the end of the log, which takes {bar}. These came closest:")
    if top:
        rows = [_cells(row, summary) for row in users.head(top).iter_rows(named=True) if row["discoveries"]]
        print_table(["user", "links", "early", "discoveries", "surprisal", "adjusted", "verdict"], rows, range(1, 6))


def print_table(headings: list[str], rows: list[list[str]], numeric: range) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(heading, justify="right" if place in numeric else "left", overflow="fold")
        for place, heading in enumerate(headings)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


def _cells(row: dict[str, Any], summary: dict[str, Any]) -> list[str]:
    adjusted = row["adjusted_surprisal"]
    counts = (f"{row[name]:,}" for name in ("links", "early_links", "discoveries"))
    scores = f"{row['surprisal']:.1f}", "" if adjusted is None else f"{adjusted:.1f}"
    return [row["user"], *counts, *scores, verdict(row, summary)]


def verdict(row: dict[str, Any], summary: dict[str, Any]) -> str:
    if row["alerting"]:
        return "alerting"
    if not row["discoverer"]:
        return "within chance"
    if row["adjusted_surprisal"] <= summary["threshold"]:
        return "discoverer, explained by timing"
    plain_bar, adjusted_bar = alert_bars(summary["threshold"], summary["alert_threshold"])
    if row["surprisal"] <= plain_bar or row["adjusted_surprisal"] <= adjusted_bar:
        return "discoverer, below the bar"
    return "discoverer, early on too many misses"
