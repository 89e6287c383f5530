"""The items that are known to have had events before their first link in the store, and so are not new."""

import numpy as np

from ..ids.hash_set import HashSet
from ..ids.interner import Interner
from ..ids.tie_break import id_hashes
from ..native.arrays import Array, distinct, grown


class OldItems:
    """Keeps a hash of each, which outlives its number."""

    def __init__(self, items: Interner) -> None:
        self._items, self._hashes = items, HashSet()
        self.is_old = np.zeros(0, np.bool_)

    def meet(self, items: Array) -> None:
        """Call with each number that is given out."""
        self.is_old = grown(self.is_old, len(self._items))
        if self._hashes and len(items):
            self.is_old[items] = self._hashes.holds(id_hashes(self._items, items))

    def mark(self, items: Array) -> None:
        if len(items := distinct(items[~self.is_old[items]])):
            self.is_old[items] = True
            self._hashes.add(id_hashes(self._items, items))

    def remember(self, hashes: Array) -> None:
        """Takes the `id_hashes` that an earlier run marked."""
        self._hashes.add(hashes)
        self.meet(np.arange(len(self._items)))
