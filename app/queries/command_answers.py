"""What `explain` and `picks` print, as JSON. A run gives it from its engine, and so does a restored checkpoint."""

from collections.abc import Sequence

from ..operators.engine.graph import Engine
from ..operators.engine.questions import StoppedError
from .command_socket import Json
from .search import search
from .views import Views
from .watched_feed import WatchedFeed


def from_run(run: WatchedFeed, request: Json) -> Json | None:
    """None for what only the last checkpoint can say."""
    if run.phase() == "restoring":
        return {"is_restoring": True}
    if run.phase() == "stopping":
        return None
    is_catching_up = run.views.is_catching_up()
    try:
        match request:
            case {"command": "explain", "user": str(user), "links": int(links)}:
                return explained(run.views, run.engine, user, links) | {"is_catching_up": is_catching_up}
            case {"command": "picks", "categories": list(categories)} if not is_catching_up:
                return listed(run.views, run.engine, categories)
    except StoppedError:
        pass
    return None


def explained(views: Views, engine: Engine, user: str, links: int) -> Json:
    """`view` is None for a user who has no links."""
    view = views.user(user, links)
    similar = search(user, "user", engine.questions, 3) if user and not view else []
    return {"view": view, "similar": [name for name, _ in similar]}


def listed(views: Views, engine: Engine, categories: Sequence[str]) -> Json:
    """`known_categories` are given only if some were asked for."""
    whole = views.whole_list()
    return {
        "rows": whole.of(categories).to_dicts(),
        "summary": whole.summary() | ({"items": whole.count(categories), "quiet": 0} if categories else {}),
        "alerting": len(engine.alerting.current()),
        "as_of": views.status()["as_of"],
        "known_categories": engine.catalog.categories() if categories else [],
    }
