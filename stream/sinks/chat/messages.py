"""What a chat message says, in no service's markup."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote

from ....operators.alerts.wording import KINDS, gist
from ....operators.engine.ticks import Alert
from ....operators.units import counted, without_middle

_LONGEST_NAME, _LONGEST_REASON, _LONGEST_URL = 80, 300, 500
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")  # the last two turn the text around


class Span(NamedTuple):
    """Plain text, which a service must show as it is."""

    text: str
    bold: bool = False
    url: str | None = None


Paragraph: TypeAlias = list[Span]


class Message(NamedTuple):
    title: str
    """Never holds users' text."""
    paragraphs: list[Paragraph]

    def without_links(self) -> "Message":
        return Message(self.title, [[span._replace(url=None) for span in each] for each in self.paragraphs])


class Digest(NamedTuple):
    date: str
    picks: Sequence[Mapping[str, Any]]
    """The first rows of the picking-now list."""
    listed: int
    """How many rows it has in all."""
    discoverers: Sequence[Alert]


def of_alerts(alerts: Sequence[Alert]) -> Message:
    return Message(f"firstlight: {counted(len(alerts), 'alert')}", [_alert(alert) for alert in alerts])


def of_digest(digest: Digest, most: int) -> Message:
    """With at most this many items, and half as many discoverers."""
    picks, discoverers = digest.picks[:most], digest.discoverers[: (most + 1) // 2]
    paragraphs = [
        *([Span(f"{row['rank']}. "), *_item(row), Span(f"\n{_line(row['reason'], _LONGEST_REASON)}")] for row in picks),
        *_rest(len(picks), digest.listed, "No discoverer has lately been early on a young item."),
        [Span("New discoverers", bold=True)],
        *([_user(alert), Span(f": {gist(alert)}")] for alert in discoverers),
        *_rest(len(discoverers), len(digest.discoverers), "None since the last digest."),
    ]
    return Message(f"firstlight: picking now, {digest.date}", paragraphs)


def _rest(shown: int, total: int, if_none: str) -> list[Paragraph]:
    if not total:
        return [[Span(if_none)]]
    return [[Span(f"And {total - shown:,} more.")]] if total > shown else []


def _alert(alert: Alert) -> Paragraph:
    spans = [Span(KINDS[alert["kind"]] + (": " if alert["status"] == "firing" else ", resolved: "))]
    if "user" in alert:
        spans += [_user(alert), Span(" on ")] if "item" in alert else [_user(alert)]
    if "item" in alert:
        spans += _item(alert)
    return [*spans, Span(f" · {gist(alert)} · {alert['timestamp'][:16].replace('T', ' ')} UTC")]


def _user(alert: Alert) -> Span:
    return Span(_line(alert["user"]), bold=True)


def _item(row: Mapping[str, Any]) -> Paragraph:
    name = Span(_line(row.get("name") or row["item"]), bold=True, url=_link(row.get("url")))
    return [name, Span(f" ({_line(row['category'])})")] if row.get("category") else [name]


def _line(text: str, longest: int = _LONGEST_NAME) -> str:
    """Users' text on one line."""
    return without_middle(_CONTROLS.sub(" ", text).strip(), longest) or "(blank)"


def _link(url: str | None) -> str | None:
    """With no character left that could end a link in any markup."""
    quoted = quote(url or "", safe="%/:?#@!$&+,;=")
    return quoted if quoted.lower().startswith(("http://", "https://")) and len(quoted) <= _LONGEST_URL else None
