"""The few lines of HTML that a notebook shows for a result or a backtest."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..operators.units import counted
from ..pages.assets import templates
from .result import Result

_USERS = 5
_HEADINGS = {
    "links": "Links",
    "discoveries": "Discoveries",
    "surprisal": "Surprisal",
    "growth_evidence": "Growth evidence",
    "outgrowth": "Outgrowth",
}


def summary_of(result: Result, verdicts: Iterable[Mapping[str, object]] = ()) -> str:
    """It has no styles of its own, so that it takes the notebook's theme."""
    headings = {name: heading for name, heading in _HEADINGS.items() if name in result.users.columns}
    order = ["alerting", "growth_evidence" if "growth_evidence" in headings else "surprisal"]
    users = result.users.top_k(_USERS, by=order).sort(order, descending=True).to_dicts()
    template = templates(Path(__file__).with_name("templates")).get_template("notebook.html")
    return template.render(
        summary=result.summary, verdicts=list(verdicts), headings=headings, users=users, counted=counted
    )
