"""The values of each list that the overview shows the start of, and that has a page of its own."""

from typing import Any, TypeAlias

from ..operators.discoverers.ranking import Order
from ..operators.settings import alert_bars
from ..queries.answers import Kind
from ..queries.views import Views
from .paging import Paging

Values: TypeAlias = dict[str, Any]


def picking_now(views: Views, paging: Paging, category: str | None) -> Values:
    listed = views.picking_now(paging.limit, paging.offset, category)
    return {"listed": listed, "picks": paging.listing(listed["items"] if listed else []), **_filter(views, category)}


def leaderboard(views: Views, paging: Paging, category: str | None, order: Order = "alerting") -> Values:
    top = views.top_users(paging.limit, order, paging.offset, category)
    leaders, is_plain = paging.listing(top["users"]), top["rule"] == "paper"
    bar = top["threshold"] if is_plain else alert_bars(top["threshold"], top["alert_threshold"])[1]
    surprisals = [
        row["surprisal"] if is_plain or row["adjusted_surprisal"] is None else row["adjusted_surprisal"]
        for row in leaders.rows
    ]
    shown = {"top": top, "leaders": leaders, "order": order, "surprisals": surprisals, "surprisal_bar": bar}
    return shown | _filter(views, category)


def alert_feed(views: Views, paging: Paging, kind: Kind | None, before: str | None = None) -> Values:
    """It is paged by `before`, since new alerts would shift numbered pages."""
    return {"alerts": paging.listing(views.alerts(paging.limit, kind, before)), "kind": kind, "before": before}


def rising(views: Views, paging: Paging) -> Values:
    return {"rising": paging.listing(views.rising(paging.offset + paging.limit)["items"][paging.offset :])}


def perceptive(views: Views, paging: Paging) -> Values:
    found = views.perceptive(paging.offset + paging.limit)
    users, items = found["users"][paging.offset :], found["items"][paging.offset :]
    return {"perceptive": paging.listing(users), "winners": paging.listing(items)}


def _filter(views: Views, category: str | None) -> Values:
    return {"category": category, "categories": views.categories()}
