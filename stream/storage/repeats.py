"""Recognises events that are already stored, when history is read a second time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from ...state.links.events import Events
from ...state.native.arrays import Array
from .snapshot import Snapshot


class Repeats:
    """From its first use it holds 8 bytes for each event stored by then, so let it go once the history is read."""

    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot

    def among(self, events: Events) -> Array:
        """Which events are the same in every field as a stored one."""
        repeated = np.zeros(len(events), np.bool_)
        if len(stored := self._stored_hashes):
            hashes = _hashes(events)
            order = np.argsort(hashes)  # searching in order spares the cache
            repeated[order] = stored.take(np.searchsorted(stored, hashes[order]), mode="clip") == hashes[order]
        return repeated

    @cached_property
    def _stored_hashes(self) -> Array:
        snapshot = self._snapshot()
        hashes, start = np.empty(snapshot.manifest.events, np.uint64), 0
        for events in snapshot.events():
            hashes[start : start + len(events)] = _hashes(events)
            start += len(events)
        hashes.sort()
        return hashes


def _hashes(events: Events) -> Array:
    """Good for this process only, as Polars may change its hash."""
    ids = {"user": events.user.to_series(), "item": events.item.to_series()}
    others = {"time_ns": events.time_ns, "rating": events.ratings(), "removed": events.removals()}
    return pl.DataFrame(ids | others).hash_rows().to_numpy()
