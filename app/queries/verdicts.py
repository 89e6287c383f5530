"""Why a user is, or is not, alerting: in a phrase, and in sentences. None of them holds an id or a category."""

from typing import Any

from ..operators.engine.inspection import Standing
from ..operators.units import counted
from ..state.growth.scales import PLACES
from .answers import Condition, User
from .conditions import ON_ANY_BASIS, Row, conditions, on_surprisal_alone, opens

_HELD = "passes, not yet announced"
_CATCHING_UP = "not judged yet"
_TURNED_DOWN = {
    "puppets": "turned down, followers look like puppets",
    "old_items": "turned down, discoveries on old items",
    "crawlers": "turned down, usual once crawlers are left out",
    "category": "turned down, usual for their categories",
}
_REASONS = {
    _HELD: "They pass, and their alert has yet to be announced.",
    _CATCHING_UP: "The engine is catching up, so their figures are incomplete.",
}


def judged(row: Row, lines: Row, standing: Standing, is_catching_up: bool) -> dict[str, Any]:
    """What a `Judged` adds to a row of users.jsonl. `lines` has the rule and the totals."""
    own = conditions(row, lines, standing.sittings, standing.refusal)
    held_open = row["alerting"] and not (is_catching_up or opens(own))
    if not row["alerting"] and (standing.is_rehearsed or opens(own)):
        said = _HELD
    elif not row["alerting"] and is_catching_up:
        said = _CATCHING_UP
    else:
        said = verdict(row, lines, standing.refusal.reason if standing.refusal else None)
    reason = _held_open(row, own) if held_open else None if row["alerting"] else _REASONS.get(said) or _unmet(own)
    return {"verdict": said, "held_open": held_open, "reason": reason, "conditions": own}


def verdict(row: Row, lines: Row, refusal: str | None) -> str:
    """For a user who has been judged. `refusal` is why they were turned down, if they were."""
    if row["alerting"]:
        return "alerting"
    outgrows = bool(lines["growth_threshold"]) and row["growth_evidence"] >= lines["growth_threshold"]
    if not (outgrows or row["discoverer"]):
        return "within chance"
    if refusal in _TURNED_DOWN and (refusal in ON_ANY_BASIS or row["discoverer"]):
        return _TURNED_DOWN[refusal]
    if outgrows:
        return "too few sittings to judge"
    unmet = [each["name"] for each in on_surprisal_alone(row, lines) if not each["met"]]
    if not unmet:
        return _HELD
    if row["adjusted_surprisal"] <= lines["threshold"]:
        return "discoverer, explained by timing"
    return "discoverer, early on too many misses" if unmet == ["hit_surprisal"] else "discoverer, below the bar"


def with_basis(said: str, basis: str | None, held_open: bool = False) -> str:
    """A verdict, with what the alert was raised on if there is one."""
    return said + (f" on {basis}" if basis else "") + (", held open" if held_open else "")


def case_for(user: User) -> list[str]:
    """Paragraphs. The evidence that an alert was raised on comes first."""
    kinds = [_of_surprisal(user)]
    if "growth" in user["evidence"]:
        kinds.insert(0 if user["basis"] == "growth" or not user["discoverer"] else 1, _of_growth(user))
    window = f"Only their links of the last {user['window']} count." if user["window"] else None
    return [paragraph for paragraph in (*kinds, window) if paragraph]


def _unmet(own: list[Condition]) -> str:
    """The first condition that fails on each basis, the one with fewest failures first."""
    failures = [
        [each for each in own if each["basis"] == basis and not each["met"]] for basis in ("growth", "surprisal")
    ]
    return " ".join(each[0]["says"] for each in sorted(filter(None, failures), key=len))


def _held_open(row: Row, own: list[Condition]) -> str:
    on_basis = [each for each in own if each["basis"] == (row.get("basis") or "surprisal")]
    floor = next((each["holds_at"] for each in on_basis), None)
    evidence = "growth evidence" if row.get("basis") == "growth" else "surprisal"
    stays = "" if floor is None else f" It stays open until their {evidence} falls to {floor:.1f}."
    return f"Their alert would not open on today's figures. {_unmet(on_basis)}{stays}"


def _of_growth(user: User) -> str:
    if not (graded := user["graded_links"]):
        return (
            f"They have no growth evidence, which takes a link among the first {PLACES} to a new item,"
            " enough like it to compare with, and time to grow."
        )
    evidence, misses = user["growth_evidence"], user["evidence"]["growth"]["misses"]
    return (
        f"Their early picks grow an estimated {user['outgrowth']:.2f} times as much as links made at about the same"
        f" place and time. That is growth evidence of {evidence:.1f}. It rests on"
        f" {counted(graded, 'graded link')} among new items' first {PLACES}, of which {misses:,} grew less than usual."
    )


def _of_surprisal(user: User) -> str:
    evidence, adjusted = user["evidence"], user["adjusted_surprisal"]
    sentences = [
        f"{counted(user['discoveries'], 'discovery', 'discoveries')} in {counted(user['links'], 'link')},"
        f" where chance gives {evidence['expected_discoveries']:,.2f}.",
        f"That is a surprisal of {user['surprisal']:.1f}"
        + ("." if adjusted is None else f", or {adjusted:.1f} allowing for when they were active."),
        f"The luckiest user would typically reach {user['threshold']:.1f} by chance.",
    ]
    if user["early_links"]:
        sentences.append(
            f"They were early on {counted(user['early_links'], 'item')}: {evidence['hit_rate']:.1%} became popular,"
            f" against {evidence['hit_rate_of_everyone']:.1%} of everyone's early links."
        )
    return " ".join(sentences)
