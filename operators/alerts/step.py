"""One key: puts verdicts, evidence and the side branches' alerts together as the tick's outcome."""

import functools
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, Literal

from ...state.links.events import Expired, Subjects
from ..branches.protocol import Finding
from ..branches.step import BranchOutput
from ..discoverers.evidence import ShardEvidence
from ..discoverers.tables import with_branch
from ..discoverers.verdicts import UserStanding, Verdicts
from ..engine.messages import TickHeader
from ..engine.ticks import Alert, Mode, Outcome, Totals
from ..links.shard import Find
from ..settings import ScoringSettings
from ..units import rfc3339
from .erasure import FORGOTTEN, redacted
from .tracker import AlertTracker

MOST_EVIDENCE_ITEMS = 100


class AlertsStep:
    def __init__(self, scoring: ScoringSettings, tracker: AlertTracker) -> None:
        self._scoring, self._tracker = scoring, tracker
        self.totals = Totals()
        self._erasing: deque[tuple[int, Subjects]] = deque()  # with the tick that began each

    def __call__(
        self,
        header: TickHeader,
        erase: list[Subjects],
        receipts: list[list[Any]],
        expired: list[Expired],
        verdicts: list[Verdicts],
        evidence: list[ShardEvidence],
        branches: list[BranchOutput],
    ) -> Outcome:
        tick, now_ns, tracker = header.number, header.now_ns, self._tracker
        if header.mode is Mode.LOAD:
            return Outcome(tick, now_ns, self.totals, [], receipts=[each for (each,) in receipts])
        self.totals, tables, side = verdicts[0].totals, verdicts[0].tables, branches[0]
        alerts: list[Alert | None] = [*self._erase(header, erase)]
        alerts += [tracker.announce(finding, tick) for finding in self._findings(now_ns, verdicts[0], evidence)]
        alerts += [self._without_erased(alert) for alert in side.alerts]
        if tables:
            tables = functools.reduce(with_branch, side.tables, tables)
        news = [alert for alert in alerts if alert]
        return Outcome(tick, now_ns, self.totals, news, side.models, tables, Expired.join(expired), bool(self._erasing))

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

    def _findings(self, now_ns: int, changes: Verdicts, evidence: list[ShardEvidence]) -> Iterator[Finding]:
        """In an order that no shard count changes. Lazy, as each one announced bears on the next."""
        discoveries = defaultdict(list)
        for find in (find for each in evidence for find in each.discoveries):
            discoveries[find.user].append(find)
        for user, standing in sorted(changes.resolved.items()):
            yield self._discoverer("resolved", user, standing, discoveries[user], now_ns)
        picks = (pick for each in evidence for pick in each.picks)
        for pick in sorted(picks, key=lambda pick: (pick.time_ns, pick.user, pick.item)):
            if self._tracker.may_pick(pick.user, pick.time_ns, self._scoring.picks_per_day):
                details = {"evidence": {"place": pick.place, "degree": pick.degree, "cutoff": self.totals.cutoff}}
                yield Finding("pick", "firing", {"user": pick.user, "item": pick.item}, pick.time_ns, details)
        for user, standing in sorted(changes.fired.items()):
            yield self._discoverer("firing", user, standing, discoveries[user], now_ns)

    def _discoverer(
        self, status: Literal["firing", "resolved"], user: str, standing: UserStanding, finds: list[Find], now_ns: int
    ) -> Finding:
        details = {
            "rule": self._scoring.rule,
            "links": standing.links,
            "discoveries": standing.discoveries,
            "surprisal": standing.surprisal,
            "adjusted_surprisal": standing.adjusted_surprisal,
            "threshold": self.totals.threshold,
            "alert_threshold": self.totals.alert_threshold,
            "evidence": evidence_of(standing.links, standing.early_links, finds, self.totals, MOST_EVIDENCE_ITEMS),
        }
        return Finding("discoverer", status, {"user": user}, now_ns, details)


def _as_notice(resolved: Alert) -> Alert:
    kept = "id", "kind", "status", "user", "item", "timestamp", "episode", "tick"
    return {name: resolved[name] for name in kept if name in resolved} | FORGOTTEN


def evidence_of(links: int, early_links: int, finds: list[Find], totals: Totals, most: int | None) -> dict[str, Any]:
    """What a person can check of a user's discoveries, naming the `most` largest items."""
    return {
        "expected_discoveries": links * totals.p,
        "early_links": early_links,
        "misses": early_links - len(finds),
        "hit_rate": len(finds) / max(early_links, 1),
        "hit_rate_of_everyone": totals.hit_rate,
        "last_discovery": rfc3339(max(find.time_ns for find in finds)) if finds else None,
        "items": [
            {"item": find.item, "place": find.place, "degree": find.degree, "timestamp": rfc3339(find.time_ns)}
            for find in sorted(finds, key=lambda find: (-find.degree, find.item))[:most]
        ],
    }
