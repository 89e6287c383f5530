"""One key: who has passed a threshold, and whose alert no longer holds."""

from itertools import compress, count
from typing import NamedTuple

import numpy as np

from ...state.growth.threshold import HOLD_MARGIN
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..engine.ticks import Mode, Totals
from ..settings import ScoringSettings
from .alerting import Alerting, Basis
from .rates import Rates
from .rule import RULES, adjusted_surprisals
from .scores import Scores
from .thresholds import Contenders, Thresholds


class Inquiry(NamedTuple):
    """The users whose evidence is wanted."""

    to_vet: list[str]
    to_describe: list[str]
    to_list: list[str]
    """At a last tick, all who may be alerting after it."""


class Candidates(NamedTuple):
    scores: Scores
    row_of: dict[str, int]
    timing: Array
    """How many times everyone's rate of discovery the eras of their links had."""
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
        self._rule, self._alerting = RULES[scoring.rule], alerting

    def __call__(
        self, header: TickHeader, rates: list[Rates], thresholds: list[Thresholds], history: list[Array]
    ) -> Nominees:
        (totals, null_level, tested, contenders), eras = thresholds[0], rates[0].eras
        announced = self._alerting.announced()
        if not header.mode.is_judged:
            return Nominees(totals, null_level, inquiry=Inquiry([], [], [*announced] if header.last else []))

        before, nominees = self._alerting.current(), Nominees(totals, null_level, holding={})
        self._alerting.flattered = frozenset()
        if contenders:
            scores, row_of = contenders.scores, dict(zip(contenders.names, count()))
            tally = sum(history, np.zeros((len(scores), len(eras.rates)), np.int64))
            timing = eras.mean_rates(tally) / (totals.p or 1)
            candidates = Candidates(scores, row_of, timing, adjusted_surprisals(scores, tally, eras))
            nominees = self._judged(nominees, contenders, candidates, header.last)
        assert nominees.holding is not None
        rising = sorted(nominees.by_surprisal | (nominees.by_growth.keys() - before.keys()))
        changing = sorted({*rising, *(nominees.holding.keys() ^ announced.keys())}) if header.mode is Mode.SCORE else []
        vetted = rising if totals.growth_threshold is not None else []
        listed = [*{*announced, *before, *rising}] if header.last else []
        return nominees._replace(tested=tested, inquiry=Inquiry(vetted, changing, listed))

    def _judged(self, nominees: Nominees, contenders: Contenders, candidates: Candidates, last: bool) -> Nominees:
        scores, names, evidence, bar, _ = contenders
        before, refused = self._alerting.current(), self._alerting.refused
        fires, holds = self._rule.judge(scores, candidates.adjusted, nominees.totals, last)
        by_growth: dict[str, float] = {}
        if growth := scores.growth:
            if crawlers := self._alerting.crawlers:
                passed = fires | ((evidence > -np.inf) & (growth.evidence >= bar))
                among_others = self._rule.judge_among(scores, crawlers.others, candidates.timing)
                fires, holds = fires & among_others.fires, holds & among_others.holds
                self._alerting.flattered = set(compress(names, (passed & ~fires & (evidence < bar)).tolist()))
            by_growth = dict(compress(zip(names, evidence.tolist(), strict=True), (evidence >= bar).tolist()))
            # An alert holds at the lower bar of its own basis, or at the full bar of the other.
            on_growth = np.array([before.get(user) == "growth" for user in names])
            still_grows = self._alerting.growth_evidence(growth) >= bar - HOLD_MARGIN
            holds = np.where(on_growth, fires | still_grows, holds | (evidence >= bar))
        by_surprisal = frozenset(
            user
            for user, discoveries in compress(zip(names, scores.discoveries.tolist(), strict=True), fires.tolist())
            if user not in before and (user not in refused or refused[user].is_outdated(discoveries))
        )
        held = set(compress(names, holds.tolist()))
        holding = {user: basis for user, basis in before.items() if user in held}
        return nominees._replace(candidates=candidates, holding=holding, by_surprisal=by_surprisal, by_growth=by_growth)
