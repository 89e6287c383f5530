"""The view of a user on the terminal."""

import textwrap
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from ..operators.alerts.wording import gist, ordinal
from ..output.console import plain, print_table
from ..queries import verdicts, wording
from ..queries.answers import GradedLink, User

ROWS = 10


def print_user(view: User) -> None:
    verdict = verdicts.with_basis(view["verdict"], view.get("basis"), view["held_open"])
    print(f"{plain(view['user'])}: {verdict}, as of {wording.moment(view['as_of'] or '')} UTC\n")
    paragraphs = filter(None, [view["reason"], *verdicts.case_for(view)])
    print("\n\n".join(textwrap.fill(paragraph, 100) for paragraph in paragraphs))
    if view["rising_record"]:
        print(wording.record_of(view["rising_record"]))
    if view["perceptive_account"]:
        print(textwrap.fill(wording.perceptibility_of(view["perceptive_account"]), 100))
        features = (f"{name} {value:.3g}" for name, value in view["features"].items() if value is not None)
        print(textwrap.fill(f"Features: {', '.join(features)}.", 100))

    print()
    for basis, conditions in groupby(view["conditions"], itemgetter("basis")):
        print(f"An alert on {basis} takes all of these")
        for each in conditions:
            mark = "  met      " if each["met"] else "  not met  "
            print(textwrap.fill(each["says"], 100, initial_indent=mark, subsequent_indent=" " * len(mark)))
        print()
    rows = [
        [each["category"], f"{each['graded_links']:,}", f"{each['outgrowth']:.2f}", "good at it" * each["good"]]
        for each in view["strengths"][:ROWS]
    ]
    _print_section("Their best categories", ["category", "graded links", "outgrowth", ""], rows, range(1, 3))
    if growth := view["evidence"].get("growth"):
        _print_graded("Links that counted most", growth["best"])
        _print_graded(f"Misses, the worst {len(growth['worst'])} of {growth['misses']:,}", growth["worst"])
    for title, links in (
        ("Discoveries", view["evidence"]["items"]),
        ("Lately early on, and not popular yet", view["lately_early"]),
    ):
        rows = [
            [
                _item(link),
                ordinal(link["place"] or 0),
                f"{link['degree']:,}",
                wording.moment(link["timestamp"]),
            ]
            for link in links
        ]
        _print_section(title, ["item", "adopter", "links now", "when"], rows, range(1, 3))

    alerts: list[Any] = view["alerts"]
    picks = [alert for alert in alerts if alert["kind"] == "pick"]
    rows = [
        [wording.moment(alert["timestamp"]), alert["kind"], alert["status"], _item(alert), gist(alert)]
        for alert in alerts
        if alert not in picks[ROWS:]
    ]
    title = "Alerts" + (f", with only the last {ROWS} picks" if picks[ROWS:] else "")
    _print_section(title, ["when", "kind", "status", "item", ""], rows, range(0))


def _print_graded(title: str, links: list[GradedLink]) -> None:
    rows = [
        [
            _item(link),
            ordinal(link["place"]),
            f"{link['growth']:,}",
            f"{link['usual_growth']:,.1f}",
            wording.moment(link["timestamp"]),
        ]
        for link in links
    ]
    _print_section(title, ["item", "adopter", "links since", "usual for peers", "when"], rows, range(1, 4))


def _item(of: Mapping[str, Any]) -> str:
    """Its id, after its name and category if those are known."""
    known, item = ", ".join(of[field] for field in ("name", "category") if field in of), of.get("item", "")
    return f"{known} ({item})" if known else item


def _print_section(title: str, headings: list[str], rows: list[list[str]], numeric: range) -> None:
    if rows:
        print(title)
        print_table(headings, rows, numeric)
