"""Recognises events that are already stored, when history is read a second time."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ...state.links.events import Events
from ...state.native.arrays import Array


def event_hashes(events: Events) -> Array:
    """Of every field. Never to be stored, as Polars may change its hash."""
    ids = {"user": events.user.to_series(), "item": events.item.to_series()}
    others = {"time_ns": events.time_ns, "rating": events.ratings(), "removed": events.removals()}
    return pl.DataFrame(ids | others).hash_rows().to_numpy()


class StoredHashes:
    """It holds 8 bytes for each of the `count` events, so let it go once the history is read."""

    def __init__(self, parts: Iterable[Events], count: int) -> None:
        self._sorted, start = np.empty(count, np.uint64), 0
        for events in parts:
            self._sorted[start : start + len(events)] = event_hashes(events)
            start += len(events)
        self._sorted.sort()

    def have(self, hashes: Array) -> Array:
        found = np.zeros(len(hashes), np.bool_)
        if len(stored := self._sorted):
            order = np.argsort(hashes)  # searching in order spares the cache
            found[order] = stored.take(np.searchsorted(stored, hashes[order]), mode="clip") == hashes[order]
        return found
