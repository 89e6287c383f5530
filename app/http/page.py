"""The live page. Each view is rendered here, whole; static/live.js fetches it again and swaps in what changed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, HTMLResponse

from ..pages import assets, charts
from ..pages.figures import Figure
from ..queries import verdicts, wording
from ..queries.answers import Kind, Ranking
from .api import MOST_ROWS, Id
from .query_executor import QueryExecutor
from .throughput import ThroughputHistory

_HERE = Path(__file__).parent
_LEADERS, _ALERTS, _ROWS, _MATCHES = 20, 40, 8, 25

_View = tuple[str, dict[str, Any]]  # a template and its values


def page_routes(executor: QueryExecutor, throughput: ThroughputHistory) -> APIRouter:
    routes, views = APIRouter(include_in_schema=False), executor.views
    files = {path.name: path for folder in (assets.STATIC, _HERE / "static") for path in folder.iterdir()}
    files["plotly.js"] = assets.plotly_js()
    templates = assets.templates(_HERE / "templates")
    templates.auto_reload = False
    templates.globals |= {"wording": wording, "verdicts": verdicts, "address": _address}
    templates.filters |= {"count": "{:,}".format, "moment": wording.moment, "ordinal": wording.ordinal}
    # Compiled now: at a first visit it would keep the GIL from the dataflow for tens of milliseconds.
    for name in ["parts.html", "logo.svg", *(path.name for path in (_HERE / "templates").iterdir())]:
        templates.get_template(name)

    async def show(view: Callable[[], _View], needs_state: bool = True) -> Response:
        def render() -> Response:
            name, values = view()
            page = templates.get_template(name).render(
                feed=executor.health.summary(), is_whole=executor.is_whole, **values
            )
            return HTMLResponse(page, 404 if name == "missing.html" else 200, {"Cache-Control": "no-store"})

        return await executor.ask(render, needs_state=needs_state)

    @routes.get("/")
    async def overview(kind: Kind | None = None) -> Response:
        def view() -> _View:
            status, figures = views.status(), throughput.figures()
            values: dict[str, Any] = {"status": status, "kind": kind, "alerts": views.alerts(_ALERTS, kind)}
            if executor.is_whole:
                top = views.top_users(_LEADERS, "alerting")
                figures["leaderboard"] = _leaderboard(top)
                values |= {"top": top, "rising": views.rising(_ROWS), "perceptive": views.perceptive(_ROWS)}
            return "overview.html", values | {"figures": figures}

        return await show(view, needs_state=False)

    @routes.get("/user")
    async def user(id: Id) -> Response:
        def view() -> _View:
            if (shown := views.user(id, MOST_ROWS)) is None:
                return "missing.html", {"role": "user", "id": id}
            links = {link["item"]: link for link in [*shown["latest_links"], *shown["evidence"]["items"]]}
            timeline = charts.user_timeline(list(links.values()), shown["cutoff"])
            return "user.html", {"user": shown, "figures": {"timeline": timeline}}

        return await show(view)

    @routes.get("/item")
    async def item(id: Id) -> Response:
        def view() -> _View:
            shown = views.item(id)
            return ("item.html", {"item": shown}) if shown else ("missing.html", {"role": "item", "id": id})

        return await show(view)

    @routes.get("/search")
    async def search(q: Id) -> Response:
        return await show(lambda: ("search.html", {"text": q, "matches": views.search(q, _MATCHES)}))

    @routes.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "there is no such file")
        return FileResponse(files[name], headers={"Cache-Control": "max-age=600"})

    return routes


def _leaderboard(top: Ranking) -> Figure:
    if top["rule"] != "combined":
        return charts.leaderboard(top["users"], top["threshold"], top["alert_threshold"])
    return charts.combined_leaderboard(top["users"], top["growth_threshold"] or 0, top["alert_threshold"])


def _address(role: str, subject: str) -> str:
    """Relative, so that the page also works under a proxy's prefix."""
    return f"{role}?{urlencode({'id': subject})}"
