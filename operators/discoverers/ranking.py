"""The orders in which users are listed."""

import heapq
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, TypeAlias

Order: TypeAlias = Literal["surprisal", "growth", "alerting"]
Row: TypeAlias = dict[str, Any]


def ranked(
    rows: Iterable[Row], order: Order, limit: int, alerting: Collection[str], thresholds: Mapping[str, Any]
) -> list[Row]:
    """The best rows of users.jsonl. The order `alerting` puts those users first, and goes by the margin."""

    def rank(row: Row) -> tuple[bool, float, str]:
        if order == "alerting":
            return row["user"] not in alerting, -_margin(row, thresholds), row["user"]
        return False, -row["growth_evidence" if order == "growth" else "surprisal"], row["user"]

    return heapq.nsmallest(limit, rows, rank)


def _margin(row: Row, thresholds: Mapping[str, Any]) -> float:
    """How far the stronger evidence is past its threshold. Both kinds are natural logarithms, so they compare."""
    adjusted = None if thresholds.get("rule") == "paper" else row.get("adjusted_surprisal")
    surprisal = row["surprisal"] if adjusted is None else min(row["surprisal"], adjusted)
    margin: float = surprisal - thresholds["alert_threshold"]
    if row.get("graded_links"):
        margin = max(margin, row["growth_evidence"] - thresholds["growth_threshold"])
    return margin
