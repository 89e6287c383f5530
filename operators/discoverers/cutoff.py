"""One key: the degree above which an item is popular."""

from typing import NamedTuple

from ...state.growth.scales import PLACES
from ...state.stats.cutoff import ItemDegrees
from ..engine.messages import TickHeader
from ..engine.ticks import Totals
from ..links.step import DegreeChanges
from ..settings import ScoringSettings


class Popularity(NamedTuple):
    totals: Totals
    """Those of events and items."""
    graded_links: int
    """Among their items' first `PLACES`."""


class CutoffStep:
    def __init__(self, scoring: ScoringSettings) -> None:
        self._degrees = ItemDegrees(scoring.popular_fraction)
        self._events = 0

    def __call__(self, header: TickHeader, shards: list[DegreeChanges]) -> Popularity:
        degrees = self._degrees
        for events, moves in shards:
            degrees.change(moves)
            self._events += events
        degrees.move_cutoff()
        totals = Totals(self._events, items=degrees.items, popular_items=degrees.popular_items, cutoff=degrees.cutoff)
        return Popularity(totals, degrees.first_links(PLACES))
