"""Turns a template and its values into a response."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import HTMLResponse

from ..operators.alerts.wording import KINDS, gist, ordinal
from ..operators.spans import span_in_words
from ..operators.units import counted
from ..output.console import plain
from ..pages import assets
from ..queries import features, verdicts, wording
from .query_executor import QueryExecutor

_TEMPLATES = Path(__file__).parent / "templates"
_LONGEST_ID, _HEAD, _TAIL = 40, 16, 14


class View(NamedTuple):
    template: str
    values: dict[str, Any]
    status: int = 200


class Renderer:
    def __init__(self, executor: QueryExecutor) -> None:
        self._executor = executor
        self._templates = templates = assets.templates(_TEMPLATES)
        templates.auto_reload = False
        templates.globals |= {"wording": wording, "verdicts": verdicts, "features": features, "address": address}
        templates.globals |= {"KINDS": KINDS, "gist": gist, "counted": counted}
        templates.filters |= {"count": "{:,}".format, "moment": wording.moment, "ordinal": ordinal}
        templates.filters |= {"short_id": short_id, "with_short_ids": _with_short_ids, "span": span_in_words}
        # Compiled now: at a first visit it would keep the GIL from the dataflow for tens of milliseconds.
        own = (path.relative_to(_TEMPLATES).as_posix() for path in _TEMPLATES.rglob("*.html"))
        for name in ["parts.html", "logo.svg", *own]:
            templates.get_template(name)

    def page(self, view: Callable[[], View]) -> Response:
        executor, views = self._executor, self._executor.views
        mark = views.history.erasure_mark  # first, so that no page has both the new mark and what was erased
        template, values, status = view()
        html = self._templates.get_template(template).render(
            feed=executor.health.summary(),
            status=views.status(),
            is_catching_up=views.is_catching_up(),
            erasure_mark=mark,
            **values,
        )
        return HTMLResponse(html, status, {"Cache-Control": "no-store"})


def address(page: str, /, **query: object) -> str:
    """Relative, so that the page also works under a proxy's prefix. Empty values are left out."""
    given = {name: value for name, value in query.items() if value}
    return f"{page}?{urlencode(given)}" if given else page


def short_id(text: str) -> str:
    """Fits a line. An id that is cut, or has space at an end, gets a checksum so that it looks like no other."""
    shown = plain(text[: _LONGEST_ID + 1])
    if len(shown) > _LONGEST_ID:
        shown = f"{shown[:_HEAD]}…{plain(text[-_TAIL:])[-_TAIL:]}"
    elif text == text.strip(" "):
        return shown
    return f"{shown} #{zlib.crc32(text.encode()) >> 8:06x}"


def _with_short_ids(text: str, ids: Iterable[str]) -> str:
    for each in sorted(ids, key=len, reverse=True):
        text = text.replace(each, short_id(each)) if len(each) > _LONGEST_ID else text
    return text
