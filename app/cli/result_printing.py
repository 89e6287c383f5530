"""A replay's result on the terminal."""

from typing import Any

from ..operators.settings import alert_bars
from ..output.console import plain, print_table
from ..output.result import Result
from ..queries.wording import counted, verdict
from ..stream.formats.event_types import describe_types


def print_result(result: Result, top: int) -> None:
    summary = result.summary
    events, links, users, items = (counted(summary[f"{noun}s"], noun) for noun in ("event", "link", "user", "item"))
    print(f"{events} made {links} between {users} and {items}.")
    if summary.get("mapping"):
        print(f"Read as: {plain(summary['mapping'])}.")
    for line in describe_types(summary.get("event_types", {})):
        print(plain(line))
    if summary["rejected"]:
        reason = next(iter(summary["rejected_by_reason"]))
        print(f"Rejected records: {summary['rejected']:,}, in rejected.jsonl. Most often: {plain(reason)}.")
    if left_out := summary.get("rejected_left_out"):
        print(f"That file has the first for each reason and leaves out {left_out:,}. summary.json counts them all.")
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


def _cells(row: dict[str, Any], summary: dict[str, Any]) -> list[str]:
    adjusted = row["adjusted_surprisal"]
    counts = (f"{row[name]:,}" for name in ("links", "early_links", "discoveries"))
    scores = f"{row['surprisal']:.1f}", "" if adjusted is None else f"{adjusted:.1f}"
    return [row["user"], *counts, *scores, verdict(row, summary)]
