"""When a user's scores raise an alert, and when they keep one open."""

import math
from typing import NamedTuple, Protocol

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


class Rule(Protocol):
    def needs_adjusting(self, scores: Scores, totals: Totals) -> Array: ...

    def judge(self, scores: Scores, adjusted: Array, totals: Totals, last: bool) -> Judgement:
        """`adjusted` is NaN where it was not needed."""


class PaperRule:
    """Alerts on the paper's verdict."""

    def needs_adjusting(self, scores: Scores, totals: Totals) -> Array:
        return np.zeros(len(scores), np.bool_)

    def judge(self, scores: Scores, adjusted: Array, totals: Totals, last: bool) -> Judgement:
        lowest = totals.threshold if last else max(0.0, totals.threshold - RESOLVE_MARGIN)
        return Judgement(scores.surprisal > totals.threshold, scores.surprisal > lowest)


class AdjustedRule:
    """Alerts on users who stand out given when they were active, and among those who are early as often."""

    def needs_adjusting(self, scores: Scores, totals: Totals) -> Array:
        beats_everyone: Array = scores.discoveries > scores.early_links * totals.hit_rate
        return beats_everyone

    def judge(self, scores: Scores, adjusted: Array, totals: Totals, last: bool) -> Judgement:
        smaller = np.minimum(scores.surprisal, adjusted)
        holds = self.needs_adjusting(scores, totals) & (smaller > totals.threshold)
        choosy = surprisals(scores.early_links, scores.discoveries, totals.hit_rate) > _CHOOSY
        plain_bar, adjusted_bar = alert_bars(totals.threshold, totals.alert_threshold)
        return Judgement(holds & choosy & (scores.surprisal > plain_bar) & (adjusted > adjusted_bar), holds)


RULES: dict[str, Rule] = {"combined": AdjustedRule(), "adjusted": AdjustedRule(), "paper": PaperRule()}
"""How each judges surprisal. `combined` also vets it, and takes growth evidence too."""


def adjusted_surprisals(scores: Scores, tally: Array, eras: Eras) -> Array:
    """Surprisal at each user's own rate, given their links by era. NaN where none were counted."""
    values = surprisals(scores.links, scores.discoveries, eras.mean_rates(tally))
    return np.where(tally.any(axis=1), values, np.nan)
