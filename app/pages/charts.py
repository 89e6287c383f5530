"""The charts that both the report and the live page show."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..operators.units import counted, from_rfc3339, rfc3339
from ..state.links.events import DAY_NS
from .figures import (
    ACCENT,
    BLUE,
    GREY,
    INK,
    Figure,
    Trace,
    axis,
    bars,
    figure,
    hover,
    label,
    line,
    log_axis,
    points,
    short_ids,
)
from .wording import moment_in_words, step_of

Row = Mapping[str, Any]

_MOST_POINTS = 1500  # of one kind in a user's timeline


def leaderboard(users: Sequence[Row], threshold: float, alert_threshold: float) -> Figure:
    """Bars for rows of users.jsonl, best first, against both thresholds. A bar's `customdata` is its row's index."""
    groups: dict[tuple[str, str], list[int]] = {
        ("Alerting", ACCENT): [],
        ("Past the threshold", BLUE): [],
        ("Within chance", GREY): [],
    }
    alerting, past, rest = groups.values()
    for row, user in enumerate(users):
        (alerting if user["alerting"] else past if user["surprisal"] > threshold else rest).append(row)
    traces = [
        bars(name, (users[row]["surprisal"] for row in rows), rows, color, orientation="h", width=0.68, customdata=rows)
        | hover(describe_user(users[row]) for row in rows)
        for (name, color), rows in groups.items()
        if rows
    ]
    levels = [("Threshold", threshold, INK, "dot"), ("Alert threshold", alert_threshold, INK, "dash")]
    return _ranking(users, traces, levels, "Surprisal", 19)


def combined_leaderboard(users: Sequence[Row], growth_threshold: float, alert_threshold: float) -> Figure:
    """A bar for each kind of evidence, paler for users who are not alerting."""
    rows, traces = list(range(len(users))), []
    for name, column, color, offset in (
        ("Growth evidence", "growth_evidence", ACCENT, -0.38),
        ("Surprisal", "surprisal", BLUE, 0),
    ):
        values = (max(user[column], 0) for user in users)
        trace = bars(name, values, rows, color, orientation="h", width=0.38, offset=offset, customdata=rows)
        trace["marker"]["opacity"] = [1 if user["alerting"] else 0.35 for user in users]
        traces.append(trace | hover(map(describe_user, users)))
    levels = [
        ("Growth threshold", growth_threshold, ACCENT, "dash"),
        ("Alert threshold", alert_threshold, BLUE, "dash"),
    ]
    return _ranking(users, traces, levels, "Evidence against chance", 21)


def _ranking(
    users: Sequence[Row], traces: list[Trace], levels: list[tuple[str, float, str, str]], title: str, row_height: int
) -> Figure:
    span, names = [len(users) - 0.4, -0.6], [*map(label, short_ids([user["user"] for user in users], 18))]
    lines = [line(f"{name} {x:.1f}", [x, x], span, color, dash, hoverinfo="skip") for name, x, color, dash in levels]
    return figure(
        traces + lines,
        axis(title, rangemode="tozero"),
        axis(tickvals=list(range(len(users))), ticktext=names, range=span, showgrid=False),
        barmode="overlay",
        height=60 + row_height * max(len(users), 4),
    )


def describe_user(user: Row) -> str:
    """Hover text for a row of users.jsonl."""
    finds, links = counted(user["discoveries"], "discovery", "discoveries"), counted(user["links"], "link")
    text = f"<b>{label(user['user'])}</b><br>{finds} in {links}<br>surprisal {user['surprisal']:.1f}"
    if "growth_evidence" in user:
        graded = counted(user["graded_links"], "graded link")
        text += f"<br>growth evidence {user['growth_evidence']:.1f}, from {graded}"
    return text


def user_timeline(links: Sequence[Row], cutoff: int, step_s: float | None = None) -> Figure:
    """One user's links over time, each as high as its item's degree now.

    A link has `item`, `timestamp` (RFC 3339), `degree` and `place`: the user's place among the item's early adopters,
    from 1, or None if they came later. It may have the item's `name`. Items whose degree is above `cutoff` are popular.
    """
    early = [link for link in links if link["place"] is not None]
    kinds = [
        ("Came later", GREY, 5, [link for link in links if link["place"] is None]),
        ("Early, not popular", BLUE, 6, [link for link in early if link["degree"] <= cutoff]),
        ("Discovery", ACCENT, 10, [link for link in early if link["degree"] > cutoff]),
    ]
    traces = []
    for name, color, size, kind in kinds:
        shown = kind[:: max(1, math.ceil(len(kind) / _MOST_POINTS))]
        count = f"{len(kind):,}" if len(shown) == len(kind) else f"{len(shown):,} of {len(kind):,} shown"
        times, degrees = on_time_axis([link["timestamp"] for link in shown], step_s), [link["degree"] for link in shown]
        texts = (_describe_link(link, step_s) for link in shown)
        traces.append(points(f"{name} ({count})", times, degrees, color, size) | hover(texts))
    timestamps = [link["timestamp"] for link in links]
    if times := on_time_axis(timestamps, step_s):
        traces.append(line("Popular above", [min(times), max(times)], [cutoff, cutoff], INK, "dot", hoverinfo="skip"))
    return figure(traces, time_axis(timestamps, step_s), log_axis("Links the item has now"))


def on_time_axis(timestamps: Sequence[str], step_s: float | None) -> list[Any]:
    """`step_s` is None unless the log's times are plain steps."""
    return [each if step_s is None else step_of(each, step_s) for each in timestamps]


def time_axis(timestamps: Sequence[str], step_s: float | None) -> dict[str, Any]:
    """Around a single moment it spans two days, where Plotly would count milliseconds."""
    if step_s is not None:
        return axis("Step")
    if len(set(timestamps)) != 1:
        return axis(type="date")
    return axis(type="date", range=[rfc3339(from_rfc3339(timestamps[0]) + side * DAY_NS) for side in (-1, 1)])


def _describe_link(link: Row, step_s: float | None) -> str:
    place = "" if link["place"] is None else f"adopter {link['place']} of "
    when = link["timestamp"] if step_s is None else moment_in_words(link["timestamp"], step_s)
    name = label(link.get("name") or link["item"])
    return f"<b>{name}</b><br>{when}<br>{place}{counted(link['degree'], 'adopter')}"
