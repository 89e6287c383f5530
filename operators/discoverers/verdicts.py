"""One key: the thresholds, and whose alerts open and close."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees, LargestSurprisal
from ..engine.messages import StepOutputs, TickHeader
from ..engine.ticks import Mode, Tables, Totals
from ..settings import ScoringSettings
from .rates import Rates
from .rule import RULES, adjusted_surprisals
from .scores import Scores
from .tables import final_tables
from .users import Census, UserReport


class UserStanding(NamedTuple):
    """A user's scores when their alert opened or closed. All zero for one who has no links left."""

    links: int = 0
    early_links: int = 0
    discoveries: int = 0
    surprisal: float = 0.0
    adjusted_surprisal: float | None = None


class Changes(NamedTuple):
    fired: dict[str, UserStanding]
    resolved: dict[str, UserStanding]


class Verdicts(NamedTuple):
    totals: Totals
    changes: Changes
    tables: Tables | None


class Inquiry(NamedTuple):
    """The changes, for the shards that hold the evidence."""

    fired: list[str]
    resolved: list[str]


class VerdictsStep:
    def __init__(self, scoring: ScoringSettings, alerting: set[str]) -> None:
        self._rule, self._alert_level = RULES[scoring.rule], scoring.alert_level
        self.alerting = alerting
        self._thresholds: dict[str, Any] = {}
        self._null_level = 0.0

    def __call__(
        self, header: TickHeader, rates: list[Rates], users: list[UserReport], history: list[Array | None]
    ) -> StepOutputs:
        totals, eras, refresh = rates[0]
        if refresh:
            self._refresh([report.census for report in users if report.census], totals.p)
        totals = replace(totals, users=sum(report.users for report in users), **self._thresholds)

        changes, adjusted_by_user = Changes({}, {}), {}
        if parts := [report.candidates for report in users if report.candidates]:
            scores = Scores.join(parts)
            adjusted = adjusted_surprisals(scores, np.sum([each for each in history if each is not None], 0), eras)
            names = scores.user.to_list()
            changes = self._judge(names, scores, adjusted, totals, header.last)
            adjusted_by_user = dict(zip(names, adjusted.tolist(), strict=True)) if header.last else {}
        elif header.mode is Mode.SCORE:
            changes = Changes({}, dict.fromkeys(self.alerting, UserStanding()))
        self.alerting.difference_update(changes.resolved)
        self.alerting.update(changes.fired)
        totals = replace(totals, alerting=len(self.alerting))

        tables = None
        if header.last:
            everyone = Scores.join([report.everyone for report in users if report.everyone is not None])
            tables = final_tables(everyone, adjusted_by_user, self.alerting, totals, self._null_level)
        return {
            "evidence": Inquiry(list(changes.fired), list(changes.resolved)),
            "branches": totals,
            "alerts": Verdicts(totals, changes, tables),
        }

    def _refresh(self, censuses: list[Census], p: float) -> None:
        largest = censuses[0].largest
        if len(censuses) > 1:
            largest = LargestSurprisal(Degrees.join([census.degrees for census in censuses]), p)
        mean = largest.mean
        self._thresholds = {"threshold": mean, "alert_threshold": max(mean, largest.quantile(self._alert_level))}
        self._null_level = largest.users_above(mean)

    def _judge(self, names: list[str], scores: Scores, adjusted: Array, totals: Totals, last: bool) -> Changes:
        fires, holds = self._rule.judge(scores, adjusted, totals, last)
        row_of = dict(zip(names, range(len(names)), strict=True))

        def standing(user: str) -> UserStanding:
            if user not in row_of:
                return UserStanding()
            row = row_of[user]
            counts = int(scores.links[row]), int(scores.early_links[row]), int(scores.discoveries[row])
            own = None if math.isnan(adjusted[row]) else float(adjusted[row])
            return UserStanding(*counts, float(scores.surprisal[row]), own)

        firing, holding = ({names[row] for row in np.flatnonzero(mask).tolist()} for mask in (fires, holds))
        return Changes(
            {user: standing(user) for user in firing - self.alerting},
            {user: standing(user) for user in self.alerting - holding},
        )
