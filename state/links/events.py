"""Batches of events, as columns. Times are int64 nanoseconds since 1970, UTC."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..ids.texts import Texts
from ..native.arrays import Array, frozen, is_rising

SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
EARLIEST_NS = -(2**63)
LATEST_NS = 2**63 - 1
ALL_TIME = EARLIEST_NS, LATEST_NS


@dataclass(frozen=True, slots=True)
class Events:
    """Accepted events, with ids as text. `rating` is float32 with NaN for none, or None if not read."""

    user: Texts
    item: Texts
    time_ns: Array
    rating: Array | None = None
    removed: Array | None = None
    """Which events withdraw a link, as an un-like does. None if none does."""
    category: Texts | None = None
    """Of the item, or empty where an event names none. None if not read."""

    def __len__(self) -> int:
        return len(self.time_ns)

    @property
    def nbytes(self) -> int:
        """The memory that holding them takes."""
        columns = filter(None, (self.user, self.item, self.category))
        ids = (array for texts in columns for array in (texts.offsets, texts.data, texts.codes))
        return sum(array.nbytes for array in (*ids, self.time_ns, self.rating, self.removed) if array is not None)

    def take(self, rows: Array) -> Events:
        optional = _taken(self.rating, rows), _taken(self.removed, rows)
        category = None if self.category is None else self.category.take(rows)
        return Events(self.user.take(rows), self.item.take(rows), self.time_ns[rows], *optional, category)

    def categories(self) -> Texts:
        return Texts.of([""]).take(np.zeros(len(self), np.uint32)) if self.category is None else self.category

    def removals(self) -> Array:
        return _or_kept(self.removed, len(self))

    def ratings(self) -> Array:
        return _or_unrated(self.rating, len(self))


NO_EVENTS = Events(Texts.of([]), Texts.of([]), np.empty(0, np.int64))


@dataclass(frozen=True, slots=True)
class Numbered:
    """Events whose ids are the uint32 numbers that an `Interner` gave them."""

    user: Array
    item: Array
    time_ns: Array
    rating: Array | None = None
    removed: Array | None = None

    def __len__(self) -> int:
        return len(self.time_ns)

    def take(self, rows: Array | slice) -> Numbered:
        optional = _taken(self.rating, rows), _taken(self.removed, rows)
        return Numbered(self.user[rows], self.item[rows], self.time_ns[rows], *optional)

    def removals(self) -> Array:
        return _or_kept(self.removed, len(self))

    def ratings(self) -> Array:
        return _or_unrated(self.rating, len(self))

    def frozen(self) -> tuple[Array, Array, Array]:
        """The users, items and times, as kernels take them."""
        return frozen(self.user, np.uint32), frozen(self.item, np.uint32), frozen(self.time_ns, np.int64)

    def by_time(self) -> Numbered:
        """Those that share a time are in no set order."""
        return self if is_rising(self.time_ns) else self.take(np.argsort(self.time_ns))

    @classmethod
    def join(cls, parts: Sequence[Numbered]) -> Numbered:
        if not (parts := [part for part in parts if len(part)] or parts[:1]):
            return cls(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.int64))
        if len(parts) == 1:
            return parts[0]
        rated = any(part.rating is not None for part in parts)
        removing = any(part.removed is not None for part in parts)
        return cls(
            np.concatenate([part.user for part in parts]),
            np.concatenate([part.item for part in parts]),
            np.concatenate([part.time_ns for part in parts]),
            np.concatenate([part.ratings() for part in parts]) if rated else None,
            np.concatenate([part.removals() for part in parts]) if removing else None,
        )


@dataclass(frozen=True, slots=True)
class Changes:
    """The signed change record: what one tick took out of a set of links, and what it put in.

    A pair stands at most once in each half. One whose time has changed stands in both, so apply `removed` first.
    """

    removed: Numbered
    """At the times, and with the ratings, that they had."""
    added: Numbered

    @classmethod
    def join(cls, parts: Sequence[Changes]) -> Changes:
        """Of records that share no pair, or whose additions all came after their removals."""
        if len(parts) == 1:
            return parts[0]
        return cls(Numbered.join([part.removed for part in parts]), Numbered.join([part.added for part in parts]))


NO_CHANGES = Changes(Numbered.join([]), Numbered.join([]))


@dataclass(frozen=True, slots=True)
class Subjects:
    """Users and items, by id."""

    users: frozenset[str] = frozenset()
    items: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Expired:
    """Items that have left with all their links, and the time up to which the events of each are gone."""

    item: Texts
    through_ns: Array

    @classmethod
    def join(cls, parts: Sequence[Expired]) -> Expired | None:
        if len(parts) < 2:
            return parts[0] if parts else None
        return cls(Texts.join(part.item for part in parts), np.concatenate([part.through_ns for part in parts]))


@dataclass(frozen=True, slots=True)
class Awards:
    """Rewarded items, each unknown before its time. An undated award has `EARLIEST_NS`."""

    item: Texts
    time_ns: Array

    @classmethod
    def join(cls, parts: Sequence[Awards]) -> Awards | None:
        """None if the parts hold no award."""
        items = [item for part in parts for item in part.item.to_list()]
        return cls(Texts.of(items), np.concatenate([part.time_ns for part in parts])) if items else None


def in_range(times_ns: Array, range_ns: tuple[int, int]) -> Array:
    """Which times are at or after the range's start, and before its end."""
    inside: Array = (times_ns >= range_ns[0]) & (times_ns < range_ns[1])
    return inside


def pair_keys(user: Array, item: Array) -> Array:
    """One number for each pair of a user's number and an item's."""
    keys: Array = user.astype(np.uint64) << np.uint64(32) | item
    return keys


def _taken(column: Array | None, rows: Array | slice) -> Array | None:
    return None if column is None else column[rows]


def _or_kept(removed: Array | None, events: int) -> Array:
    return np.zeros(events, np.bool_) if removed is None else removed


def _or_unrated(rating: Array | None, events: int) -> Array:
    return np.full(events, np.nan, np.float32) if rating is None else rating
