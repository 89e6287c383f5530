"""The records behind forecasts. Times are nanoseconds; the link clock counts the links that are strictly earlier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, frozen

NONE = 0xFFFFFFFF
"""In place of the number of a user or an item that has gone."""

ONE = 1024
"""Tastes and growth are counted in whole parts of this, so that their sums do not depend on order or on sharding."""

TASTES = 5
"""What is noted of each link: was it early, was it first, and its item's degree, heat and momentum."""
EARLY, FIRST, DEGREE, HEAT, MOMENTUM = range(TASTES)

ITEM = np.dtype(
    [
        ("last_ns", np.int64),
        ("degree", np.uint32),
        ("tied", np.uint32),  # links at `last_ns`
        ("heat", np.float32),  # the other links, fading over a horizon
        ("last_user", np.uint32),  # while the item is young
        ("forecast", np.uint32),  # its row among the forecasts plus one, or 0
        ("adopters", np.uint8),  # places taken among its adoptions
        ("triggered", np.bool_),  # or otherwise past being forecast
    ],
    align=True,
)

ADOPTION = np.dtype([("time_ns", np.int64), ("clock", np.int64), ("user", np.uint32), ("idle", np.float32)])

FORECAST = np.dtype(
    [
        ("time_ns", np.int64),
        ("closes_ns", np.int64),
        ("hash", np.uint64),  # of the item's id
        ("adoption_seconds", np.float64),
        ("adoption_links", np.int64),
        ("probability", np.float64),  # NaN until the model has given one
        ("item", np.uint32),
        ("gained", np.uint32),
        ("trained", np.bool_),
        ("void", np.bool_),  # withdrawn while open, so it has no outcome
        ("example", np.bool_),  # the model learns from it
        ("offered", np.bool_),  # it has had its chance of an alert
        ("rose", np.bool_),
    ],
    align=True,
)

EVIDENCE = np.dtype([("links", np.uint32), ("record", np.float32), ("surprisal", np.float32)])


class Records(NamedTuple):
    """Of one shard's items."""

    items: Array
    adoptions: Array  # by item, its links up to the trigger
    forecasts: Array
    evidence: Array  # by forecast, how each adopter stood at the trigger


class Notes(NamedTuple):
    """Things that happened to users, in time order."""

    user: Array
    time_ns: Array
    value: Array  # a row of int16 for each

    @classmethod
    def of(cls, user: Array, time_ns: Array, value: Array | None = None) -> "Notes":
        value = np.empty((len(user), 0)) if value is None else value
        return cls(frozen(user, np.uint32), frozen(time_ns, np.int64), frozen(value, np.int16))

    @classmethod
    def join(cls, parts: Sequence["Notes"]) -> "Notes":
        return cls.of(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> "Notes":
        return Notes.of(*(column.take(rows, axis=0) for column in self))


class UserNotes(NamedTuple):
    """What items' links mean for users, and the moments at which the items need to know how users stood."""

    withdrawn: Notes
    links: Notes
    """With their tastes."""
    follows: Notes
    """Somebody linked to a young item next after this user."""
    outcomes: Notes
    """The horizon of an item that the user adopted has passed. With its growth."""
    discoveries: Notes
    """With 1 or -1. They have no time, and count from the next tick."""
    adoptions: Notes
    triggers: Notes
    """The questions. A trigger has one for each of its adopters."""
