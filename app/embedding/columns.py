"""Batches of events as one Arrow batch, and back."""

from collections.abc import Iterable

import pyarrow as pa

from ..state.ids.texts import Texts
from ..state.links.events import Events


def to_arrow(batches: Iterable[Events]) -> pa.RecordBatch:
    return pa.concat_batches(list(map(_columns, batches)))


def from_arrow(batch: pa.RecordBatch) -> Events:
    user, item, time_ns, rating = batch.columns
    return Events(Texts.from_arrow(user), Texts.from_arrow(item), time_ns.to_numpy(), rating.to_numpy())


def _columns(events: Events) -> pa.RecordBatch:
    user, item = (ids.to_arrow().cast(pa.large_string()) for ids in (events.user, events.item))
    return pa.record_batch({"user": user, "item": item, "time_ns": events.time_ns, "rating": events.ratings()})
