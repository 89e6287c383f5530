"""The discoveries that stand: the early links of the items that are popular now."""

import numpy as np

from ..links.events import Numbered
from ..links.pairs import Pairs
from ..native.arrays import Array, Numbering, grown


class Discoveries:
    """Remembers whom it credited and for what time, so that exactly that can be withdrawn."""

    def __init__(self, early_count: int) -> None:
        # A popular item has a row. Row 0 stays empty, for all others.
        self._row_of_item = np.zeros(0, np.uint32)
        self._rows = Numbering(1)
        self._item = np.zeros(1, np.uint32)
        self._stands = np.zeros((1, early_count), np.bool_)
        self._user = np.zeros((1, early_count), np.uint32)
        self._time_ns = np.zeros((1, early_count), np.int64)

    def withdraw(self, items: Array) -> Numbered:
        """Take back whatever these distinct items gave."""
        self._row_of_item = grown(self._row_of_item, int(items.max(initial=0)) + 1)
        rows = self._row_of_item[items]
        rows = rows[rows > 0]
        withdrawn, _ = self._among(rows, self._stands[rows])
        self._stands[rows], self._row_of_item[items] = False, 0
        self._rows.free(rows)
        return withdrawn

    def credit(self, items: Array, early: Array, pairs: Pairs) -> Numbered:
        """Credit the early links of distinct items just withdrawn, given as `Adopters.first` gives them."""
        rows = self._rows.peek(len(items))
        self._rows.take(len(items))
        self._item, self._stands = grown(self._item, self._rows.end), grown(self._stands, self._rows.end)
        self._user, self._time_ns = grown(self._user, self._rows.end), grown(self._time_ns, self._rows.end)
        self._row_of_item[items], self._item[rows], self._stands[rows] = rows, items, early > 0
        self._user[rows], self._time_ns[rows] = pairs.user[early], pairs.time_ns[early]
        return self._among(rows, early > 0)[0]

    def of_users(self, users: Array) -> tuple[Numbered, Array]:
        """Their discoveries, and the place of each from 1."""
        used = slice(self._rows.end)
        theirs = np.isin(self._user[used], users, kind="sort")  # which for a few users only compares
        return self._among(np.arange(self._rows.end), theirs & self._stands[used])

    def _among(self, rows: Array, chosen: Array) -> tuple[Numbered, Array]:
        among, place = np.divmod(np.flatnonzero(chosen), chosen.shape[1])  # much quicker than a 2-D nonzero
        row = rows[among]
        return Numbered(self._user[row, place], self._item[row], self._time_ns[row, place]), place + 1
