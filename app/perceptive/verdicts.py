"""The evaluation's two plain answers."""

from collections.abc import Mapping
from typing import Any

from ..backtesting.answers import Verdict, is_above
from ..operators.units import counted

LEAST_HIGH_USERS = 10
"""With fewer high users in a test, one of them moves F by a tenth or more."""


def on_users(summary: Mapping[str, Any]) -> Verdict:
    question = "Is anyone perceptive beyond chance?"
    if not summary["rewarded_items"]:
        return Verdict(question=question, answer="cannot tell", reason=_why_no_awards(summary))
    skilled, raters = summary["skilled_users"], counted(summary["raters"], "user")
    reason = (
        f"Of {raters}, {f'{skilled:,}' if skilled else 'none'} gave award winners an early top rating more often than "
        "luck explains, given how much, when and how generously they rate."
    )
    if (by_paper := summary["perceptive_users"]) > skilled:
        reason += f" The paper's test, which allows only for how much, passes {by_paper:,}."
    return Verdict(question=question, answer="yes" if skilled else "no evidence", reason=reason)


def on_model(summary: Mapping[str, Any], margin: Mapping[str, Any] | None) -> Verdict:
    """`margin` is from `Trial.margin`."""
    question = "Does the model find perceptive users better than their number of ratings does?"
    if not summary["rewarded_items"]:
        reason = "Until an award counts, it has nothing to learn from."
        return Verdict(question=question, answer="cannot tell", reason=reason)
    if margin is None or margin["high_users"] < LEAST_HIGH_USERS:
        reason = (
            f"A comparison needs {LEAST_HIGH_USERS} users of high perceptibility among those kept for testing; "
            f"there are {margin['high_users'] if margin else 0}."
        )
        return Verdict(question=question, answer="cannot tell", reason=reason)
    reason = (
        f"On users that it never learned from, its F is {margin['f']:.2f}, against {margin['degree_f']:.2f} for the "
        f"number of ratings alone (95% interval of the difference {margin['low']:+.2f} to {margin['high']:+.2f})."
    )
    if not summary["skilled_users"]:
        reason += (
            " But nobody here is perceptive beyond chance, so it can only be finding the lucky and the generous, "
            "as it does on a log with no skill at all."
        )
        return Verdict(question=question, answer="cannot tell", reason=reason)
    return Verdict(question=question, answer=is_above(margin, 0), reason=reason)


def _why_no_awards(summary: Mapping[str, Any]) -> str:
    if summary["awards_pending"]:
        return (
            f"No award counts yet: every award to a rated item ({summary['awards_pending']:,}) is dated after the "
            "log's last event. Leave the dates out of the awards to count them from the start."
        )
    return "No award is to an item that has a rating. Check that the awards and the log use the same ids."
