"""One key: the degree above which an item is popular."""

from ...state.stats.cutoff import ItemDegrees
from ..engine.messages import TickHeader
from ..engine.ticks import Totals
from ..links.step import DegreeChanges
from ..settings import ScoringSettings


class CutoffStep:
    def __init__(self, scoring: ScoringSettings) -> None:
        self._degrees = ItemDegrees(scoring.popular_fraction)
        self._early_count = scoring.early_count
        self._events = self._links = 0

    def __call__(self, header: TickHeader, shards: list[DegreeChanges]) -> Totals:
        degrees = self._degrees
        for events, lost, gained in shards:
            degrees.change(gained, +1)
            degrees.change(lost, -1)
            self._events += events
            self._links += len(gained) - len(lost)
        degrees.move_cutoff()
        return Totals(
            events=self._events,
            links=self._links,
            items=degrees.items,
            popular_items=degrees.popular_items,
            cutoff=degrees.cutoff,
            early_links=degrees.early_links(self._early_count),
        )
