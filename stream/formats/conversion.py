"""From mapped columns to events: the rules that files, tables and Kafka share."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.links.events import Events
from ...state.native.arrays import Array
from . import limits
from .batch import LOOSE_TYPES, Column, Faults, Role, series
from .changes import CHANGE, implied_deletes, take_deletes
from .decoded import in_row_order
from .event_types import Meaning, TypeCounts, TypedRows, read_types
from .ids import as_text, read_ids, texts_of
from .mapping import UnclearError
from .settings import ReadSettings
from .times import TimeReader


class Converted(NamedTuple):
    events: Events
    kept: Array | None  # the row of each event, or None if all rows are events
    rejected: Array
    filtered: int


def convert(
    columns: dict[Role, Column],
    faults: Faults,
    settings: ReadSettings,
    times: TimeReader,
    ratings: bool,
    now_ns: int,
    types: TypeCounts | None = None,
) -> Converted:
    """With `ratings`, one that is not a number is a fault. Without, it is just no rating. Adds to `types`."""
    converted = _convert(dict(columns), faults, settings, times, ratings, now_ns, types)
    if CHANGE + "op" not in columns:
        return converted
    rows = np.arange(faults.size) if converted.kept is None else converted.kept
    if (implied := implied_deletes(columns, rows)) is None:
        return converted
    moved, own = implied
    removals = _convert(own, Faults(len(moved)), settings, times, ratings, now_ns, None)
    moved = moved if removals.kept is None else moved[removals.kept]
    events, rows = in_row_order((converted.events, rows), (removals.events, moved))
    return converted._replace(events=events, kept=rows)


def _convert(
    columns: dict[Role, Column],
    faults: Faults,
    settings: ReadSettings,
    times: TimeReader,
    ratings: bool,
    now_ns: int,
    types: TypeCounts | None,
) -> Converted:
    deletes = take_deletes(columns, faults)
    typed = _read_types(columns, faults, settings, types)
    unwanted = removed = None
    if typed.meanings is not None:
        # Records of other types need not be whole events, so only what is wrong so far can reject them.
        sound = ~faults.mask()
        unwanted = sound & (typed.meanings != Meaning.LINK) & (typed.meanings != Meaning.REMOVAL)
        faults.add(sound & (typed.meanings == Meaning.LEFT_OUT), "filtered")
        if not (removed := typed.meanings == Meaning.REMOVAL).any():
            removed = None
    user, item = read_ids(columns["user"], "user", faults), read_ids(columns["item"], "item", faults)
    if deletes is None:
        time_ns = times.read(series(columns["time"]), now_ns, faults)
    else:
        time_ns, removed = np.zeros(faults.size, np.int64), deletes[0] if removed is None else deletes[0] | removed
        readings = (times, series(columns["time"]), ~deletes[0]), (TimeReader(ReadSettings()), deletes[1], deletes[0])
        for reader, column, rows in readings:
            time_ns[rows] = reader.read(column.filter(rows), now_ns, own := Faults(int(rows.sum())))
            faults.include(np.flatnonzero(rows), own)
    if typed.unclear:
        typed.refuse_unclear(usable=~faults.mask())
    rating = None
    if "rating" in columns:
        column = series(columns["rating"])
        column = column if removed is None else pl.select(pl.when(pl.Series(~removed)).then(column)).to_series()
        rating = _read_ratings(column, faults if ratings else None)
    elif ratings and (~faults.mask() if removed is None else ~faults.mask() & ~removed).any():
        raise UnclearError("found no rating; name it with --rating")
    category = None
    if "category" in columns:  # one that is unusable is no category, and no fault
        text = as_text(series(columns["category"]), "category", Faults(faults.size))
        category = texts_of(text.set(text.str.len_bytes() > limits.ID_BYTES, None))
    events = Events(user, item, time_ns, rating, removed, category)
    if not faults:
        return Converted(events, None, np.empty(0, np.int64), 0)
    dropped = faults.mask()
    kept = np.flatnonzero(~dropped)
    if unwanted is None:
        return Converted(events.take(kept), kept, np.flatnonzero(dropped), 0)
    filtered = dropped & unwanted
    return Converted(events.take(kept), kept, np.flatnonzero(dropped & ~filtered), int(filtered.sum()))


def _read_types(
    columns: dict[Role, Column], faults: Faults, settings: ReadSettings, counts: TypeCounts | None
) -> TypedRows:
    if "type" in columns:
        names = [as_text(series(columns["type"]), "type", faults)]
        faults.add(names[0].is_null().to_numpy(), "no event type")
    else:
        names = [as_text(series(columns[role]), role, Faults(faults.size)) for role in LOOSE_TYPES if role in columns]
    return read_types(names, settings, counts) if names else TypedRows(None, {})


def _read_ratings(column: pl.Series, faults: Faults | None) -> Array:
    if column.null_count() == len(column):
        return np.full(len(column), np.nan, np.float32)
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
