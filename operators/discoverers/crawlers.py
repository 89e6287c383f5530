"""Accounts that link much and discover far too little. Beside them, every other user looks skilled."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...state.growth.evidence import Growth
from ...state.native.arrays import Array
from ...state.stats.surprisal import surprisals
from ...state.stats.users import UserCounts
from ..engine.ticks import Totals

_FALSE_SHARE = 0.05  # of those who are taken for crawlers
_USUAL_LEAD = 0.05  # as much comes from people who are merely worse than most


class Suspects(NamedTuple):
    """A shard's users who fall well short of chance."""

    tested: int
    """How many users have so many links that a lack of discoveries could tell."""
    sittings: int
    """Of all its users."""
    columns: Array
    """Links, early links, discoveries, sittings, and log outgrowth times sittings."""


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


def find_suspects(counts: UserCounts, growth: Growth, p: float) -> Suspects:
    least_links = math.log(_FALSE_SHARE) / math.log1p(-p) if 0 < p < 1 else math.inf
    busy = np.flatnonzero(counts.links > least_links)
    expected = counts.links[busy] * p
    short = busy[counts.discoveries[busy] < expected - 1.5 * np.sqrt(expected * (1 - p))]
    sittings, excess = growth.sittings[short], growth.sittings[short] * growth.log_outgrowth[short]
    columns = np.stack([counts.links[short], counts.early_links[short], counts.discoveries[short], sittings, excess])
    return Suspects(len(busy), int(growth.sittings[: len(counts.links)].sum()), columns)


def find_crawlers(totals: Totals, shards: Sequence[Suspects]) -> Crawlers | None:
    """By Benjamini-Hochberg, so that many small ones tell as one large one does."""
    columns, tested = np.hstack([each.columns for each in shards]), sum(each.tested for each in shards)
    chances = np.exp(-surprisals(columns[0], columns[0] - columns[2], 1 - totals.p))
    ranked = np.sort(chances)
    passing = ranked[ranked * tested <= _FALSE_SHARE * np.arange(1, len(ranked) + 1)]
    if not len(passing):
        return None
    *counts, excess = map(math.fsum, columns[:, chances <= passing[-1]])  # the same in any order of the shards
    links, early_links, discoveries, sittings = map(int, counts)
    others = replace(
        totals,
        links=totals.links - links,
        early_links=totals.early_links - early_links,
        discoveries=totals.discoveries - discoveries,
    )
    return Crawlers(links, others, -excess / max(sum(each.sittings for each in shards) - sittings, 1))
