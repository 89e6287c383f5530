"""One key: the rate of discovery, overall and by era, and when thresholds are due a refresh."""

from dataclasses import replace
from typing import NamedTuple

from ...state.stats.eras import Eras, Timeline
from ..engine.messages import StepOutputs, TickHeader
from ..engine.ticks import Totals
from .adopters import TimeNews

REFRESH_SHARE = 0.01
"""Thresholds and eras are refreshed when links or discoveries have changed by this much."""


class Rates(NamedTuple):
    totals: Totals
    eras: Eras
    refresh: bool


class RatesStep:
    def __init__(self) -> None:
        self._timeline = Timeline()
        self._discoveries = 0
        self._refreshed_at = Totals()
        self.eras = self._timeline.eras()

    def __call__(self, header: TickHeader, cutoff: list[Totals], adopters: list[TimeNews]) -> StepOutputs:
        for news in adopters:
            self._timeline.add_links(news.linked_ns, +1)
            self._timeline.add_links(news.unlinked_ns, -1)
            self._timeline.add_discoveries(news.gained_ns, +1)
            self._timeline.add_discoveries(news.lost_ns, -1)
            self._discoveries += len(news.gained_ns) - len(news.lost_ns)
        totals, then = replace(cutoff[0], discoveries=self._discoveries), self._refreshed_at
        refresh = (
            header.last or _has_moved(then.links, totals.links) or _has_moved(then.discoveries, totals.discoveries)
        )
        if refresh:
            self._refreshed_at, self.eras = totals, self._timeline.eras()
        return dict.fromkeys(("users", "history", "verdicts"), Rates(totals, self.eras, refresh))


def _has_moved(then: int, now: int) -> bool:
    return now != then and abs(now - then) >= REFRESH_SHARE * then
