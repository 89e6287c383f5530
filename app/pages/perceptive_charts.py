"""The report's charts of perceptive users."""

from collections.abc import Sequence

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


def perceptive_charts(grades: Sequence[Row], details: Row) -> dict[str, Figure]:
    """By name, the charts that there is something to draw in."""
    on_all = [row for row in grades if row["features"] == "all"]
    parts = {
        "f_split": (_f_over_q, [row for row in on_all if row["protocol"] == "split"]),
        "f_over_time": (_f_over_q, [row for row in on_all if row["protocol"] == "over_time"]),
        "importance": (_importance, [row for row in details["importance"] if row["features"] == "all"]),
        "user_groups": (_user_groups, details["user_groups"]),
        "winners": (_winners, details["winner_shares"]),
    }
    charts = {name: build(rows) for name, (build, rows) in parts.items() if rows}
    if details["zipf"]:
        charts["perceptibility"] = _zipf(details["zipf"])
    if details["later_degree"]:
        charts["later_degree"] = _later_degree(details["later_degree"])
    return charts


def by_model(grades: Sequence[Row]) -> dict[tuple[str, str], dict[str, str]]:
    """A table's cells: by model and features, then by protocol."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in grades:
        if row["features"] == "all" or row["model"] not in _BASELINES:
            cell = " · ".join(f"{row[name]:.2f}" for name in ("precision", "recall", "f"))
            cells.setdefault((row["model"], row["features"]), {})[row["protocol"]] = cell
    return cells


def _over_q(name: str, rows: Sequence[Row], key: str, color: str, dash: str = "solid") -> Trace:
    trace = line(name, [row["q"] for row in rows], [row[key] for row in rows], color, dash)
    return trace | {"mode": "lines+markers", "marker": {"color": color, "size": 5}}


def _f_over_q(rows: Sequence[Row]) -> Figure:
    traces = [
        _over_q(name, [row for row in rows if row["model"] == model], "f", color, dash)
        for model, (name, color, dash) in MODELS.items()
    ]
    return figure(
        traces, share_axis("q, the share of users counted as high"), axis("F", range=[0, 1.02], hoverformat=".2f")
    )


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
    return figure(traces, share_axis("q, the share of users counted as high"), share_axis("Excess", tickformat="+.0%"))


def _winners(rows: Sequence[Row]) -> Figure:
    traces = [_over_q("Top q by score", rows, "high", ACCENT), _over_q("The rest", rows, "rest", GREY)]
    return figure(traces, share_axis("q, the share of items"), share_axis("Items rewarded"))


def _zipf(curves: Row) -> Figure:
    ranks = curves["rank"]
    traces = [
        band("Chance, 95% of draws", ranks, curves["low"], curves["high"]),
        points("This log", ranks, curves["observed"], ACCENT),
    ]
    return figure(traces, log_axis("Rank of the user"), share_axis("Perceptibility"))


def _later_degree(curves: Row) -> Figure:
    traces = [
        line(f"Top {curves['q']:.0%} by score", curves["days"], curves["high"], ACCENT),
        line("The rest", curves["days"], curves["rest"], GREY),
    ]
    return figure(traces, axis("Days later"), axis("Mean ratings of the item", rangemode="tozero", hoverformat=".1f"))
