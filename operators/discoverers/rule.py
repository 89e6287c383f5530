"""When a user's scores raise an alert, and when they keep one open."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from ...state.native.arrays import Array
from ...state.stats.eras import Eras
from ...state.stats.surprisal import surprisals
from ..engine.ticks import Totals
from ..settings import alert_bars
from .scores import Scores

RESOLVE_MARGIN = 1.0
"""How far below the threshold the paper's rule lets a surprisal wander, so that alerts do not flap."""

_CHOOSY = -math.log(0.01)
"""How surprising a user's hits must be among their own early links."""


class Judgement(NamedTuple):
    """For each candidate."""

    fires: Array
    holds: Array


class Bars(NamedTuple):
    """What a value must be above for an alert to open, and to stay open."""

    to_open: float
    to_hold: float


class Rule(ABC):
    @abstractmethod
    def needs_adjusting(self, scores: Scores, totals: Totals) -> Array: ...

    @abstractmethod
    def bars(self, threshold: float, alert_threshold: float, last: bool = False) -> dict[str, Bars]:
        """By the name of each condition, so that people can be told which one a user fails."""

    def judge(self, scores: Scores, adjusted: Array, totals: Totals, last: bool) -> Judgement:
        """`adjusted` is NaN where it was not needed."""
        of_hits = surprisals(scores.early_links, scores.discoveries, totals.hit_rate)
        values = {"surprisal": scores.surprisal, "adjusted_surprisal": adjusted, "hit_surprisal": of_hits}
        bars = self.bars(totals.threshold, totals.alert_threshold, last).items()
        return Judgement(
            reduce(and_, (values[name] > each.to_open for name, each in bars)),
            reduce(and_, (values[name] > each.to_hold for name, each in bars)),
        )

    def judge_among(self, scores: Scores, totals: Totals, timing: Array, advantage: Array | float = 1.0) -> Judgement:
        """Scores afresh at `advantage` times the rate of `totals`, which each user's `timing` multiplies again."""
        p = advantage * totals.p
        plain, adjusted = (surprisals(scores.links, scores.discoveries, np.minimum(x, 1)) for x in (p, p * timing))
        return self.judge(replace(scores, surprisal=plain), adjusted, totals, False)


class PaperRule(Rule):
    """Alerts on the paper's verdict."""

    def needs_adjusting(self, scores: Scores, totals: Totals) -> Array:
        return np.zeros(len(scores), np.bool_)

    def bars(self, threshold: float, alert_threshold: float, last: bool = False) -> dict[str, Bars]:
        return {"surprisal": Bars(threshold, threshold if last else max(0.0, threshold - RESOLVE_MARGIN))}


class AdjustedRule(Rule):
    """Alerts on users who stand out given when they were active, and among those who are early as often."""

    def needs_adjusting(self, scores: Scores, totals: Totals) -> Array:
        beats_everyone: Array = scores.discoveries > scores.early_links * totals.hit_rate
        return beats_everyone

    def bars(self, threshold: float, alert_threshold: float, last: bool = False) -> dict[str, Bars]:
        plain_bar, adjusted_bar = alert_bars(threshold, alert_threshold)
        return {
            "surprisal": Bars(plain_bar, threshold),
            "adjusted_surprisal": Bars(adjusted_bar, threshold),
            "hit_surprisal": Bars(_CHOOSY, -math.inf),
        }

    def judge(self, scores: Scores, adjusted: Array, totals: Totals, last: bool) -> Judgement:
        beats_everyone = self.needs_adjusting(scores, totals)
        return Judgement(*(each & beats_everyone for each in super().judge(scores, adjusted, totals, last)))


RULES: dict[str, Rule] = {"combined": AdjustedRule(), "adjusted": AdjustedRule(), "paper": PaperRule()}
"""How each judges surprisal. `combined` also vets it, and takes growth evidence too."""


def adjusted_surprisals(scores: Scores, tally: Array, eras: Eras) -> Array:
    """Surprisal at each user's own rate, given their links by era. NaN where none were counted."""
    values = surprisals(scores.links, scores.discoveries, eras.mean_rates(tally))
    return np.where(tally.any(axis=1), values, np.nan)
