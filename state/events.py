"""Batches of events, as columns. Times are int64 nanoseconds since 1970, UTC."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array
from .texts import Texts

SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
EARLIEST_NS = -(2**63)
LATEST_NS = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Events:
    """Accepted events, with ids as text. `rating` is float32 with NaN for none, or None if not read."""

    user: Texts
    item: Texts
    time_ns: Array
    rating: Array | None = None

    def __len__(self) -> int:
        return len(self.time_ns)

    def take(self, rows: Array) -> Events:
        rating = None if self.rating is None else self.rating[rows]
        return Events(self.user.take(rows), self.item.take(rows), self.time_ns[rows], rating)


NO_EVENTS = Events(Texts.of([]), Texts.of([]), np.empty(0, np.int64))


@dataclass(frozen=True, slots=True)
class Numbered:
    """Events whose ids are the uint32 numbers that a `Names` gave them."""

    user: Array
    item: Array
    time_ns: Array
    rating: Array | None = None

    def __len__(self) -> int:
        return len(self.time_ns)

    def take(self, rows: Array | slice) -> Numbered:
        rating = None if self.rating is None else self.rating[rows]
        return Numbered(self.user[rows], self.item[rows], self.time_ns[rows], rating)

    def ratings(self) -> Array:
        """The ratings, all NaN if none were read."""
        return np.full(len(self), np.nan, np.float32) if self.rating is None else self.rating

    @classmethod
    def join(cls, parts: Sequence[Numbered]) -> Numbered:
        if not parts:
            return cls(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.int64))
        if len(parts) == 1:
            return parts[0]
        rated = any(part.rating is not None for part in parts)
        return cls(
            np.concatenate([part.user for part in parts]),
            np.concatenate([part.item for part in parts]),
            np.concatenate([part.time_ns for part in parts]),
            np.concatenate([part.ratings() for part in parts]) if rated else None,
        )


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
