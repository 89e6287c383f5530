"""One key: the thresholds, and the few users whose alert could open or close at them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...state.growth.threshold import LEAST_SITTINGS, growth_threshold
from ...state.links.events import Subjects
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees, LargestSurprisal
from ..engine.messages import TickHeader
from ..engine.ticks import Totals
from ..settings import ScoringSettings
from .alerting import Alerting
from .crawlers import find_crawlers
from .history import Adjusting
from .rates import Rates
from .rule import RULES
from .scores import Scores
from .users import Census, UserReport


class Contenders(NamedTuple):
    """Those who are alerting or pass a threshold, or at a last tick all candidates."""

    scores: Scores
    names: list[str]
    evidence: Array
    """Their growth evidence, or minus infinity if it is not tested."""
    growth_bar: float
    to_adjust: Array
    """Whose surprisal is to be adjusted."""


class Thresholds(NamedTuple):
    totals: Totals
    null_level: float
    tested: int
    """How many users have enough sittings for their growth evidence to count."""
    contenders: Contenders | None

    def adjusting(self) -> Adjusting | None:
        found = self.contenders
        return Adjusting(found.scores.user, found.to_adjust) if found and found.to_adjust.any() else None


class ThresholdsStep:
    def __init__(self, scoring: ScoringSettings, alerting: Alerting) -> None:
        self._rule, self._alert_level, self._alerting = RULES[scoring.rule], scoring.alert_level, alerting
        self._thresholds: dict[str, Any] = {"growth_threshold": 0.0} if scoring.grades_growth else {}
        self._null_level, self._tested = 0.0, 0

    def __call__(
        self, header: TickHeader, erase: list[Subjects], rates: list[Rates], users: list[UserReport], tested: list[int]
    ) -> Thresholds:
        totals, _, refresh, changes = rates[0]
        if refresh:
            self._refresh([report.census for report in users if report.census], totals)
        if refresh or erase:
            self._alerting.review(changes, totals.links, erase[0].users if erase else ())
        self._tested = sum(tested) if tested else self._tested
        totals = replace(totals, users=sum(report.users for report in users), **self._thresholds)
        parts = [report.candidates for report in users if report.candidates]
        contenders = self._contenders(Scores.join(parts), totals, header.last) if parts else None
        return Thresholds(totals, self._null_level, self._tested, contenders)

    def _refresh(self, censuses: list[Census], totals: Totals) -> None:
        largest = censuses[0].largest or LargestSurprisal(Degrees.join([x.degrees for x in censuses]), totals.p)
        mean = largest.mean
        self._thresholds |= {"threshold": mean, "alert_threshold": max(mean, largest.quantile(self._alert_level))}
        self._null_level = largest.users_above(mean)
        if suspects := [each.suspects for each in censuses if each.suspects]:
            self._alerting.crawlers = find_crawlers(replace(totals, **self._thresholds), suspects)

    def _contenders(self, scores: Scores, totals: Totals, last: bool) -> Contenders | None:
        names, evidence, bar = scores.user.to_list(), np.full(len(scores), -np.inf), np.inf
        if growth := scores.growth:
            np.copyto(evidence, self._alerting.growth_evidence(growth), where=growth.sittings >= LEAST_SITTINGS)
            if puppeteers := {user for user, why in self._alerting.refused.items() if why.reason == "puppets"}:
                evidence[[user in puppeteers for user in names]] = -np.inf
            bar = growth_threshold(evidence, self._tested)
        alerting = self._alerting.names()
        passes = scores.surprisal > self._rule.bars(totals.threshold, totals.alert_threshold)["surprisal"].to_open
        if growth:  # crawlers aside, since those whom they flatter are told so
            passes |= (evidence > -np.inf) & (growth.evidence >= bar)
        rows = (passes | last | [user in alerting for user in names]).nonzero()[0]
        if not len(rows):
            return None
        if len(rows) < len(names):
            scores, names, evidence = scores.take(rows), [names[row] for row in rows.tolist()], evidence[rows]
        return Contenders(scores, names, evidence, bar, last | self._rule.needs_adjusting(scores, totals))
