"""A hash table of numbered entries that grows without a pause."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .arrays import Array
from .probing import empty_table

Indexer: TypeAlias = Callable[[Array, Array], None]
"""Takes slots and the numbers of entries, and inserts those that are not deleted."""

_BEGIN_AT = 0.8  # of the table's limit
_CLEARING_SHARE = 0.25  # of the time to the limit, in which the next table's pages are got from the system
_SMALL = 1 << 18  # entries, which are indexed in a moment
_BLOCK = 1 << 20


class GrowingTable:
    """As the slots fill, the next table is built beside them, a few entries for each one that is inserted.

    Nothing is ever taken out. The slot of a deleted entry matches no key, and the next table is built without it.
    """

    def __init__(self, dtype: type, most_load: float) -> None:
        self._dtype, self._most_load = dtype, most_load
        self.slots = empty_table(1024, dtype)
        self._used = self._expected = 0
        self._next: Array | None = None
        self._next_used = self._cleared = self._indexed = 0

    def expect(self, more: int, end: int, index: Indexer) -> None:
        """Make room at once for `more` entries, and little beyond. The present ones have numbers below `end`."""
        if self._used + more > self._limit(self.slots):
            self._begin(max((end + more) * 16 // 15, 2 * end))
            self._advance(1.0, end, index)
        self._expected = max(self._expected, self._used + more)

    def make_room(self, more: int, end: int, index: Indexer) -> None:
        """Call before inserting up to `more` entries."""
        limit, needed = self._limit(self.slots), self._used + more
        begin_at = limit if end < _SMALL else max(_BEGIN_AT * limit, self._expected)
        if needed > begin_at:
            if self._next is None or max(self._next_used, end) + 2 * more > self._limit(self._next):
                self._begin(5 * (end + more) // 2)
            self._advance(1.0 if needed >= limit else (needed - begin_at) / (limit - begin_at), end, index)

    def inserted(self, count: int, reused: Array, index: Indexer) -> None:
        """Call after inserting. `reused` are those of the new entries that took the number of a deleted one."""
        self._used += count
        if self._next is not None and len(passed := reused[reused < self._indexed]):
            index(self._next, passed)
            self._next_used += len(passed)

    def _limit(self, slots: Array) -> int:
        return int(self._most_load * len(slots))

    def _begin(self, limit: int) -> None:
        self._next = empty_table(min(int(limit / self._most_load) + 8, 2**32 - 64), self._dtype)
        self._next_used = self._cleared = self._indexed = 0

    def _advance(self, progress: float, end: int, index: Indexer) -> None:
        assert self._next is not None
        # Entries fall all over a table, so the first few would otherwise wait for every one of its pages.
        cleared = min(int(progress / _CLEARING_SHARE * len(self._next)), len(self._next))
        if progress < 1 and cleared > self._cleared:
            self._next[self._cleared : cleared], self._cleared = 0, cleared
        due = min(int((progress - _CLEARING_SHARE) / (0.95 - _CLEARING_SHARE) * end), end)
        while self._indexed < due:
            numbers = np.arange(self._indexed, min(self._indexed + _BLOCK, due), dtype=np.uint32)
            index(self._next, numbers)
            self._indexed, self._next_used = self._indexed + len(numbers), self._next_used + len(numbers)
        if due == end:
            self.slots, self._used, self._next, self._expected = self._next, self._next_used, None, 0
