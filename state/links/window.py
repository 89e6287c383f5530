"""The links that still count for their users, if only recent ones do."""

import numpy as np

from ..native.arrays import Array
from .by_time import ByTime, Members
from .events import EARLIEST_NS, Changes
from .store import NO_ENTRIES, LinkStore


class Window:
    def __init__(self, store: LinkStore) -> None:
        self._store, self._by_time = store, ByTime()
        self._from_ns = EARLIEST_NS

    def within(self, changes: Changes) -> Changes:
        return Changes(*(half.take(half.time_ns >= self._from_ns) for half in (changes.removed, changes.added)))

    def advance(self, added_entries: Array, from_ns: int) -> Array:
        """Returns the entries of the links that were within the window, or came within it, and now are not."""
        pairs = self._store.pairs
        members = Members(pairs.time_ns, pairs.unlinked, inverted=True)
        self._by_time.add(added_entries[pairs.time_ns[added_entries] >= self._from_ns], members)
        aged = np.concatenate([NO_ENTRIES, *self._by_time.between(self._from_ns, from_ns, members)])
        self._from_ns = max(self._from_ns, from_ns)
        self._by_time.drop_before(self._from_ns)
        return aged
