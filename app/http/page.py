"""The live page. Each view is rendered here, whole; static/live.js fetches it again and takes in what changed."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse, RedirectResponse

from ..operators.discoverers.ranking import Order
from ..pages import assets, charts
from ..queries.answers import Kind
from ..stream.formats.limits import ID_BYTES
from . import lists
from .api import MOST_ROWS, Before, CategoryName
from .lists import Values
from .paging import Paging
from .query_executor import QueryExecutor
from .rendering import Renderer, View
from .throughput import ThroughputHistory

_OVERVIEW_ROWS, _PAGE_ROWS = 10, 50

_Text = Annotated[str, Query(max_length=ID_BYTES)]
_PageNumber = Annotated[int, Query(ge=1, le=MOST_ROWS // _PAGE_ROWS)]


def page_routes(executor: QueryExecutor, renderer: Renderer, throughput: ThroughputHistory) -> APIRouter:
    routes, views = APIRouter(include_in_schema=False), executor.views
    files = {
        path.name: path for folder in (assets.STATIC, Path(__file__).parent / "static") for path in folder.iterdir()
    }
    files["plotly.js"] = assets.plotly_js()

    async def show(template: str, values: Callable[[], Values]) -> Response:
        return await executor.ask(lambda: renderer.page(lambda: View(template, values())))

    async def show_list(name: str, values: Callable[[], Values]) -> Response:
        return await show("list.html", lambda: {"page_name": name, **values()})

    async def show_subject(role: str, subject: str, values: Callable[[], Values | None]) -> Response:
        def view() -> View:
            may_come = views.is_catching_up()
            if found := values():
                return View(f"{role}.html", found)
            return View("missing.html", {"role": role, "id": subject, "may_come": may_come}, 503 if may_come else 404)

        return await executor.ask(lambda: renderer.page(view)) if subject else RedirectResponse("search")

    @routes.get("/")
    async def overview(kind: Kind | None = None, category: CategoryName = None) -> Response:
        def values() -> Values:
            paging = Paging(_OVERVIEW_ROWS)
            found = lists.alert_feed(views, paging, kind) | lists.picking_now(views, paging, category)
            found |= lists.leaderboard(views, paging, category)
            return found | lists.rising(views, paging) | lists.perceptive(views, paging)

        return await show("overview.html", values)

    @routes.get("/picks")
    async def picking_now(page: Annotated[int, Query(ge=1, lt=2**24)] = 1, category: CategoryName = None) -> Response:
        return await show_list("picks", lambda: lists.picking_now(views, Paging(_PAGE_ROWS, page, math.inf), category))

    @routes.get("/users")
    async def leaderboard(page: _PageNumber = 1, order: Order = "alerting", category: CategoryName = None) -> Response:
        return await show_list("users", lambda: lists.leaderboard(views, Paging(_PAGE_ROWS, page), category, order))

    @routes.get("/alerts")
    async def alerts(kind: Kind | None = None, before: Before = None) -> Response:
        return await show_list("alerts", lambda: lists.alert_feed(views, Paging(_PAGE_ROWS), kind, before))

    @routes.get("/rising")
    async def rising(page: _PageNumber = 1) -> Response:
        return await show_list("rising", lambda: lists.rising(views, Paging(_PAGE_ROWS, page)))

    @routes.get("/perceptive")
    async def perceptive(page: _PageNumber = 1) -> Response:
        return await show_list("perceptive", lambda: lists.perceptive(views, Paging(_PAGE_ROWS, page)))

    @routes.get("/engine")
    async def engine() -> Response:
        return await show("engine.html", lambda: {"figures": throughput.figures(), "rejects": executor.rejects()})

    @routes.get("/user")
    async def user(id: _Text = "") -> Response:
        def values() -> Values | None:
            if (shown := views.user(id, MOST_ROWS)) is None:
                return None
            links = {link["item"]: link for link in [*shown["latest_links"], *shown["evidence"]["items"]]}
            return {"user": shown, "timeline": charts.user_timeline(list(links.values()), shown["cutoff"])}

        return await show_subject("user", id, values)

    @routes.get("/item")
    async def item(id: _Text = "") -> Response:
        return await show_subject("item", id, lambda: {"item": shown} if (shown := views.item(id)) else None)

    @routes.get("/search")
    async def search(q: _Text = "", page: _PageNumber = 1) -> Response:
        def values() -> Values:
            paging = Paging(_PAGE_ROWS, page)
            found = views.search(q, paging.limit, paging.offset)
            return {"text": q, "users": paging.listing(found["users"]), "items": paging.listing(found["items"])}

        return await show("search.html", values)

    @routes.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "there is no such file")
        return FileResponse(files[name], headers={"Cache-Control": "max-age=600"})

    return routes
