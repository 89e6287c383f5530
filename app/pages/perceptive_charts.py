"""The report's charts of perceptive users."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .charts import Row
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
    line,
    log_axis,
    points,
    share_axis,
)

MODELS = {
    "svm": ("SVM", ACCENT, "solid"),
    "forest": ("Forest", GREEN, "solid"),
    "boosting": ("Boosting", PURPLE, "solid"),
    "degree_only": ("Degree alone", BLUE, "dash"),
    "all_yes": ("Yes to all", INK, "dot"),
}
_BASELINES = ("degree_only", "all_yes")
_FEATURES = {"degree": ("Degree", BLUE), "dfa": ("DFA exponent", GREEN), "reputation": ("Reputation", PURPLE)}
_MOST_FEATURES = 10
_LEAST_FALL = 0.005  # less would print as 0.00
_USER_SHARE = "q, the share of users counted as high"


def perceptive_charts(grades: Sequence[Row], details: Row) -> dict[str, Figure]:
    """By name, the charts that there is something to draw in."""
    features, least = details["summary"]["features"], details["least_high_users"]
    sound_shares = {row["q"] for row in grades if row["protocol"] == "split" and row["high_users"] >= least}

    def sound(rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if row["q"] in sound_shares and row.get("features", features) == features]

    user_groups = [row for row in details["user_groups"] if row["feature"] in _FEATURES and row["excess"] is not None]
    parts = {
        "f_split": (_f_over_q, [row for row in sound(grades) if row["protocol"] == "split"]),
        "f_over_time": (_f_over_q, [row for row in sound(grades) if row["protocol"] == "over_time"]),
        "importance": (_importance, [row for row in sound(details["importance"]) if row["importance"] >= _LEAST_FALL]),
        "user_groups": (_user_groups, sound(user_groups)),
        "winners": (_winners, details["winner_shares"]),
    }
    charts = {name: build(rows) for name, (build, rows) in parts.items() if rows}
    if details["zipf"]:
        charts["perceptibility"] = _zipf(details["zipf"])
    if details["later_degree"]:
        charts["later_degree"] = _later_degree(details["later_degree"])
    return charts


def by_model(grades: Sequence[Row], features: str) -> dict[tuple[str, str], dict[str, str]]:
    """A table's cells: by model and features, then by protocol. Beside all features stand the paper's."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in grades:
        if row["features"] == features or (row["features"] == "paper" and row["model"] not in _BASELINES):
            cell = " · ".join(f"{row[name]:.2f}" for name in ("precision", "recall", "f"))
            cells.setdefault((row["model"], row["features"]), {})[row["protocol"]] = cell
    return cells


def _over_q(name: str, rows: Sequence[Row], key: str, color: str, dash: str = "solid") -> Trace:
    trace = line(name, [row["q"] for row in rows], [row[key] for row in rows], color, dash)
    return trace | {"mode": "lines+markers", "marker": {"color": color, "size": 5}}


def _figure_over_q(traces: Sequence[Trace], title: str, y: dict[str, Any]) -> Figure:
    """Says whether two values of q gave the same group, which shows in every line at once."""
    traces = [trace for trace in traces if trace["x"]]
    is_flat = any(one == other for one, other in pairwise(zip(*(trace["y"] for trace in traces), strict=False)))
    return figure(traces, share_axis(title, tickformat=".1~%"), y) | {"has_flat_stretch": is_flat}


def _f_over_q(rows: Sequence[Row]) -> Figure:
    traces = [
        _over_q(name, [row for row in rows if row["model"] == model], "f", color, dash)
        for model, (name, color, dash) in MODELS.items()
    ]
    return _figure_over_q(traces, _USER_SHARE, axis("F", range=[0, 1.02], hoverformat=".2f"))


def _importance(rows: Sequence[Row]) -> Figure:
    ranked = sorted(rows, key=lambda row: row["importance"])[-_MOST_FEATURES:]
    names = [row["feature"].replace("_", " ") for row in ranked]
    trace = bars("", [row["importance"] for row in ranked], names, BLUE, orientation="h")
    return figure([trace], axis("Fall in F", hoverformat=".2f"), axis())


def _user_groups(rows: Sequence[Row]) -> Figure:
    traces = [
        _over_q(name, [row for row in rows if row["feature"] == feature], "excess", color)
        for feature, (name, color) in _FEATURES.items()
    ]
    return _figure_over_q(traces, _USER_SHARE, share_axis("Excess", tickformat="+.0%"))


def _winners(rows: Sequence[Row]) -> Figure:
    traces = [_over_q("Top q by score", rows, "high", ACCENT), _over_q("The rest", rows, "rest", GREY)]
    return _figure_over_q(traces, "q, the share of items", share_axis("Items rewarded"))


def _zipf(curves: Row) -> Figure:
    ranks = curves["rank"]
    traces = [
        band("Chance, 95% of draws", ranks, curves["low"], curves["high"]),
        points("This log", ranks, curves["observed"], ACCENT),
    ]
    return figure(traces, log_axis("Rank of the user"), share_axis("Perceptibility", tickformat=".1~%"))


def _later_degree(curves: Row) -> Figure:
    traces = [
        line(f"Top {curves['q']:.0%} by score", curves["days"], curves["high"], ACCENT),
        line("The rest", curves["days"], curves["rest"], GREY),
    ]
    return figure(traces, axis("Days later"), axis("Mean ratings of the item", rangemode="tozero", hoverformat=".1f"))
