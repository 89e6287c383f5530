"""One key: the rate of discovery, overall and by era, and when thresholds are due a refresh."""

from dataclasses import replace
from typing import NamedTuple

from ...state.stats.eras import Eras, Timeline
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


class RatesStep:
    def __init__(self) -> None:
        self._timeline = Timeline()
        self._links = self._early_links = self._discoveries = self._changes = 0
        self._unlinked = 0  # since the last refresh
        self._refreshed_at = Totals()
        self.eras = self._timeline.eras()

    def __call__(self, header: TickHeader, cutoff: list[Totals], adopters: list[TimeNews]) -> Rates:
        for news in adopters:
            self._timeline.add_links(news.linked_ns, +1)
            self._timeline.add_links(news.unlinked_ns, -1)
            self._timeline.add_discoveries(news.gained_ns, +1)
            self._timeline.add_discoveries(news.lost_ns, -1)
            self._links += len(news.linked_ns) - len(news.unlinked_ns)
            self._changes += len(news.linked_ns) + len(news.unlinked_ns)
            self._early_links += news.early_links
            self._unlinked += len(news.unlinked_ns)
            self._discoveries += len(news.gained_ns) - len(news.lost_ns)
        totals = replace(cutoff[0], links=self._links, early_links=self._early_links, discoveries=self._discoveries)
        then = self._refreshed_at
        # Where old links leave as fast as new ones come, the totals stand still and yet the eras move on.
        moves = totals.links - then.links, totals.discoveries - then.discoveries, self._unlinked
        refresh = header.refresh or any(map(_is_large, moves, (then.links, then.discoveries, then.links)))
        if refresh:
            self._refreshed_at, self._unlinked, self.eras = totals, 0, self._timeline.eras()
        return Rates(totals, self.eras, refresh, self._changes)


def _is_large(move: int, then: int) -> bool:
    return move != 0 and abs(move) >= REFRESH_SHARE * then
