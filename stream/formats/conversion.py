"""From mapped columns to events: the rules that files, tables and Kafka share."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.links.events import Events
from ...state.native.arrays import Array
from . import limits
from .batch import LOOSE_TYPES, Column, Faults, Role, series
from .changes import DELETED, DELETED_AT
from .event_types import Meaning, TypeCounts, read_types, refuse_unclear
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
    other_times: dict[Role, TimeReader] | None = None,
) -> Converted:
    """With `ratings`, one that is not a number is a fault. Without, it is just no rating. Adds to `types`.

    `other_times` are columns, with their readers, for the rows that have no usable `time`.
    """
    names = [as_text(series(columns[role]), role, faults) for role in ("type", *LOOSE_TYPES) if role in columns]
    if "type" in columns and names[0].null_count():
        faults.add(names[0].is_null().to_numpy(), "no event type")
    unwanted, removed = np.zeros((2, faults.size), np.bool_)
    if (meanings := read_types(names, settings, types)) is not None:
        # Records of other types need not be whole events, so only what is wrong so far can reject them.
        removed = meanings == Meaning.REMOVAL
        unwanted = ~faults.mask() & (meanings != Meaning.LINK) & ~removed
        faults.add(unwanted & (meanings == Meaning.LEFT_OUT), "filtered")
    if DELETED in columns:
        removed = removed | series(columns[DELETED]).to_numpy()
        other_times = {DELETED_AT: TimeReader(ReadSettings())} | (other_times or {})
    user, item = read_ids(columns["user"], "user", faults), read_ids(columns["item"], "item", faults)
    others = [(reader, series(columns[role])) for role, reader in (other_times or {}).items()]
    time_ns = times.read_or_else(series(columns["time"]), others, now_ns, faults)
    if meanings is not None:
        refuse_unclear(names, np.flatnonzero((meanings == Meaning.UNCLEAR) & ~faults.mask()), settings)
    rating = category = None
    if "rating" in columns:
        rating = _read_ratings(series(columns["rating"]), removed, faults if ratings else Faults(faults.size))
    elif ratings and (~faults.mask() & ~removed).any():
        raise UnclearError("found no rating; name it with --rating")
    if "category" in columns:
        text = as_text(series(columns["category"]), "category", faults)
        category = texts_of(text.set(text.str.len_bytes() > limits.ID_BYTES, None))
    events = Events(user, item, time_ns, rating, removed if removed.any() else None, category)
    if not faults:
        return Converted(events, None, np.empty(0, np.int64), 0)
    kept = np.flatnonzero(~faults.mask())
    return Converted(events.take(kept), kept, np.flatnonzero(faults.mask() & ~unwanted), int(unwanted.sum()))


def _read_ratings(column: pl.Series, removed: Array, faults: Faults) -> Array:
    """A removal has none, whatever its record holds."""
    if column.null_count() == len(column):
        return np.full(len(column), np.nan, np.float32)
    if removed.any():
        column = pl.select(pl.when(pl.Series(~removed)).then(column)).to_series()
    if not column.dtype.is_numeric():
        column = as_text(column, "rating", faults)
    numbers = column.cast(pl.Float32, strict=False)
    if numbers.null_count() > column.null_count():
        column = column.str.strip_chars().str.replace(",", ".", literal=True).replace("", None)
        numbers = column.cast(pl.Float32, strict=False)
        faults.add((numbers.is_null() & column.is_not_null()).to_numpy(), "the rating is not a number")
    faults.add(infinite := np.isinf(rating := numbers.to_numpy()), "the rating is not a number")
    return np.where(infinite, np.float32("nan"), rating)
