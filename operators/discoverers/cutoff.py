"""One key: the degree above which an item is popular."""

from ...state.stats.cutoff import ItemDegrees
from ..engine.messages import StepOutputs, TickHeader
from ..engine.ticks import Totals
from ..links.step import Growth
from ..settings import ScoringSettings


class CutoffStep:
    def __init__(self, scoring: ScoringSettings) -> None:
        self._degrees = ItemDegrees(scoring.popular_fraction)
        self._early_count = scoring.early_count
        self._events = self._links = 0

    def __call__(self, header: TickHeader, links: list[Growth]) -> StepOutputs:
        degrees = self._degrees
        for growth in links:
            degrees.add(growth.degrees)
            self._events += growth.events
            self._links += len(growth.degrees)
        degrees.move_cutoff()
        totals = Totals(
            events=self._events,
            links=self._links,
            items=degrees.items,
            popular_items=degrees.popular_items,
            cutoff=degrees.cutoff,
            early_links=degrees.early_links(self._early_count),
        )
        return {"adopters": degrees.cutoff, "rates": totals}
