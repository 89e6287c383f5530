"""The three plain answers that open the report."""

from typing import Literal, TypedDict

from .intervals import Estimate
from .picks import LEAST_ITEMS
from .population import DRAWS
from .study import Section

SIGNIFICANCE = 0.01

Answer = Literal["yes", "no", "no evidence", "cannot tell"]


class Verdict(TypedDict):
    question: str
    answer: Answer
    reason: str


def discoverers(test: Section) -> Verdict:
    question = "Are there discoverers beyond chance and timing?"
    if "missing" in test:
        return Verdict(question=question, answer="cannot tell", reason=test["missing"])
    if not test["fair"]:
        reason = (
            f"Too few users are active at once to tell skill from timing: a shuffle that keeps timing leaves "
            f"{1 - test['moved']:.0%} of the discoveries with the same user."
        )
        return Verdict(question=question, answer="cannot tell", reason=reason)

    chance, found = test["discoverers_in_shuffles"], test["p_value"] <= SIGNIFICANCE
    gathering = "gather on some users more" if found else "do not clearly gather on some users more"
    reason = (
        f"Discoveries {gathering} than in {test['shuffles']} shuffles that keep everyone's timing ({_p(test)}). "
        f"Users past the threshold: {test['discoverers']:,}, against {chance['value']:.1f} in a shuffle "
        f"(95% range {chance['low']:,} to {chance['high']:,})."
    )
    if found and test["discoverers"] <= chance["high"]:
        reason += " So the effect is spread thin, and few users stand out alone."
    if found and test["among_early_links"]["p_value"] > 0.05:
        reason += (
            f" They may only be early more often: among early links alone, nobody clearly chooses better "
            f"({_p(test['among_early_links'])})."
        )
    return Verdict(question=question, answer="yes" if found else "no evidence", reason=reason)


def picks(section: Section, horizon: str) -> Verdict:
    question = "Do their picks grow more?"
    if "missing" in section:
        return Verdict(question=question, answer="cannot tell", reason=section["missing"])
    growth = section["discoverers"]
    if growth["ratio"] is None:
        reason = (
            f"Users made too few early picks after passing the threshold. A comparison needs {LEAST_ITEMS} items with "
            f"{horizon} left to grow, and some growth among them; there are {growth['items']:,}."
        )
        return Verdict(question=question, answer="cannot tell", reason=reason)
    reason = (
        f"Once past the threshold, users were early on {growth['items']:,} more items. Within {horizon} these gained "
        f"{_times(growth['ratio'])} as many links as other users' early picks."
    )
    # A small sample that lacks the rare big items looks surely worse when it is not, so the answer is never "no".
    answer = _is_above_one(growth["ratio"])
    return Verdict(question=question, answer="no evidence" if answer == "no" else answer, reason=reason)


def forecasts(section: Section) -> Verdict:
    question = "Do forecasts beat adoption speed?"
    if section.get("over_speed") is None:
        reason = section.get("missing", "The items that took off are too few to give an interval.")
        return Verdict(question=question, answer="cannot tell", reason=reason)
    ratio = section["over_speed"]
    reason = (
        f"On {section['items']:,} items from the later half of the log, forecasts reached {_times(ratio)} the average "
        "precision of ranking by how fast the first links came."
    )
    return Verdict(question=question, answer=_is_above_one(ratio), reason=reason)


def _is_above_one(ratio: Estimate) -> Answer:
    """By the interval as it is printed, so that a difference too small to show is no finding."""
    return "yes" if round(ratio["low"], 2) > 1 else "no" if round(ratio["high"], 2) < 1 else "no evidence"


def _p(test: Section) -> str:
    return f"p = {test['p_value']:.3f}" + (" or less" if test["p_value"] == 1 / (1 + DRAWS) else "")


def _times(ratio: Estimate) -> str:
    return f"{ratio['value']:.2f} times (95% interval {ratio['low']:.2f} to {ratio['high']:.2f})"
