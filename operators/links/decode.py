"""Any shard: decodes its part of the tick, if that is still to do, and routes the events by item."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...state.ids.routing import shard_of, split_rows
from ...state.links.events import Events
from ..engine.messages import TickHeader
from ..engine.ticks import EncodedBlock


class Routed(NamedTuple):
    by_item: Sequence[Events] = ()
    receipt: Any = None


class DecodeStep:
    def __init__(self, shards: int) -> None:
        self._shards = shards

    def __call__(self, header: TickHeader, shares: list[Events | EncodedBlock]) -> Routed:
        if not shares:
            return Routed()
        events, receipt = shares[0]() if callable(shares[0]) else (shares[0], None)
        if not events or self._shards == 1:
            return Routed([events] if events else (), receipt)
        return Routed(
            [events.take(rows) for rows in split_rows(shard_of(events.item, self._shards), self._shards)], receipt
        )
