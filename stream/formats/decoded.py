"""What a batch of Kafka values comes to, and how two readings of it are put together."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.ids.texts import Texts
from ...state.links.events import Events
from ...state.native.arrays import Array


class Decoded(NamedTuple):
    events: Events
    rows: Array
    """Each event's index among the values. A query may make several of one."""
    rejects: list[tuple[int, str]]
    filtered: int

    def misfits(self, ratings: bool) -> Array:
        """The values that another reading might do better with: rejects, and with `ratings`, links that have none."""
        unrated = self.rows[np.isnan(self.events.ratings()) & ~self.events.removals()] if ratings else self.rows[:0]
        return np.unique(np.append(unrated, np.array([row for row, _ in self.rejects], np.int64)))

    def improved_by(self, other: "Decoded", rows: Array) -> "Decoded":
        """`other` is another reading of the values at `rows`. It counts where it mends a reject or finds a rating."""
        still_rejected = set(rows[[row for row, _ in other.rejects]].tolist())
        rejects = [reject for reject in self.rejects if reject[0] in still_rejected]
        theirs = rows[other.rows]
        was_rejected = ~np.isin(theirs, self.rows)
        better = np.flatnonzero(was_rejected | ~np.isnan(other.events.ratings()))
        filtered = self.filtered + len(self.rejects) - len(rejects) - len(set(theirs[was_rejected]))
        if not len(better):
            return Decoded(self.events, self.rows, rejects, filtered)
        ours = np.flatnonzero(~np.isin(self.rows, theirs[better]))
        merged = in_row_order((other.events.take(better), theirs[better]), (self.events.take(ours), self.rows[ours]))
        return Decoded(*merged, rejects, filtered)


def in_row_order(*parts: tuple[Events, Array]) -> tuple[Events, Array]:
    """Joins events that each come with their row."""
    events, own_rows = zip(*parts, strict=True)
    order = np.argsort(rows := np.concatenate(own_rows), kind="stable")
    return _joined(*events).take(order), rows[order]


def _joined(*parts: Events) -> Events:
    def texts(columns: Iterable[Texts]) -> Texts:
        return Texts.from_series(pl.concat(map(Texts.to_series, columns)))

    removed = np.concatenate([part.removals() for part in parts])
    return Events(
        texts(part.user for part in parts),
        texts(part.item for part in parts),
        np.concatenate([part.time_ns for part in parts]),
        np.concatenate([part.ratings() for part in parts]),
        removed if removed.any() else None,
        None if parts[0].category is None else texts(part.categories() for part in parts),
    )
