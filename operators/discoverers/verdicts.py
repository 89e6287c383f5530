"""One key: the thresholds, and whose alerts open and close."""

import math
from collections.abc import Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees, LargestSurprisal
from ..alerts.tracker import AlertTracker
from ..engine.messages import TickHeader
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


class Verdicts(NamedTuple):
    totals: Totals
    fired: dict[str, UserStanding]
    resolved: dict[str, UserStanding]
    tables: Tables | None


class VerdictsStep:
    def __init__(self, scoring: ScoringSettings, tracker: AlertTracker) -> None:
        self._rule, self._alert_level, self._tracker = RULES[scoring.rule], scoring.alert_level, tracker
        self._thresholds: dict[str, Any] = {}
        self._null_level = 0.0
        self._listed: tuple[set[str], Texts] = set(), Texts.of([])

    def alerting(self) -> Texts:
        """The users whose alert is open, for the shards."""
        if self._listed[0] != (users := self._tracker.open("discoverer").keys()):
            self._listed = set(users), Texts.of(users)
        return self._listed[1]

    def __call__(
        self, header: TickHeader, rates: list[Rates], users: list[UserReport], history: list[Array]
    ) -> Verdicts:
        totals, eras, refresh = rates[0]
        if refresh:
            self._refresh([report.census for report in users if report.census], totals.p)
        totals = replace(totals, users=sum(report.users for report in users), **self._thresholds)

        before = self._tracker.open("discoverer").keys()
        fired, resolved, adjusted_by_user = dict[str, UserStanding](), dict[str, UserStanding](), {}
        if parts := [report.candidates for report in users if report.candidates]:
            scores = Scores.join(parts)
            adjusted, names = adjusted_surprisals(scores, np.sum(history, 0), eras), scores.user.to_list()
            fired, resolved = self._judge(names, scores, adjusted, totals, before, header.last)
            adjusted_by_user = dict(zip(names, adjusted.tolist(), strict=True)) if header.last else {}
        elif header.mode is Mode.SCORE:
            resolved = dict.fromkeys(before, UserStanding())
        totals = replace(totals, alerting=len(before) + len(fired) - len(resolved))

        tables = None
        if header.last:
            everyone = Scores.join([report.everyone for report in users if report.everyone is not None])
            alerting = (before | fired.keys()) - resolved.keys()
            tables = final_tables(everyone, adjusted_by_user, alerting, totals, self._null_level)
        return Verdicts(totals, fired, resolved, tables)

    def _refresh(self, censuses: list[Census], p: float) -> None:
        largest = censuses[0].largest
        if len(censuses) > 1:
            largest = LargestSurprisal(Degrees.join([census.degrees for census in censuses]), p)
        mean = largest.mean
        self._thresholds = {"threshold": mean, "alert_threshold": max(mean, largest.quantile(self._alert_level))}
        self._null_level = largest.users_above(mean)

    def _judge(
        self, names: list[str], scores: Scores, adjusted: Array, totals: Totals, before: Set[str], last: bool
    ) -> tuple[dict[str, UserStanding], dict[str, UserStanding]]:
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
        return (
            {user: standing(user) for user in firing - before},
            {user: standing(user) for user in before - holding},
        )
