"""Any shard: routes the events that have entered on its worker to the shards of their items."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...state.ids.routing import shard_of, split_rows
from ...state.links.events import Events
from ..catalog.catalog import Catalog
from ..engine.messages import TickHeader
from ..engine.ticks import Fetched, Share


class Routed(NamedTuple):
    by_item: Sequence[Sequence[Events]] = ()
    report: Any = None


class RouteStep:
    def __init__(self, shards: int, catalog: Catalog) -> None:
        self._shards, self._catalog = shards, catalog

    def __call__(self, header: TickHeader, shares: list[Share]) -> Routed:
        if not shares:
            return Routed()
        batches, report = share if isinstance(share := shares[0], Fetched) else ([share], None)
        parts = []
        for events in batches:
            assert isinstance(events, Events), "only the dataflow can carry out an order"
            if events is not share and events.category is not None:  # the engine has shown it a tick's own events
                self._catalog.observe(events)
            if len(events):
                parts.append(self._split(events))
        return Routed(list(zip(*parts, strict=True)), report)

    def _split(self, events: Events) -> list[Events]:
        if self._shards == 1:
            return [events]
        return [events.take(rows) for rows in split_rows(shard_of(events.item, self._shards), self._shards)]
