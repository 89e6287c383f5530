"""The values of each list that the overview shows the start of, and that has a page of its own."""

from typing import Any, TypeAlias

from ..operators.discoverers.ranking import Order
from ..operators.settings import alert_bars
from ..queries.answers import Judged, Kind, Lines
from ..queries.views import Views
from .paging import Paging

Values: TypeAlias = dict[str, Any]


def picking_now(views: Views, paging: Paging, category: str | None) -> Values:
    listed = views.picking_now(paging.limit, paging.offset, category)
    return {"listed": listed, "picks": paging.listing(listed["items"] if listed else []), **_filter(views, category)}


def leaderboard(views: Views, paging: Paging, category: str | None, order: Order = "alerting") -> Values:
    top = views.top_users(paging.limit, order, paging.offset, category)
    leaders = paging.listing(top["users"])
    shown = {"top": top, "leaders": leaders, "order": order, "surprisals": [_surprisal(x, top) for x in leaders.rows]}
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


def _surprisal(row: Judged, lines: Lines) -> tuple[float, float]:
    """The adjusted one if there is one, with the bar that it must pass."""
    if lines["rule"] == "paper":
        return row["surprisal"], lines["threshold"]
    plain_bar, adjusted_bar = alert_bars(lines["threshold"], lines["alert_threshold"])
    adjusted = row["adjusted_surprisal"]
    return (row["surprisal"], plain_bar) if adjusted is None else (adjusted, adjusted_bar)


def _filter(views: Views, category: str | None) -> Values:
    return {"category": category, "categories": views.categories()}
