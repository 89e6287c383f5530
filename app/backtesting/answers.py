"""The form of the report's plain answers."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

Answer = Literal["yes", "no", "no evidence", "cannot tell"]


class Verdict(TypedDict):
    question: str
    answer: Answer
    reason: str


def is_above(interval: Mapping[str, Any], level: float) -> Answer:
    """By its `low` and `high` as they are printed, so that a difference too small to show is no finding."""
    return "yes" if round(interval["low"], 2) > level else "no" if round(interval["high"], 2) < level else "no evidence"
