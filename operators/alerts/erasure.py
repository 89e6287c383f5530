"""What erasing a user or an item does to alerts."""

from typing import Any

from ...state.links.events import Subjects
from ..engine.ticks import Alert

FORGOTTEN = {"reason": "forgotten"}


def is_notice(alert: Alert) -> bool:
    """Whether this resolves the alert of a subject that was erased. It is the last thing to hold the id."""
    return alert.get("reason") == FORGOTTEN["reason"]


def redacted(alert: Alert, subjects: Subjects) -> Alert | None:
    """None if the alert is about one of the subjects, and otherwise a copy whose evidence does not name them."""
    return None if is_about(alert, subjects) else dict(_without(alert, subjects))


def is_about(value: Any, subjects: Subjects) -> bool:
    return isinstance(value, dict) and (value.get("user") in subjects.users or value.get("item") in subjects.items)


def _without(value: Any, subjects: Subjects) -> Any:
    if isinstance(value, list):
        return [_without(each, subjects) for each in value if not is_about(each, subjects)]
    if isinstance(value, dict):
        return {name: _without(each, subjects) for name, each in value.items() if not is_about(each, subjects)}
    return value
