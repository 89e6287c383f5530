"""One key: the rate of discovery, overall and by era, and when thresholds are due a refresh."""

from dataclasses import replace
from typing import NamedTuple

from ...state.stats.eras import Eras
from ...state.stats.timeline import Timeline
from ..engine.messages import TickHeader
from ..engine.ticks import Totals
from .adopters import TimeNews

REFRESH_SHARE = 0.01
"""Thresholds and eras are refreshed when links or discoveries have changed by this much."""


class Rates(NamedTuple):
    totals: Totals
    eras: Eras
    refresh: bool
    changes: int
    """How many links have come or gone, ever."""


class Rated(NamedTuple):
    rates: Rates
    timeline: Timeline


class RatesStep:
    def __init__(self) -> None:
        self.timeline = Timeline()
        self._links = self._early_links = self._discoveries = self._changes = 0
        self._unlinked = 0  # since the last refresh
        self._refreshed_at = Totals()
        self.eras = Eras.of(self.timeline)

    def __call__(self, header: TickHeader, cutoff: list[Totals], adopters: list[TimeNews]) -> Rated:
        self.timeline = self.timeline.changed_by(news.timeline for news in adopters)
        for news in adopters:
            self._links += news.linked - news.unlinked
            self._changes += news.linked + news.unlinked
            self._early_links += news.early_links
            self._unlinked += news.unlinked
            self._discoveries += news.discoveries
        totals = replace(cutoff[0], links=self._links, early_links=self._early_links, discoveries=self._discoveries)
        then = self._refreshed_at
        # Where old links leave as fast as new ones come, the totals stand still and yet the eras move on.
        moves = totals.links - then.links, totals.discoveries - then.discoveries, self._unlinked
        refresh = header.refresh or any(map(_is_large, moves, (then.links, then.discoveries, then.links)))
        if refresh:
            self._refreshed_at, self._unlinked, self.eras = totals, 0, Eras.of(self.timeline)
        return Rated(Rates(totals, self.eras, refresh, self._changes), self.timeline)

    def quiet_links(self) -> int:
        """The next tick refreshes nothing if it adds up to this many links, and no discovery."""
        then = self._refreshed_at.links
        return then + int(REFRESH_SHARE * then) - 1 - self._links


def _is_large(move: int, then: int) -> bool:
    return move != 0 and abs(move) >= REFRESH_SHARE * then
