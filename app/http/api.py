"""The JSON API. Ids travel in the query or the body, since a path cannot hold one such as `..`."""

from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import orjson
from fastapi import APIRouter, Header, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, StrictInt
from typing_extensions import TypedDict

from ..operators.discoverers.ranking import Order
from ..queries.answers import (
    Alert,
    Category,
    Item,
    Kind,
    Matches,
    Perceptive,
    Picks,
    Ranking,
    RejectReason,
    Rising,
    ScoreList,
    Status,
    User,
)
from ..stream.formats.limits import ID_BYTES
from .alert_stream import AlertStream
from .query_executor import RETRY, QueryExecutor

MOST_ROWS = 1000

Id = Annotated[str, Query(min_length=1, max_length=ID_BYTES, description="The id, percent-encoded.")]
Limit = Annotated[int, Query(ge=1, le=MOST_ROWS, description="The most rows to give.")]
Offset = Annotated[int, Query(ge=0, le=MOST_ROWS, description="How many rows to pass over.")]
Before = Annotated[str | None, Query(max_length=100, description="Only those older than the alert with this id.")]
SearchText = Annotated[str, Query(min_length=1, max_length=ID_BYTES, description="Part of an id or a name.")]
CategoryName = Annotated[str | None, Query(max_length=ID_BYTES, description="Keep to this category.")]


class Problem(TypedDict):
    detail: str


class SinkStatus(TypedDict):
    """`set_aside` counts its alerts in undelivered.jsonl. `problem` says why it is stuck or refusing."""

    name: str
    waiting: int
    set_aside: int
    problem: str | None


class FeedStatus(TypedDict):
    """`lag` counts records, and `held` the events read while catching up. `problems` are why it is not ready."""

    phase: str
    problems: list[str]
    lag: int
    held: int
    events_per_second: float
    rejected: int
    sinks: list[SinkStatus]


class LiveStatus(Status):
    """The totals, and how the feed is doing."""

    feed: FeedStatus


class Alerts(TypedDict):
    """Newest first."""

    alerts: list[Alert]


class Categories(TypedDict):
    """Most items first."""

    categories: list[Category]


class Rejects(TypedDict):
    """`reasons` are those of the last lines of `file`, which is null if the run has no state folder."""

    rejected: int
    file: str | None
    reasons: list[RejectReason]


class UserList(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # Only when a string has a constraint does pydantic check that it is valid Unicode.
    users: Annotated[list[Annotated[str, Field(min_length=0)] | StrictInt], Field(max_length=MOST_ROWS)]


def api_routes(executor: QueryExecutor, stream: AlertStream) -> APIRouter:
    refusals: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem, "description": "Refused, with the cause."}}
    too_soon: dict[int | str, dict[str, Any]] = {503: {"model": Problem, "description": "Not read yet."}}
    routes, views = APIRouter(prefix="/api", responses=refusals), executor.views

    async def answer(question: Callable[[], object]) -> Response:
        return await executor.ask(lambda: _as_json(question()))

    def found(look_up: Callable[[], object], role: str) -> object:
        was_catching_up = views.is_catching_up()
        if (view := look_up()) is not None:
            return view
        if was_catching_up:
            _not_yet(f"this {role}")
        raise HTTPException(404, f"no {role} with this id has any links")

    @routes.get("/status", response_model=LiveStatus)
    def status() -> Response:
        """Totals, thresholds, and how the feed is doing. It does not wait for a tick to end."""
        return _as_json({**views.status(), "feed": executor.health.summary()})

    @routes.get("/picks", response_model=Picks, responses=too_soon)
    async def picking_now(
        limit: Limit = 20, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0, category: CategoryName = None
    ) -> Response:
        """The young items that alerting users have lately been early on, likeliest to take off first."""
        return await answer(lambda: views.picking_now(limit, offset, category) or _not_yet("the list"))

    @routes.get("/categories", response_model=Categories)
    async def categories() -> Response:
        """The categories that have an item on that list, or an alerting user who is good at them."""
        return await answer(lambda: {"categories": views.categories()})

    @routes.get("/users", response_model=Ranking)
    async def top_users(
        limit: Limit = 20, order: Order = "surprisal", offset: Offset = 0, category: CategoryName = None
    ) -> Response:
        """The leading users: by surprisal, by growth evidence, or those alerting and then those closest to it."""
        return await answer(lambda: views.top_users(limit, order, offset, category))

    @routes.get("/user", response_model=User, responses=too_soon)
    async def user(
        id: Id, links: Annotated[int, Query(ge=0, le=MOST_ROWS, description="How many latest links to give.")] = 0
    ) -> Response:
        """One user: scores, features, the evidence of both kinds and their alerts. 404 if they have no links."""
        return await answer(lambda: found(lambda: views.user(id, links), "user"))

    @routes.post("/scores", response_model=ScoreList)
    async def scores(wanted: UserList) -> Response:
        """The scores of a list of users. It changes nothing."""
        return await answer(lambda: views.scores([str(user) for user in wanted.users]))

    @routes.get("/item", response_model=Item, responses=too_soon)
    async def item(id: Id) -> Response:
        """One item: its degree, its early adopters and its forecast. 404 if it has no links."""
        return await answer(lambda: found(lambda: views.item(id), "item"))

    @routes.get("/rising", response_model=Rising)
    async def rising(limit: Limit = 20) -> Response:
        """The items most likely to take off. Needs `--rising`."""
        return await answer(lambda: views.rising(limit))

    @routes.get("/perceptive", response_model=Perceptive)
    async def perceptive(limit: Limit = 20) -> Response:
        """The most perceptive users, and the likeliest winners of awards. Needs `--awards`."""
        return await answer(lambda: views.perceptive(limit))

    @routes.get("/search", response_model=Matches)
    async def search(q: SearchText, limit: Limit = 20, offset: Offset = 0) -> Response:
        """Users and items whose ids or names hold some text."""
        return await answer(lambda: views.search(q, limit, offset))

    @routes.get("/alerts", response_model=Alerts)
    async def alerts(limit: Limit = 100, kind: Kind | None = None, before: Before = None) -> Response:
        """The latest alerts, including those of earlier runs."""
        return await answer(lambda: {"alerts": views.alerts(limit, kind, before)})

    @routes.get("/rejects", response_model=Rejects)
    async def rejects() -> Response:
        """How many records were rejected, and why the latest were."""
        return await answer(executor.rejects)

    @routes.get("/alerts/stream", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def alert_stream(
        last_event_id: Annotated[str | None, Header(description="Start after the event with this id.")] = None,
    ) -> Response:
        """New alerts as server-sent events, each with the alert as its data and the alert's id as its id."""
        return stream.response(last_event_id)

    return routes


def _as_json(answer: object) -> Response:
    return Response(orjson.dumps(answer), media_type="application/json", headers={"Cache-Control": "no-store"})


def _not_yet(what: str) -> NoReturn:
    raise HTTPException(503, f"the engine is catching up, and has not come to {what} yet", RETRY)
