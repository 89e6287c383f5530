"""The conditions of an alert, each with a user's figure beside the one that it takes."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..operators.discoverers.alerting import Basis, Refusal
from ..operators.discoverers.rule import RULES
from ..operators.units import counted
from ..state.growth.threshold import HOLD_MARGIN, LEAST_SITTINGS
from ..state.stats.surprisal import surprisal
from .answers import Condition

Row = Mapping[str, Any]

LINES = "threshold", "alert_threshold", "growth_threshold", "early_links", "discoveries"
"""The totals that conditions go by."""
ON_ANY_BASIS = "puppets", "crawlers"
"""The other guards stop only an alert on surprisal."""


def conditions(row: Row, lines: Row, sittings: int, refusal: Refusal | None) -> list[Condition]:
    """For a row of users.jsonl. `lines` has the rule and `LINES`. An alert opens when all of one basis are met."""
    on_growth, on_surprisal = list(_on_growth(row, lines, sittings)), list(on_surprisal_alone(row, lines))
    if refusal and refusal.reason in ON_ANY_BASIS:
        if not row["alerting"]:
            for own in filter(None, (on_growth, on_surprisal)):
                own.append(_refused(own[0]["basis"], refusal))
    elif refusal and row.get("basis") != "surprisal":
        on_surprisal.append(_refused("surprisal", refusal))
    return on_growth + on_surprisal


def opens(met_or_not: list[Condition]) -> bool:
    """Whether these would open an alert."""
    return bool({each["basis"] for each in met_or_not} - {each["basis"] for each in met_or_not if not each["met"]})


def on_surprisal_alone(row: Row, lines: Row) -> Iterator[Condition]:
    """Those of the rule, without the vetting that follows."""
    for name, (takes, holds_at) in RULES[lines["rule"]].bars(lines["threshold"], lines["alert_threshold"]).items():
        if name == "hit_surprisal":
            if not row["discoveries"]:
                continue
            value = surprisal(row["early_links"], row["discoveries"], lines["discoveries"] / lines["early_links"])
            says = (
                f"{row['discoveries']:,} of their {counted(row['early_links'], 'early link')} became popular."
                f" Luck does as well {_share(math.exp(-value))} of the time,"
                f" and an alert takes under {math.exp(-takes):.0%}."
            )
        elif (value := row[name]) is None or math.isnan(value):  # only a discoverer's surprisal is adjusted
            continue
        else:
            subject = "Surprisal" if name == "surprisal" else "Surprisal allowing for when they were active"
            says = "{} is {}, and an alert takes more than {}.".format(subject, *_told_apart(value, takes))
        holds = holds_at if math.isfinite(holds_at) else None
        yield _condition("surprisal", name, value > takes, says, value, takes, holds)


def _on_growth(row: Row, lines: Row, sittings: int) -> Iterator[Condition]:
    if takes := lines["growth_threshold"]:  # which needs the rule `combined`, and a first judgement
        value = row["growth_evidence"]
        says = "Growth evidence is {}, and an alert takes {}.".format(*_told_apart(value, takes))
        yield _condition("growth", "growth_evidence", value >= takes, says, value, takes, takes - HOLD_MARGIN)
        says = f"Their graded links come from {counted(sittings, 'sitting')}, and an alert takes {LEAST_SITTINGS}."
        yield _condition("growth", "sittings", sittings >= LEAST_SITTINGS, says, sittings, LEAST_SITTINGS)


def _refused(basis: Basis, refusal: Refusal) -> Condition:
    count, of = f"{refusal.counted:,}", f"{refusal.of:,}"
    says = {
        "puppets": f"Of {of} who followed them on their best items, {count} do little else, as a seller's puppets"
        " would. An alert allows half.",
        "old_items": f"Of their {of} discoveries, {count} are on items that may be older than the log, where they only"
        " seem early. The rest are too few for an alert.",
        "crawlers": "They stand out only beside accounts that discover far too little, such as crawlers or one-time"
        f" visitors. Those made {count} of all {of} links.",
        "category": f"They have {of} discoveries, but {count} would be usual in the categories that they keep to."
        " That is too small a lead for an alert.",
    }
    return _condition(basis, refusal.reason, False, says[refusal.reason], refusal.counted)


def _condition(
    basis: Basis,
    name: str,
    met: bool,
    says: str,
    value: float | None = None,
    opens_at: float | None = None,
    holds_at: float | None = None,
) -> Condition:
    return Condition(basis=basis, name=name, met=met, value=value, opens_at=opens_at, holds_at=holds_at, says=says)


def _told_apart(value: float, bar: float) -> tuple[str, str]:
    """With as many decimals as it takes for a near miss not to look like a tie."""
    for spec in "z.1f", "z.2f", "z.3f", "z.4f":
        if (shown := format(value, spec)) != (shown_bar := format(bar, spec)):
            return shown, shown_bar
    return f"{value:z.1f}", f"{bar:.1f}"


def _share(chance: float) -> str:
    return "under 0.01%" if chance < 1e-4 else f"{chance:.2%}" if chance < 0.02 else f"{chance:.0%}"
