"""A replay's result on the terminal."""

from ..operators.units import counted
from ..output.console import plain
from ..output.pick_printing import print_picks
from ..output.result import Result
from ..stream.formats.event_types import describe_types
from .leader_printing import print_leaders


def print_result(result: Result, top: int) -> None:
    summary = result.summary
    print_picks(result.extra["picking_now"], summary["picking_now"], summary["alerting"], top)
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
        print(f"Records left out for their type or by --query: {summary['filtered']:,}.")
    if rising := summary.get("rising"):
        print(f"Items forecast: {rising['forecasts']:,}, in forecasts.jsonl. Rising now: {rising['alerting']:,}.")
    if perceptive := summary.get("perceptive"):
        alerts = perceptive["alerting"]
        print(
            f"Rewarded items: {perceptive['rewarded_items']:,}."
            f" Users flagged as perceptive: {alerts['measured']:,} measured and {alerts['predicted']:,} predicted."
        )
    print()
    print_leaders(result, top)
    if summary["discoveries"]:
        print(
            f"Discoveries: {summary['discoveries']:,}, on {counted(summary['popular_items'], 'popular item')}."
            f" Users above the paper's threshold of {summary['threshold']:.1f}: {summary['discoverers']:,}"
            f" (chance gives {summary['null_level']:.1f})."
        )
    else:
        print(
            "No item stands out as popular, so nobody has a discovery. Use a longer log or a larger --popular-fraction."
        )
