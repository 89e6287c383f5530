"""The report's charts, each from one section of backtest.json."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..operators.spans import unit_for
from .charts import Row, combined_leaderboard, describe_user, leaderboard, on_time_axis, time_axis, user_timeline
from .figures import (
    ACCENT,
    BLUE,
    GREEN,
    GREY,
    INK,
    PURPLE,
    Figure,
    Trace,
    axis,
    band,
    bars,
    figure,
    hover,
    line,
    log_axis,
    points,
    share_axis,
    whiskers,
)
from .perceptive_charts import perceptive_charts

METHODS = {
    "forecast": ("Forecast", ACCENT),
    "speed": ("Adoption speed", BLUE),
    "record": ("Adopters' record", GREEN),
    "surprisal": ("Adopters' surprisal", PURPLE),
}
_BASES = {"growth": "Growth evidence", "surprisal": "Surprisal"}
_RULES = {"combined": "default rule", "adjusted": "adjusted rule", "paper": "paper's rule"}


def charts_of(findings: Row) -> dict[str, Figure]:
    """By name, the charts that there is something to draw in."""
    summary, step_s = findings["summary"], findings["step_s"]
    builders: dict[str, tuple[str, Callable[[Row], Figure | None]]] = {
        "leaders": ("leaders", _leaders),
        "zipf": ("zipf", lambda section: _zipf(section, summary["threshold"])),
        "degree": ("surprisal_by_degree", lambda section: _by_degree(section, summary["threshold"])),
        "user": ("leading_user", lambda section: user_timeline(section["links"], section["cutoff"], step_s)),
        "discoveries": ("over_time", lambda section: _discoveries(section, step_s)),
        "alerts": ("over_time", lambda section: _alerts(section, step_s)),
        "young": ("young_items", _young_items),
        "rankings": ("rankings", _rankings),
        "precision": ("forecasts", _precision),
        "calibration": ("forecasts", _calibration),
        "lead": ("forecasts", _lead),
        "popular_fraction": ("stability", lambda section: _stability(section, "popular_fraction", "{:.3g}%", 100)),
        "early_count": ("stability", lambda section: _stability(section, "early_count", "{}", 1)),
        "share_of_links": ("stability", lambda section: _stability(section, "share_of_links", "{:.0f}%", 100)),
        "false_alerts": ("false_alerts", _false_alerts),
    }
    built = {name: build(findings[key]) for name, (key, build) in builders.items() if "missing" not in findings[key]}
    charts = {name: chart for name, chart in built.items() if chart}
    if "perceptive" in findings:
        charts |= perceptive_charts(findings["perceptive"], findings["perceptive_details"])
    return charts


def _columns(estimates: Sequence[Row]) -> tuple[list[float], list[float], list[float]]:
    values, low, high = ([estimate[name] for estimate in estimates] for name in ("value", "low", "high"))
    return values, low, high


def _level(name: str, x: Sequence[Any], y: float) -> Trace:
    return line(name, [x[0], x[-1]], [y, y], INK, "dot", hoverinfo="skip")


def _leaders(section: Row) -> Figure:
    if section["growth_threshold"] is None:
        return leaderboard(section["users"], section["threshold"], section["alert_threshold"])
    return combined_leaderboard(section["users"], section["growth_threshold"], section["alert_threshold"])


def _zipf(section: Row, threshold: float) -> Figure:
    # A log axis has no place for zeros, and would give most of its room to what is nearly zero.
    floor, chance = min(0.5, section["surprisal"][0]), section["bootstrap"]
    observed = [surprisal for surprisal in section["surprisal"] if surprisal >= floor]
    ranks = range(1, len(observed) + 1)
    low, middle, high = (np.maximum(chance[name][: len(ranks)], floor).tolist() for name in ("low", "value", "high"))
    traces = [
        band("Chance, 95% of draws", ranks, low, high),
        line("Median draw", ranks, middle, GREY, showlegend=False),
        _level(f"Threshold {threshold:.1f}", ranks, threshold),
        points("This log", ranks, observed, ACCENT, hovertemplate="rank %{x}: %{y:.1f}<extra></extra>"),
    ]
    ticks = [0.5, *(digit * 10**power for power in range(6) for digit in (1, 2, 3, 5))]
    return figure(traces, log_axis("Rank of the user"), log_axis("Surprisal", tickvals=ticks))


def _by_degree(section: Row, threshold: float) -> Figure:
    rows, slope = section["points"], section["bound_per_link"]
    traces = []
    for name, color, size, is_discoverer in (
        ("Within chance", GREY, 4, False),
        ("Past the threshold", BLUE, 7, True),
    ):
        kind = [row for row in rows if row["discoverer"] == is_discoverer]
        texts = (describe_user(row) + f"<br>and {row['users'] - 1:,} like them" * (row["users"] > 1) for row in kind)
        x, y = [row["links"] for row in kind], [row["surprisal"] for row in kind]
        traces.append(points(name, x, y, color, size) | hover(texts))
    tallest = 1.1 * max(threshold, *(row["surprisal"] for row in rows))
    links = np.geomspace(1, max(2, tallest / max(slope, 1e-9)), 30)
    traces.append(_level("Threshold", [1, max(2, *(row["links"] for row in rows))], threshold))
    traces.append(line("Upper bound", links.tolist(), (links * slope).tolist(), ACCENT, "dash", hoverinfo="skip"))
    return figure(traces, log_axis("Links of the user"), axis("Surprisal", range=[0, tallest]))


def _discoveries(section: Row, step_s: float | None) -> Figure:
    until, found, links = on_time_axis(section["until"], step_s), section["discoveries"], section["links"]
    even = [sum(found) * count / sum(links) for count in links]
    traces = [bars("Discoveries", until, found, ACCENT), line("If every link had the same chance", until, even, BLUE)]
    return figure(
        traces,
        time_axis(section["until"], step_s),
        axis("Discoveries made in the period", rangemode="tozero", hoverformat=",.0f"),
    )


def _alerts(section: Row, step_s: float | None) -> Figure:
    until, counting = (
        on_time_axis(section["until"], step_s),
        {"rangemode": "tozero", "tickformat": ",d", "tickmode": "linear"},
    )
    alerting = line("Users alerting", until, section["alerting"], ACCENT, yaxis="y2")
    alerting["line"]["shape"] = "hvh"
    left, right = (_whole_steps(section[name]) | counting for name in ("picks", "alerting"))
    return figure(
        [bars("Picks announced", until, section["picks"], GREY), alerting],
        time_axis(section["until"], step_s),
        axis("Picks in the period", **left),
        yaxis2=axis("Users alerting", overlaying="y", side="right", showgrid=False, **right),
    )


def _whole_steps(counts: Sequence[int]) -> dict[str, Any]:
    """Four whole-numbered steps, so that two axes share their grid."""
    step = max(counts) // 4 + 1
    return {"dtick": step, "range": [0, 4.1 * step]}


def _young_items(section: Row) -> Figure:
    unit, size = unit_for(section["age_s"][-1])
    ages, traces = [age / size for age in section["age_s"]], []
    for key, name, color in (("zero", "Zero", GREY), ("low", "Low", BLUE), ("high", "10 or more", ACCENT)):
        if degrees := (group := section["groups"][key])["degree"]:
            values, low, high = _columns(degrees)
            traces.append(band("", ages, np.maximum(low, 1).tolist(), high, color, opacity=0.16))
            traces.append(line(f"{name} ({group['items']:,} items)", ages, values, color))
    return figure(traces, axis(f"{unit.title()}s later"), axis("Mean links of the item", hoverformat=".2f"))


def _rankings(section: Row) -> Figure:
    names = [row["ranking"] + "<br>(too few links)" * (row["ratio"] is None) for row in section["rows"]]
    places = [place for place, row in enumerate(section["rows"]) if row["ratio"]]
    rows = [section["rows"][place] for place in places]
    values, low, high = _columns([row["ratio"] for row in rows])
    span = [len(names) - 0.5, -0.5]
    traces = [
        points("Hits, with a 95% interval", values, places, ACCENT, 10, error_x=whiskers(values, low, high))
        | hover(f"{row['ratio']['value']:.2f} times, on {row['judged']:,} items" for row in rows),
        line("Chance", [1, 1], span, INK, "dot", hoverinfo="skip"),
    ]
    y = axis(range=span, tickvals=list(range(len(names))), ticktext=names)
    return figure(traces, axis("Hits, over what chance gives", rangemode="tozero"), y)


def _method_lines(section: Row, x: Sequence[float], key: str) -> list[Trace]:
    # Speed is dashed, as it would hide a forecast that does just as well.
    return [
        line(name, x, section["methods"][method][key], color, "dash" if method == "speed" else "solid")
        for method, (name, color) in METHODS.items()
    ]


def _precision(section: Row) -> Figure:
    depths = section["depths"]
    traces = [
        *_method_lines(section, depths, "precision"),
        _level("Chance", depths, section["hits"] / section["items"]),
    ]
    x = log_axis("Share of items flagged", tickformat=".0%", tickvals=[0.01, 0.03, 0.1, 0.3, 1])
    return figure(traces, x, share_axis("Flagged items that took off"))


def _calibration(section: Row) -> Figure:
    rows = section["calibration"]
    forecast, (values, low, high) = [row["forecast"] for row in rows], _columns([row["hit_rate"] for row in rows])
    most = max(forecast + high)
    traces = [
        line("Perfect", [0, most], [0, most], INK, "dot", hoverinfo="skip"),
        points("Forecasts, with 95% intervals", forecast, values, ACCENT, 8, error_y=whiskers(values, low, high))
        | hover(f"{row['items']:,} items: {row['hit_rate']['value']:.0%} took off" for row in rows),
    ]
    return figure(traces, share_axis("Forecast probability"), share_axis("Items that took off"))


def _lead(section: Row) -> Figure:
    unit, size = unit_for(section["leads_s"][-1])
    traces = _method_lines(section, [lead / size for lead in section["leads_s"]], "found_ahead")
    return figure(traces, axis(f"At least this many {unit}s ahead"), share_axis("Hits that were flagged"))


def _stability(section: Row, key: str, form: str, factor: int) -> Figure:
    rows = section[key]
    names = [form.format(row["value"] * factor) for row in rows]
    trace = bars("", names, [row["kept"] for row in rows], BLUE, width=0.6)
    trace["marker"]["color"] = [GREY if row["used"] else BLUE for row in rows]
    texts = (f"{row['kept']:.0%} kept<br>{row['discoverers']:,} past the threshold" for row in rows)
    y = share_axis(f"Of the top {section['top']}, still there", range=[0, 1.02])
    return figure([trace | hover(texts)], axis(type="category"), y, height=220)


def _false_alerts(section: Row) -> Figure | None:
    rows = section["rows"]
    rules = [f"{_BASES[row['basis']]}<br>{_RULES[row['rule']]}" for row in rows]
    columns = {
        ("This log", ACCENT): [row["real"] for row in rows],
        ("Shuffled, sittings kept", GREEN): [fmean(row["sittings_kept"]) for row in rows],
        ("Shuffled, timing kept", BLUE): [fmean(row["timing_kept"]) for row in rows],
        ("Shuffled", GREY): [fmean(row["plain"]) for row in rows],
    }
    labelled = {"texttemplate": "%{y:,.1~f}", "textposition": "outside", "cliponaxis": False, "hoverinfo": "skip"}
    traces = [bars(name, rules, counts, color, **labelled) for (name, color), counts in columns.items()]
    tallest = max(max(counts) for counts in columns.values())
    y = axis("Users who ever alerted", range=[0, 1.12 * max(tallest, 4)])
    return figure(traces, axis(), y, bargroupgap=0.08) if tallest else None
