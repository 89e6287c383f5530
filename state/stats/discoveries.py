"""The discoveries that stand: the early links of the items that are popular now."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, grown


class Credits(NamedTuple):
    """Discoveries, one a row."""

    user: Array
    item: Array
    place: Array
    """Among the item's adopters, from 1."""
    time_ns: Array


class Discoveries:
    """Remembers whom it credited and for what time, so that exactly that can be withdrawn."""

    def __init__(self, early_count: int) -> None:
        # An item gets a row when it first becomes popular, and keeps it. Row 0 stays empty, for all others.
        self._row_of_item = np.zeros(0, np.uint32)
        self._rows = 1
        self._item = np.zeros(1, np.uint32)
        self._stands = np.zeros((1, early_count), np.bool_)
        self._user = np.zeros((1, early_count), np.uint32)
        self._time_ns = np.zeros((1, early_count), np.int64)

    def withdraw(self, items: Array) -> Credits:
        """Take back whatever these distinct items gave."""
        self._row_of_item = grown(self._row_of_item, int(items.max(initial=0)) + 1)
        rows = self._row_of_item[items]
        withdrawn = self._credits(rows, self._stands[rows])
        self._stands[rows] = False
        return withdrawn

    def credit(self, items: Array, ranked_links: Array, link_user: Array, link_time_ns: Array) -> Credits:
        """Credit the early links of distinct items just withdrawn, given as `Adopters.ranked` gives them."""
        first_timers = items[self._row_of_item[items] == 0]
        self._row_of_item[first_timers] = np.arange(self._rows, self._rows + len(first_timers))
        self._rows += len(first_timers)
        self._item, self._stands = grown(self._item, self._rows), grown(self._stands, self._rows)
        self._user, self._time_ns = grown(self._user, self._rows), grown(self._time_ns, self._rows)

        rows = self._row_of_item[items]
        self._item[rows], self._stands[rows] = items, ranked_links > 0
        self._user[rows], self._time_ns[rows] = link_user[ranked_links], link_time_ns[ranked_links]
        return self._credits(rows, ranked_links > 0)

    def of_users(self, users: Array) -> Credits:
        used = slice(self._rows)
        return self._credits(np.arange(self._rows), np.isin(self._user[used], users) & self._stands[used])

    def _credits(self, rows: Array, chosen: Array) -> Credits:
        among, place = np.divmod(np.flatnonzero(chosen), chosen.shape[1])  # much quicker than a 2-D nonzero
        row = rows[among]
        return Credits(self._user[row, place], self._item[row], place + 1, self._time_ns[row, place])
