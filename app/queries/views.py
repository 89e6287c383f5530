"""The view of a user, an item or the whole engine, as plain JSON values."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from ..operators.branches.protocol import Branch
from ..operators.discoverers.cases import evidence_of, growth_case
from ..operators.discoverers.ranking import Order
from ..operators.engine import ticks
from ..operators.engine.graph import Engine
from ..operators.engine.inspection import NOTHING_ADDED, Added, Inspector, Standing, UserLink
from ..operators.engine.ticks import Outcome, Totals
from ..operators.links.shard import Find
from ..operators.picking.ranking import PickingNow
from ..operators.picking.strengths import strengths_of_one
from ..operators.units import rfc3339
from ..state.ids.texts import Texts
from ..state.links.events import EARLIEST_NS, SECOND_NS, Subjects
from .answers import (
    Adopter,
    Alert,
    Category,
    Feature,
    Item,
    Kind,
    Lines,
    Link,
    Matches,
    Perceptive,
    Picks,
    Ranking,
    Rising,
    ScoreList,
    Status,
    User,
)
from .conditions import LINES
from .history import AlertHistory, decoded
from .picking import PickingCache
from .search import search
from .user_links import UserLinks
from .verdicts import judged
from .walk import AtRest, walked


class Ahead(NamedTuple):
    """How things stand with events that the engine has yet to be given, for the view of one user."""

    now_ns: int
    totals: Totals
    added: Added


class Views:
    """Give `record` every outcome. `at_rest` is for an engine that another thread runs.

    Side branches work on threads of their own, so what they add may trail the rest of an answer.
    """

    def __init__(
        self,
        engine: Engine,
        sent: Iterable[ticks.Alert] = (),
        at_rest: AtRest | None = None,
        is_catching_up: Callable[[], bool] = lambda: False,
    ) -> None:
        self.is_catching_up = is_catching_up
        self._engine, self._inspector, self._at_rest = engine, Inspector(engine), at_rest or nullcontext
        branches = {branch.name: branch for branch in engine.branches}
        self._perceptive, self._rising = branches.get("perceptive"), branches.get("rising")
        self._latest = Outcome(0, EARLIEST_NS, engine.totals, [])
        self._picking = PickingCache(engine, self._at_rest, lambda: self._latest, may_trail=at_rest is not None)
        self._named = engine.catalog.named
        self.history = AlertHistory(sent)

    def record(self, outcome: Outcome) -> None:
        self._latest = Outcome(outcome.tick, outcome.now_ns, outcome.totals, [])
        if outcome.alerts:
            self.history.add(outcome.alerts)
        self._picking.drop_if_old()

    def erase(self, subjects: Subjects) -> None:
        """Call between ticks, once the engine has erased them."""
        self._picking.drop()
        self.history.erase(subjects)

    def status(self) -> Status:
        """As of the last finished tick, so it never waits."""
        latest = self._latest
        features = {"perceptive": _status_of(self._perceptive), "rising": _status_of(self._rising)}
        return cast(Status, {**self._lines(latest), **asdict(latest.totals), "p": latest.totals.p, **features})

    def picking_now(self, limit: int, offset: int = 0, category: str | None = None) -> Picks | None:
        """None while the engine is catching up, as the list would be that of some earlier day."""
        if self.is_catching_up():
            return None
        picking, categories = self._picking.get(), [category] if category else []
        rows = picking.listed.of(categories, limit, offset)
        names = self._engine.catalog.shown(Texts.from_series(rows["item"])).drop("category")  # these need no tick
        return {
            **self._lines(picking.outcome),
            "total": picking.listed.count(categories),
            "lately_seconds": picking.listed.lately_ns / SECOND_NS,
            "items": cast(Any, rows.with_columns(names).to_dicts()),
        }

    def whole_list(self) -> PickingNow:
        """The picking-now list, worked out afresh."""
        return self._picking.afresh().listed

    def categories(self) -> list[Category]:
        """Those with an item on the list or a user who is good at them, most items first."""
        return self._picking.get().categories if self._has_categories() else []

    def top_users(
        self, limit: int, order: Order = "surprisal", offset: int = 0, category: str | None = None
    ) -> Ranking:
        """With `category`, only the alerting users who are good at it."""
        chosen = [user for user, own in self._good_at().items() if category in own] if category else None
        with self._at_rest():
            scores = self._inspector.top_users(offset + limit, order, chosen)
            scores = scores.take(np.arange(offset, len(scores)))
            latest, rows, standings = self._latest, self._inspector.rows(scores), self._inspector.standings(scores)
        judged = self._judged(rows, standings, latest.totals)
        return {**self._lines(latest), "users": self._with_branch_columns(self._with_good_at(judged))}

    def scores(self, users: Sequence[str]) -> ScoreList:
        asked = list(dict.fromkeys(users))
        with self._at_rest():
            latest, rows = self._latest, self._rows_of(asked)
        known = self._with_branch_columns(self._with_good_at([rows[user] for user in asked if user in rows]))
        return {**self._lines(latest), "users": known, "unknown": [user for user in asked if user not in rows]}

    def user(self, user: str, links: int, ahead: Ahead | None = None) -> User | None:
        """With up to `links` of their latest links, and as many of the early ones to items that are not popular."""
        reader = partial(UserLinks.reader, self._engine, links)
        with walked(self._engine, self._at_rest, lambda: [user], reader) as parts:
            latest, grades = ahead or self._latest, self._engine.payoffs.grades
            if not (found := self._inspector.row(user, latest.totals.p, ahead.added if ahead else NOTHING_ADDED)):
                return None
            row, standings = found[0], [self._inspector.standing(user, found[1])]
            latest_links = self._inspector.latest_links(user, links) if links else []
            alerts = self.history.about("user", user)
            # Of anyone else, some category among many would look good by chance.
            has_strengths = bool(self._engine.catalog) and (row["alerting"] or standings[0].is_rehearsed)
        own = UserLinks.join(parts, links)
        strengths = strengths_of_one(own.graded, grades) if has_strengths else []
        if strengths and row["alerting"]:
            row["good_at"] = [each["category"] for each in strengths if each["good"]]
        growth = {"growth": growth_case(own.graded, grades)} if self._engine.scoring.grades_growth else {}
        perceptive = self._perceptive.describe_user(user) if self._perceptive else None
        shown = {
            **self._with_branch_columns(self._judged([row], standings, latest.totals))[0],
            "window": self._engine.scoring.window,
            **self._lines(latest),
            "evidence": evidence_of(row, own.discoveries, latest.totals, None) | growth,
            "perceptive_account": perceptive,
            "rising_record": self._rising.describe_user(user) if self._rising else None,
            "strengths": strengths,
            "lately_early": list(map(_link, own.lately_early)),
            "latest_links": list(map(_link, latest_links)),
            "alerts": decoded(alerts),
        }
        return cast(User, self._named(shown | {"features": perceptive.pop("features") if perceptive else {}}))

    def item(self, item: str) -> Item | None:
        with self._at_rest():
            latest, early = self._latest, self._inspector.early_adopters(item)
            if not early:
                return None
            rows, alerts = self._rows_of([find.user for find in early]), self.history.about("item", item)
        shown = {
            "item": item,
            "degree": early[0].degree,
            "popular": early[0].degree > latest.totals.cutoff,
            **self._lines(latest),
            "early_adopters": [self._adopter(find, rows.get(find.user, {})) for find in early],
            "forecast": self._rising.describe_item(item) if self._rising else None,
            "award": self._perceptive.describe_item(item) if self._perceptive else None,
            "alerts": decoded(alerts),
        }
        return cast(Item, self._named(shown))

    def rising(self, limit: int) -> Rising:
        described = self._rising.describe(limit) if self._rising else {}
        return {"enabled": bool(described), "items": self._named(described.get("items", []))}

    def perceptive(self, limit: int) -> Perceptive:
        described = self._perceptive.describe(limit) if self._perceptive else {}
        users, items = described.get("users", []), self._named(described.get("items", []))
        return {"enabled": bool(described), "users": users, "items": items}

    def alerts(self, limit: int, kind: Kind | None = None, before: str | None = None) -> list[Alert]:
        return self._named(decoded(self.history.latest(limit, kind, before)))

    def search(self, text: str, limit: int, offset: int = 0) -> Matches:
        engine, end = self._engine, offset + limit
        users = search(text, "user", engine.questions, end)
        items = search(text, "item", engine.questions, end, engine.catalog.names())
        return {
            "users": [{"user": user, "links": links} for user, links in users[offset:]],
            "items": self._named([{"item": item, "degree": degree} for item, degree in items[offset:]]),
        }

    def _rows_of(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {row["user"]: row for row in self._inspector.rows(self._inspector.scores(users))}

    def _judged(self, rows: list[dict[str, Any]], standings: list[Standing], totals: Totals) -> list[dict[str, Any]]:
        lines = {name: getattr(totals, name) for name in LINES} | {"rule": self._engine.scoring.rule}
        is_catching_up = self.is_catching_up()
        return [row | judged(row, lines, own, is_catching_up) for row, own in zip(rows, standings, strict=True)]

    def _lines(self, outcome: Outcome | Ahead) -> Lines:
        return {
            "as_of": None if outcome.now_ns == EARLIEST_NS else rfc3339(outcome.now_ns),
            "rule": self._engine.scoring.rule,
            "threshold": outcome.totals.threshold,
            "alert_threshold": outcome.totals.alert_threshold,
            "growth_threshold": outcome.totals.growth_threshold,
            "cutoff": outcome.totals.cutoff,
        }

    def _adopter(self, find: Find, row: dict[str, Any]) -> Adopter:
        """`row` is empty if none of the user's links is within the window."""
        adopter: Adopter = {
            "user": find.user,
            "place": find.place,
            "timestamp": rfc3339(find.time_ns),
            "surprisal": row.get("surprisal", 0.0),
            "alerting": row.get("alerting", False),
        }
        if self._engine.scoring.grades_growth:
            adopter["growth_evidence"] = row.get("growth_evidence", 0.0)
        return adopter

    def _has_categories(self) -> bool:
        return bool(self._engine.catalog) and not self.is_catching_up()

    def _good_at(self) -> dict[str, list[str]]:
        return self._picking.get().good_at if self._has_categories() else {}

    def _with_good_at(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        good_at = self._good_at() if any(row["alerting"] for row in rows) else {}
        return [row | {"good_at": good_at.get(row["user"])} for row in rows] if good_at else rows

    def _with_branch_columns(self, rows: list[dict[str, Any]]) -> list[Any]:
        for branch in self._engine.branches:
            columns = branch.describe_users([row["user"] for row in rows])
            rows = [row | columns.get(row["user"], {}) for row in rows]
        return rows


def _link(link: Find | UserLink) -> Link:
    return {"item": link.item, "place": link.place, "degree": link.degree, "timestamp": rfc3339(link.time_ns)}


def _status_of(branch: Branch | None) -> Feature:
    if branch is None:
        return None
    return {name: value for name, value in branch.describe(0).items() if name not in ("users", "items")}
