"""Accounts that link much and discover far too little. Beside them, every other user looks skilled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...state.growth.evidence import Growth
from ...state.growth.suspects import EXCESS_ONE, FALSE_SHARE, Suspects, falls_short
from ...state.native.arrays import Array
from ...state.stats.surprisal import surprisals
from ..engine.ticks import Totals

_LEAST_OTHERS = 20
_USUAL_LEAD = 0.05  # as much comes from people who are merely worse than most


class Crawlers(NamedTuple):
    links: int
    others: Totals
    """The totals without them."""
    lead: float
    """The log outgrowth that an ordinary user gets only from having them as peers."""

    def discounted(self, growth: Growth) -> Array:
        """Growth evidence goes with the square of a user's lead, so it is cut by the part that everyone has."""
        lead = min(self.lead, 2 * (self.lead - _USUAL_LEAD))  # by degrees, so that alerts do not flap
        if lead <= 0:
            return growth.evidence
        own_share = 1 - lead / np.maximum(growth.log_outgrowth, lead)
        evidence: Array = np.minimum(growth.evidence, growth.evidence * own_share**2)
        return evidence


def find_crawlers(totals: Totals, shards: Sequence[Suspects]) -> Crawlers | None:
    """By Benjamini-Hochberg, so that many small ones tell as one large one does."""
    rows = np.vstack([sum(each.visitors for each in shards), *(each.busy for each in shards)])
    rows = rows[falls_short(rows[:, 0], rows[:, 2], totals.p)]
    chances = np.exp(-surprisals(rows[:, 0], rows[:, 0] - rows[:, 2], 1 - totals.p))
    ranked, tested = np.sort(chances), 1 + sum(each.tested for each in shards)
    passing = ranked[ranked * tested <= FALSE_SHARE * np.arange(1, len(ranked) + 1)]
    rows = rows[chances <= passing.max(initial=-1)]
    # Were only a few users left, those would be the discoverers, and be judged against one another.
    if not 0 < len(rows) <= (sum(each.regulars for each in shards) - _LEAST_OTHERS) / 2:
        return None
    links, early_links, discoveries, sittings, excess = rows.sum(axis=0).tolist()
    others = replace(
        totals,
        links=totals.links - links,
        early_links=totals.early_links - early_links,
        discoveries=totals.discoveries - discoveries,
    )
    return Crawlers(links, others, -excess / EXCESS_ONE / max(sum(each.sittings for each in shards) - sittings, 1))
