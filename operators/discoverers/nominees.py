"""One key: the thresholds, who has passed them, and whose alert no longer holds."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...state.growth.threshold import HOLD_MARGIN, LEAST_SITTINGS, growth_threshold
from ...state.links.events import Subjects
from ...state.native.arrays import Array
from ...state.stats.bootstrap import Degrees, LargestSurprisal
from ..engine.messages import TickHeader
from ..engine.ticks import Mode, Totals
from ..settings import ScoringSettings
from .alerting import Alerting, Basis
from .rates import Rates
from .rule import RULES, adjusted_surprisals
from .scores import Scores
from .users import Census, UserReport


class Inquiry(NamedTuple):
    """The users whose evidence is wanted."""

    to_vet: list[str]
    to_describe: list[str]
    to_list: list[str]
    """At a last tick, all who may be alerting after it."""


class Candidates(NamedTuple):
    scores: Scores
    row_of: dict[str, int]
    tally: Array
    """Their links by era."""
    adjusted: Array


class Nominees(NamedTuple):
    totals: Totals
    null_level: float
    candidates: Candidates | None = None
    holding: dict[str, Basis] | None = None
    """Those who were alerting and still are. None if the tick is not judged."""
    by_surprisal: frozenset[str] = frozenset()
    """Those who were not alerting, and pass."""
    by_growth: dict[str, float] = {}  # noqa: RUF012
    """The evidence of all who pass, alerting or not, since the threshold depends on how many do."""
    tested: int = 0
    inquiry: Inquiry = Inquiry([], [], [])


class NomineesStep:
    def __init__(self, scoring: ScoringSettings, alerting: Alerting) -> None:
        self._rule, self._alert_level, self._alerting = RULES[scoring.rule], scoring.alert_level, alerting
        self._thresholds: dict[str, Any] = {"growth_threshold": 0.0} if scoring.grades_growth else {}
        self._null_level, self._tested = 0.0, 0

    def __call__(
        self,
        header: TickHeader,
        erase: list[Subjects],
        rates: list[Rates],
        users: list[UserReport],
        tested: list[int],
        history: list[Array],
    ) -> Nominees:
        totals, eras, refresh, changes = rates[0]
        if refresh:
            self._refresh([report.census for report in users if report.census], totals.p)
        if refresh or erase:
            self._alerting.review(changes, totals.links, erase[0].users if erase else ())
        self._tested = sum(tested) if tested else self._tested
        totals = replace(totals, users=sum(report.users for report in users), **self._thresholds)
        announced = self._alerting.announced()
        if not header.mode.is_judged:
            return Nominees(totals, self._null_level, inquiry=Inquiry([], [], [*announced] if header.last else []))

        before, nominees = self._alerting.current(), Nominees(totals, self._null_level, holding={})
        if parts := [report.candidates for report in users if report.candidates]:
            scores, tally = Scores.join(parts), np.sum(history, 0)
            row_of = dict(zip(scores.user.to_list(), range(len(scores)), strict=True))
            candidates = Candidates(scores, row_of, tally, adjusted_surprisals(scores, tally, eras))
            nominees = self._judged(nominees, candidates, before, header.last)
        assert nominees.holding is not None
        rising = sorted(nominees.by_surprisal | (nominees.by_growth.keys() - before.keys()))
        changing = sorted({*rising, *(nominees.holding.keys() ^ announced.keys())}) if header.mode is Mode.SCORE else []
        vetted = rising if totals.growth_threshold is not None else []
        listed = [*{*announced, *before, *rising}] if header.last else []
        return nominees._replace(tested=self._tested, inquiry=Inquiry(vetted, changing, listed))

    def _refresh(self, censuses: list[Census], p: float) -> None:
        largest = censuses[0].largest
        if len(censuses) > 1:
            largest = LargestSurprisal(Degrees.join([census.degrees for census in censuses]), p)
        mean = largest.mean
        self._thresholds |= {"threshold": mean, "alert_threshold": max(mean, largest.quantile(self._alert_level))}
        self._null_level = largest.users_above(mean)

    def _judged(self, nominees: Nominees, candidates: Candidates, before: dict[str, Basis], last: bool) -> Nominees:
        (scores, row_of, _, adjusted), refused = candidates, self._alerting.refused
        names, (fires, holds) = list(row_of), self._rule.judge(scores, adjusted, nominees.totals, last)
        by_growth: dict[str, float] = {}
        if growth := scores.growth:
            puppeteers = [row_of[x] for x, why in refused.items() if why.reason == "puppets" and x in row_of]
            evidence = np.where(growth.sittings >= LEAST_SITTINGS, growth.evidence, -np.inf)
            evidence[puppeteers] = -np.inf
            bar = growth_threshold(evidence, self._tested)
            by_growth = {names[row]: evidence[row] for row in np.flatnonzero(evidence >= bar).tolist()}
            # An alert holds at the lower bar of its own basis, or at the full bar of the other.
            on_growth = np.array([before.get(user) == "growth" for user in names])
            holds = np.where(on_growth, fires | (growth.evidence >= bar - HOLD_MARGIN), holds | (evidence >= bar))
        by_surprisal = frozenset(
            user
            for row in np.flatnonzero(fires).tolist()
            if (user := names[row]) not in before
            and (user not in refused or refused[user].is_outdated(scores.discoveries[row]))
        )
        holding = {user: basis for user, basis in before.items() if user in row_of and holds[row_of[user]]}
        return nominees._replace(candidates=candidates, holding=holding, by_surprisal=by_surprisal, by_growth=by_growth)
