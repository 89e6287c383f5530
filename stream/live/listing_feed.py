"""Answers the chat sinks' requests for the picking-now list, between ticks."""

from ...operators.engine.graph import Engine
from ...operators.engine.ticks import Mode, Outcome, Tick
from ...operators.picking.now import gather
from ..runtime.feed import Feed
from ..sinks.chat.digests import Listing


class ListingFeed:
    """Wraps a live feed. The list is ready once the run has caught up and graded what it has read."""

    def __init__(self, feed: Feed, engine: Engine, listing: Listing) -> None:
        self._feed, self._engine, self._listing = feed, engine, listing
        self._is_scoring = False

    def next_tick(self) -> Tick | None:
        while not self._listing.requests.empty():
            self._listing.requests.get().set_result(gather(self._engine))
        tick = self._feed.next_tick()
        self._is_scoring |= tick is not None and tick.mode is Mode.SCORE
        return tick

    def finished(self, outcome: Outcome) -> None:
        self._feed.finished(outcome)
        if self._is_scoring and not outcome.grading:
            self._listing.open()
