"""Any shard: decodes its part of the tick, if that is still to do, and routes the events by item."""

from ...state.ids.routing import shard_of, split_rows
from ...state.links.events import Events
from ..engine.messages import Routed, StepOutputs, TickHeader
from ..engine.ticks import Share


class DecodeStep:
    def __init__(self, shards: int) -> None:
        self._shards = shards

    def __call__(self, header: TickHeader, feed: list[Share]) -> StepOutputs:
        (share,) = feed
        events, receipt = share() if callable(share) else (share, None)
        return {"links": self._by_item(events) if events and self._shards > 1 else events, "alerts": receipt}

    def _by_item(self, events: Events) -> Routed:
        return Routed(map(events.take, split_rows(shard_of(events.item, self._shards), self._shards)))
