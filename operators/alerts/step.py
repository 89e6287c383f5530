"""One key: puts verdicts, evidence and the side branches' alerts together as the tick's outcome."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...state.links.events import Expired, Subjects
from ..branches.protocol import Finding
from ..branches.step import BranchOutput
from ..catalog.catalog import Catalog
from ..discoverers.picks import Picks
from ..discoverers.tables import with_branch
from ..discoverers.verdicts import Verdicts
from ..engine.messages import TickHeader
from ..engine.ticks import Alert, Mode, Outcome, Tables, Totals
from ..picking.ranking import Forecasts, Picked
from ..settings import ScoringSettings
from .erasure import FORGOTTEN, is_notice, redacted
from .tracker import AlertTracker


class AlertsStep:
    def __init__(
        self, scoring: ScoringSettings, tracker: AlertTracker, catalog: Catalog, forecasts: Forecasts | None
    ) -> None:
        self._scoring, self._tracker, self._catalog, self._forecasts = scoring, tracker, catalog, forecasts
        self.totals = Totals()
        self._erasing: deque[tuple[int, Subjects]] = deque()  # with the tick that began each

    def __call__(
        self,
        header: TickHeader,
        erase: list[Subjects],
        reports: list[Any],
        expired: list[Expired],
        grading: list[bool],
        verdicts: list[Verdicts],
        picks: list[Picks],
        branches: list[BranchOutput],
    ) -> Outcome:
        tick, now_ns, tracker = header.number, header.now_ns, self._tracker
        if header.mode is Mode.LOAD:
            return Outcome(tick, now_ns, self.totals, [], reports=reports)
        self.totals, tables, side = verdicts[0].totals, verdicts[0].tables, branches[0]
        alerts: list[Alert | None] = [*self._erase(header, erase)]
        alerts += [tracker.announce(finding, tick) for finding in self._findings(now_ns, verdicts[0], picks)]
        alerts += [self._without_erased(alert) for alert in side.alerts]
        if tables:
            tables = self._with_items(functools.reduce(with_branch, side.tables, tables), verdicts[0], now_ns)
        raised = [alert for alert in alerts if alert]
        news = [x if is_notice(x) else named for x, named in zip(raised, self._catalog.named(raised), strict=True)]
        if (gone := Expired.join(expired)) and self._catalog:
            self._catalog.expire(gone)
        return Outcome(tick, now_ns, self.totals, news, side.models, tables, gone, bool(self._erasing), any(grading))

    def _with_items(self, tables: Tables, verdicts: Verdicts, now_ns: int) -> Tables:
        """With the list of picks, and with names in the other tables of items."""
        catalog, alerting = self._catalog, tables.users.filter("alerting").iter_rows(named=True)
        outgrowth = {row["user"]: row.get("outgrowth") for row in alerting}
        scope = now_ns, self.totals.cutoff, self._scoring.lately_ns
        listed = Picked(verdicts.early_links, outgrowth, *scope, catalog, self._forecasts).ranked()
        extra = {name: catalog.with_names(table) if "item" in table else table for name, table in tables.extra.items()}
        summary = tables.summary | {"picking_now": listed.summary()}
        return replace(tables, summary=summary, extra={"picking_now": listed.table} | extra)

    def _erase(self, header: TickHeader, new: list[Subjects]) -> list[Alert]:
        """Twice over, since a side branch that trails may raise an alert about them in between."""
        due = list(new)
        while self._erasing and self._erasing[0][0] <= header.branches_done:
            due.append(self._erasing.popleft()[1])
        self._erasing += [(header.number, subjects) for subjects in new]
        return [notice for subjects in due for notice in self._tracker.erase(subjects, header.now_ns, header.number)]

    def _without_erased(self, alert: Alert) -> Alert | None:
        """A side branch that trails does not know yet who is being erased."""
        for _, subjects in self._erasing:
            if (rest := redacted(alert, subjects)) is None:
                return _as_notice(alert) if alert["status"] == "resolved" else None
            alert = rest
        return alert

    def _findings(self, now_ns: int, verdicts: Verdicts, picks: list[Picks]) -> Iterator[Finding]:
        """In an order that no shard count changes. Lazy, as each one announced bears on the next."""
        for user, details in sorted(verdicts.resolved.items()):
            yield Finding("discoverer", "resolved", {"user": user}, now_ns, details)
        links = (link for each in picks for link in each.links)
        for pick in sorted(links, key=lambda pick: (pick.time_ns, pick.user, pick.item)):
            if self._tracker.may_pick(pick.user, pick.time_ns, self._scoring.picks_per_day):
                details = {"evidence": {"place": pick.place, "degree": pick.place, "cutoff": picks[0].cutoff}}
                yield Finding("pick", "firing", {"user": pick.user, "item": pick.item}, pick.time_ns, details)
        for user, details in sorted(verdicts.fired.items()):
            yield Finding("discoverer", "firing", {"user": user}, now_ns, details)


def _as_notice(resolved: Alert) -> Alert:
    kept = "id", "kind", "status", "user", "item", "timestamp", "episode", "tick"
    return {name: resolved[name] for name in kept if name in resolved} | FORGOTTEN
