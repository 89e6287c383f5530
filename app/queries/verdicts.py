"""Why a user is, or is not, alerting: in a phrase, and in sentences. None of them holds an id."""

from collections.abc import Mapping
from typing import Any

from ..operators.engine.inspection import Obstacle
from ..operators.settings import alert_bars
from ..operators.units import counted
from ..state.growth.scales import PLACES
from ..state.growth.threshold import LEAST_SITTINGS
from .answers import User

_PUPPETS = "turned down, followers look like puppets"
_OLD_ITEMS = "turned down, discoveries on old items"
_HELD = "passes, not yet announced"
_FEW_SITTINGS = "too few sittings to judge"
_REASONS = {
    _PUPPETS: "They are turned down because most of those who followed them on their best items do little else,"
    " as a seller's puppets would.",
    _OLD_ITEMS: "They are turned down because too many of their discoveries are on items that may be older than the"
    " log, where they only seem early.",
    _HELD: "They pass, and their alert has yet to be announced.",
    _FEW_SITTINGS: f"An alert on growth takes graded links from {LEAST_SITTINGS} separate sittings.",
}


def verdict(row: Mapping[str, Any], lines: Mapping[str, Any], obstacle: Obstacle | None) -> str:
    """For a row of users.jsonl. `lines` has the rule and the thresholds."""
    if row["alerting"]:
        return "alerting"
    outgrows = bool(lines["growth_threshold"]) and row["growth_evidence"] >= lines["growth_threshold"]
    if not (outgrows or row["discoverer"]):
        return "within chance"
    if obstacle == "puppets":
        return _PUPPETS
    if obstacle == "held" or lines["rule"] == "paper":
        return _HELD
    if obstacle == "old_items" and row["discoverer"]:
        return _OLD_ITEMS
    if outgrows:
        return _FEW_SITTINGS if obstacle == "few_sittings" else _HELD
    if row["adjusted_surprisal"] <= lines["threshold"]:
        return "discoverer, explained by timing"
    plain_bar, adjusted_bar = alert_bars(lines["threshold"], lines["alert_threshold"])
    if row["surprisal"] <= plain_bar or row["adjusted_surprisal"] <= adjusted_bar:
        return "discoverer, below the bar"
    return "discoverer, early on too many misses"


def with_basis(said: str, basis: str | None) -> str:
    """A verdict, with what the alert was raised on if there is one."""
    return f"{said} on {basis}" if basis else said


def case_for(user: User) -> list[str]:
    """Paragraphs. The evidence that an alert was raised on comes first."""
    kinds = [_of_surprisal(user)]
    if "growth" in user["evidence"]:
        kinds.insert(0 if user["basis"] == "growth" or not user["discoverer"] else 1, _of_growth(user))
    window = f"Only their links of the last {user['window']} count." if user["window"] else None
    return [paragraph for paragraph in (_REASONS.get(user["verdict"]), *kinds, window) if paragraph]


def _of_growth(user: User) -> str:
    if not (graded := user["graded_links"]):
        return (
            f"They have no growth evidence, which takes a link among the first {PLACES} to a new item,"
            " enough like it to compare with, and time to grow."
        )
    evidence, bar, misses = user["growth_evidence"], user["growth_threshold"], user["evidence"]["growth"]["misses"]
    takes = f", where an alert takes {bar:.1f}" if bar else ""
    if bar and user["basis"] == "growth" and evidence < bar:
        takes += " to open, and less to stay open"
    return (
        f"Their early picks grow an estimated {user['outgrowth']:.2f} times as much as links made at about the same"
        f" place and time. That is growth evidence of {evidence:.1f}{takes}. It rests on"
        f" {counted(graded, 'graded link')} among new items' first {PLACES}, of which {misses:,} grew less than usual."
    )


def _of_surprisal(user: User) -> str:
    evidence, adjusted = user["evidence"], user["adjusted_surprisal"]
    bar = (
        ", which is all that the paper's rule asks for."
        if user["rule"] == "paper"
        else f", and seldom {user['alert_threshold']:.1f}, the alert threshold."
    )
    sentences = [
        f"{counted(user['discoveries'], 'discovery', 'discoveries')} in {counted(user['links'], 'link')},"
        f" where chance gives {evidence['expected_discoveries']:,.2f}.",
        f"That is a surprisal of {user['surprisal']:.1f}"
        + ("." if adjusted is None else f", or {adjusted:.1f} allowing for when they were active."),
        f"The luckiest user would typically reach {user['threshold']:.1f} by chance{bar}",
    ]
    if user["early_links"]:
        sentences.append(
            f"They were early on {counted(user['early_links'], 'item')}: {evidence['hit_rate']:.1%} became popular,"
            f" against {evidence['hit_rate_of_everyone']:.1%} of everyone's early links."
        )
    return " ".join(sentences)
