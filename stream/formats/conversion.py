"""From mapped columns to events: the rules that files, tables and Kafka share."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.links.events import Events
from ...state.native.arrays import Array
from .batch import Column, Faults, Role, series
from .ids import as_text, read_ids
from .settings import ReadSettings
from .times import TimeReader


class Converted(NamedTuple):
    events: Events
    kept: Array | None  # the row of each event, or None if all rows are events
    rejected: Array
    filtered: int


def convert(
    columns: dict[Role, Column], faults: Faults, settings: ReadSettings, times: TimeReader, ratings: bool, now_ns: int
) -> Converted:
    """With `ratings`, one that is not a number is a fault. Without, it is just no rating."""
    unwanted = None
    if settings.event_type:
        types = as_text(series(columns["type"]), "type", faults)
        faults.add(types.is_null().to_numpy(), "no event type")
        # Records of other types need not be whole events, so only what is wrong so far can reject them.
        unwanted = ~types.is_in(settings.event_types).fill_null(True).to_numpy() & ~faults.mask()
        faults.add(unwanted, "filtered")
    events = Events(
        read_ids(columns["user"], "user", faults),
        read_ids(columns["item"], "item", faults),
        times.read(series(columns["time"]), now_ns, faults),
        _read_ratings(series(columns["rating"]), faults if ratings else None) if "rating" in columns else None,
    )
    if not faults:
        return Converted(events, None, np.empty(0, np.int64), 0)
    dropped = faults.mask()
    kept = np.flatnonzero(~dropped)
    if unwanted is None:
        return Converted(events.take(kept), kept, np.flatnonzero(dropped), 0)
    return Converted(events.take(kept), kept, np.flatnonzero(dropped & ~unwanted), int(unwanted.sum()))


def _read_ratings(column: pl.Series, faults: Faults | None) -> Array:
    if not column.dtype.is_numeric():
        column = as_text(column, "rating", Faults(len(column)) if faults is None else faults)
    numbers = column.cast(pl.Float32, strict=False)
    if numbers.null_count() > column.null_count():
        column = column.str.strip_chars().str.replace(",", ".", literal=True).replace("", None)
        numbers = column.cast(pl.Float32, strict=False)
    rating = numbers.to_numpy()
    if np.isfinite(rating).all():
        return rating
    if faults is not None:
        unread = numbers.is_null().to_numpy() & column.is_not_null().to_numpy()
        faults.add(unread | np.isinf(rating), "the rating is not a number")
    return np.where(np.isfinite(rating), rating, np.float32("nan"))
