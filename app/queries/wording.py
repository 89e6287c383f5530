"""The sentences that the commands and the live page share. None of them holds an id."""

from collections.abc import Mapping
from typing import Any

from ..operators.settings import alert_bars
from .answers import Link, User

KINDS = {"discoverer": "Discoverer", "pick": "Pick", "perceptive": "Perceptive", "rising_item": "Rising"}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def ordinal(place: int) -> str:
    return f"{place}{'th' if 11 <= place % 100 <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(place % 10, 'th')}"


def moment(timestamp: str) -> str:
    """To the second, in UTC."""
    return timestamp[:19].replace("T", " ")


def verdict(row: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    if row["alerting"]:
        return "alerting"
    if not row["discoverer"]:
        return "within chance"
    if row["adjusted_surprisal"] <= summary["threshold"]:
        return "discoverer, explained by timing"
    plain_bar, adjusted_bar = alert_bars(summary["threshold"], summary["alert_threshold"])
    if row["surprisal"] <= plain_bar or row["adjusted_surprisal"] <= adjusted_bar:
        return "discoverer, below the bar"
    return "discoverer, early on too many misses"


def case_for(user: User) -> list[str]:
    """Why a user's verdict is what it is."""
    evidence, adjusted = user["evidence"], user["adjusted_surprisal"]
    sentences = [
        f"{counted(user['discoveries'], 'discovery', 'discoveries')} in {counted(user['links'], 'link')},"
        f" where chance gives {evidence['expected_discoveries']:,.2f}.",
        f"That is a surprisal of {user['surprisal']:.1f}"
        + ("." if adjusted is None else f", or {adjusted:.1f} allowing for when they were active."),
        f"The luckiest user would typically reach {user['threshold']:.1f} by chance,"
        f" and seldom {user['alert_threshold']:.1f}, the alert threshold.",
    ]
    if user["early_links"]:
        sentences.append(
            f"They were early on {counted(user['early_links'], 'item')}: {evidence['hit_rate']:.1%} became popular,"
            f" against {evidence['hit_rate_of_everyone']:.1%} of everyone's early links."
        )
    return sentences


def record_of(record: Mapping[str, Any]) -> str:
    picks = counted(record["early_picks"], "earlier early pick")
    return f"Forecasts credit their {picks} with {record['record']:.2f} times the usual growth."


def perceptibility_of(view: Mapping[str, Any]) -> str:
    chance = view["probability"]
    return (
        f"They gave an early top rating to {counted(view['early_awards'], 'award winner')},"
        f" a perceptibility of {view['perceptibility']:.1%},"
        f" which is {'beyond' if view['perceptive'] else 'within'} chance."
    ) + ("" if chance is None else f" From how they rate, high perceptibility is {chance:.0%} likely.")


def open_picks(user: User) -> list[Link]:
    """Those of the latest links that were early, to items that are not popular yet."""
    return [link for link in user["latest_links"] if link["place"] and link["degree"] <= user["cutoff"]]


def gist(alert: Mapping[str, Any]) -> str:
    """What an alert says of its subject."""
    firing = alert["status"] == "firing"
    match alert["kind"]:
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
