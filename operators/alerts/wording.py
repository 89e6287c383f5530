"""Alerts in words, for the live page and for chats. No sentence holds an id."""

from collections.abc import Mapping
from typing import Any

from ..units import counted

KINDS = {"discoverer": "Discoverer", "pick": "Pick", "perceptive": "Perceptive", "rising_item": "Rising"}


def ordinal(place: int) -> str:
    return f"{place}{'th' if 11 <= place % 100 <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(place % 10, 'th')}"


def gist(alert: Mapping[str, Any]) -> str:
    """What an alert says of its subject."""
    firing = alert["status"] == "firing"
    match alert["kind"]:
        case "discoverer" if alert.get("basis") == "growth":
            return (
                f"growth evidence {alert['growth_evidence']:.1f} from {counted(alert['graded_links'], 'graded link')},"
                f" which grow {alert['outgrowth']:.2f} times as much as their peers"
            )
        case "discoverer" if "surprisal" in alert:  # that of a forgotten user has no scores
            adjusted = alert["adjusted_surprisal"]
            return (
                f"{counted(alert['discoveries'], 'discovery', 'discoveries')} in {counted(alert['links'], 'link')},"
                f" surprisal {alert['surprisal']:.1f}" + ("" if adjusted is None else f", adjusted {adjusted:.1f}")
            )
        case "pick":
            return f"{ordinal(alert['evidence']['place'])} to adopt it, before it is popular"
        case "rising_item" if firing:
            return f"{alert['probability']:.0%} likely to take off by {alert['closes'][:10]}"
        case "rising_item" if alert.get("rose") is not None:
            return f"{'took off' if alert['rose'] else 'did not take off'}, gaining {counted(alert['gained'], 'link')}"
        case "perceptive" if firing and alert["basis"] == "measured":
            return f"rated {counted(alert['early_awards'], 'award winner')} highly, and early"
        case "perceptive" if firing:
            return f"{alert['probability']:.0%} likely to be perceptive, from how they rate"
    return "no longer stands"
