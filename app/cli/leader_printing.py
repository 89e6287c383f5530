"""A replay's leading users on the terminal: those who are alerting, and then those who came closest."""

import shutil
import textwrap
from typing import Any

import polars as pl

from ..operators.alerts.wording import ordinal
from ..operators.discoverers.ranking import Row, ranked
from ..operators.settings import alert_bars
from ..operators.units import counted
from ..output.console import plain, print_table
from ..output.result import Result
from ..queries.verdicts import verdict, with_basis
from ..state.growth.scales import PLACES


def print_leaders(result: Result, top: int) -> None:
    lines = result.summary | {"rule": result.summary["settings"]["rule"]}
    has_growth = lines["growth_threshold"] is not None
    rows = _leaders(result.users, lines, top)
    said = _headline(result, lines)
    if rows and not lines["alerting"]:
        said += " These came closest:"
    elif rows and lines["alerting"] > top:
        said += f" The first {top:,}:"
    _say(said)
    if rows:
        middle = ["growth\nevidence", "outgrowth"] if has_growth else ["early"]
        headings = ["user", "links", *middle, "discoveries", "surprisal\n(adjusted)", "verdict"]
        cells, numeric = [_cells(row, lines) for row in rows], range(1, len(headings) - 1)
        if any(row.get("good_at") for row in rows):
            headings.append("good at")
            cells = [[*own, ", ".join(row["good_at"] or ())] for own, row in zip(cells, rows, strict=True)]
        print_table(headings, cells, numeric)
    if has_growth and not result.users["graded_links"].max():
        _say("No link could be graded by its growth. That takes some hundreds of items that are born within the log.")
    elif has_growth and rows:
        _say(
            f"A link among a new item's first {PLACES} is graded by how much the item then grew, against peers: links"
            " made at about the same place and time. Outgrowth is how many times as much a user's graded links grow,"
            " and growth evidence is how surely that is more than luck."
        )
        _print_example(result, rows[0])


def _leaders(users: pl.DataFrame, lines: dict[str, Any], top: int) -> list[Row]:
    alerting = users.filter("alerting")
    parts = [alerting, users.filter("discoverer"), users.head(top).filter(pl.col("discoveries") > 0)]
    if "growth_evidence" in users.columns:
        parts.append(
            users.lazy().filter(pl.col("graded_links") > 0).top_k(top, by=["growth_evidence", "user"]).collect()
        )
    return ranked(pl.concat(parts).unique("user").to_dicts(), "alerting", top, set(alerting["user"]), lines)


def _headline(result: Result, lines: dict[str, Any]) -> str:
    if count := lines["alerting"]:
        bases = ""
        if "basis" in result.users.columns:
            on_growth = int((result.users["basis"] == "growth").sum())
            bases = f" ({on_growth:,} on growth evidence, {count - on_growth:,} on surprisal)"
        said = f"Users alerting: {count:,}{bases}."
    else:
        said = "Nobody is alerting at the end of the log."
    fired = {each["user"] for each in result.alert_records if each["kind"] == "discoverer"}
    if earlier := len(fired) - count:
        said += f" {counted(earlier, 'other' if count else 'user')} alerted earlier."
    if fired:
        said += f" Picks announced: {sum(alert['kind'] == 'pick' for alert in result.alert_records):,}."
    return f"{said} An alert takes {' or '.join(bars)}." if (bars := _bars(result, lines)) else said


def _bars(result: Result, lines: dict[str, Any]) -> list[str]:
    """Those that anybody could have reached."""
    bars = []
    if lines["growth_threshold"] is not None and result.users["graded_links"].max():
        bars.append(f"growth evidence of {lines['growth_threshold']:.1f}")
    if lines["discoveries"] and lines["rule"] == "paper":
        bars.append(f"a surprisal above {lines['threshold']:.1f}")
    elif lines["discoveries"]:
        bars.append(f"an adjusted surprisal above {alert_bars(lines['threshold'], lines['alert_threshold'])[1]:.1f}")
    return bars


def _cells(row: Row, lines: dict[str, Any]) -> list[str]:
    middle = [f"{row['early_links']:,}"]
    if "growth_evidence" in row:
        middle = [f"{row['growth_evidence']:.1f}", f"{row['outgrowth']:.2f}"] if row["graded_links"] else ["", ""]
    adjusted = "" if row["adjusted_surprisal"] is None else f" ({row['adjusted_surprisal']:.1f})"
    scores = f"{row['discoveries']:,}", f"{row['surprisal']:.1f}{adjusted}"
    refusal = lines.get("turned_down", {}).get(row["user"])
    return [
        row["user"],
        f"{row['links']:,}",
        *middle,
        *scores,
        with_basis(verdict(row, lines, refusal), row.get("basis")),
    ]


def _print_example(result: Result, leader: Row) -> None:
    own = [each for each in result.alert_records if each["kind"] == "discoverer" and each["user"] == leader["user"]]
    if leader["alerting"] and (best := own[-1]["evidence"]["growth"]["best"]):
        link, item = best[0], plain(best[0].get("name", best[0]["item"]))
        _say(
            f"For example, {plain(leader['user'])} was {ordinal(link['place'])} on {item}, which by"
            f" their alert had gained {counted(link['growth'], 'link')} where {link['usual_growth']:,.1f} is usual."
            " alerts.jsonl has the evidence for each alert."
        )


def _say(text: str) -> None:
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    print(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False))
