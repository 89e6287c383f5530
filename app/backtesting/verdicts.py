"""The plain answers that open the report."""

from ..operators.spans import span_in_words, unit_for
from ..operators.units import counted
from ..pages.wording import in_round_figures
from .answers import Verdict, is_above
from .intervals import Estimate
from .picks import LEAST_ITEMS
from .study import Section

SIGNIFICANCE = 0.01

_WEEK_S = 7 * 86_400


def headline(sent: Section, picks: Section, lists: Section) -> str:
    """How much a live run would have sent, what came of it, and how early."""
    if not sent["alerts"]:
        return "Nothing: no user stood out enough to raise an alert, and so there were no picks."
    alerts = _with_rate(sent["alerts"], "discoverer alert", sent["span_s"])
    sentences = [f"{alerts} and {_with_rate(sent['picks'], 'pick', sent['span_s'])}."]
    if "missing" not in picks and picks["sent"]["judged"]:
        ours, theirs = picks["sent"], picks["trending"]
        sentences += [
            f"Of {counted(ours['judged'], 'picked item')}, {ours['hits']:,} grew into their peers' top tenth, where "
            f"chance gives {in_round_figures(ours['hits_by_chance'])} and a plain trending list {theirs['hits']:,}.",
            f"An item typically had {counted(round(ours['median_links']), 'link')} when it was picked"
            + (f", and a trending one {theirs['median_links']:,.0f}." if theirs["named"] else "."),
        ]
        if ours["became_popular"]:
            lead = span_in_words(ours["median_lead_s"])
            sentences.append(f"Of the picks, {ours['became_popular']:,} became popular, typically {lead} later.")
    if "missing" not in lists and (listed := lists["listed"])["judged"]:
        sentences.append(
            f"The top of the picking-now list had {counted(listed['hits'], 'hit')} in "
            f"{counted(listed['judged'], 'row')}, where chance gives {in_round_figures(listed['hits_by_chance'])} and "
            f"trending {lists['trending']['hits']:,}."
        )
    return " ".join(sentences)


def discoverers(test: Section, sent: Section) -> Verdict:
    """Yes needs both: users who differ by more than chance, and an alert that names one."""
    question = "Are there discoverers beyond chance and timing?"
    alerted = f"A live run would have alerted on {counted(sent['users'], 'user') if sent['users'] else 'nobody'}."
    if "missing" in test:
        return Verdict(question=question, answer="cannot tell", reason=f"{alerted} {test['missing']}")
    differ = test["p_value"] <= SIGNIFICANCE
    least = " or less" * (min(test["p_values"].values()) == 1 / (1 + test["shuffles"]))
    reason = (
        f"{alerted} Good early choices {'gather' if differ else 'do not clearly gather'} on some users more than when "
        f"whole sittings are dealt again among users as active at the time (p = {test['p_value']:.3f}{least})."
    )
    if differ and not sent["users"]:
        reason += " But the effect is spread too thin to name anyone."
    elif sent["users"] and not differ:
        reason += " So those alerts may be luck."
    return Verdict(question=question, answer="yes" if differ and sent["users"] else "no evidence", reason=reason)


def picks(section: Section, horizon: str) -> Verdict:
    question = "Do their picks grow more?"
    if "missing" in section:
        return Verdict(question=question, answer="cannot tell", reason=section["missing"])
    sent, trending = section["sent"], section["trending"]
    if sent["ratio"] is None:
        reason = (
            f"A live run would have sent too few picks. A comparison needs {LEAST_ITEMS} picked items with {horizon} "
            f"left to grow, and peers that grew; the log has {sent['judged']:,}."
        )
        return Verdict(question=question, answer="cannot tell", reason=reason)
    reason = (
        f"Of {sent['judged']:,} items picked after an alert, {sent['hits']:,} grew into their peers' top tenth within "
        f"{horizon}: {_times(sent['ratio'])} as many as chance gives."
    )
    if trending["ratio"]:
        reason += f" A plain trending list reached {trending['ratio']['value']:.2f} times."
    return Verdict(question=question, answer=is_above(sent["ratio"], 1), reason=reason)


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
    return Verdict(question=question, answer=is_above(ratio, 1), reason=reason)


def _with_rate(count: int, name: str, span_s: float) -> str:
    """By the week, unless the log is too short to speak for one."""
    unit, size = ("week", _WEEK_S) if span_s >= 2 * _WEEK_S else unit_for(span_s)
    rate = f" ({in_round_figures(count * size / max(span_s, size))} per {unit})"
    return counted(count, name) + rate * bool(count)


def _times(ratio: Estimate) -> str:
    return f"{ratio['value']:.2f} times (95% interval {ratio['low']:.2f} to {ratio['high']:.2f})"
