"""How many links and ratings each user, or each item, has."""

import numpy as np

from ..native.arrays import Array, distinct, frozen, grown
from ..native.kernel import leaf


class Holdings:
    def __init__(self) -> None:
        self._counts = np.zeros(0, np.int32)

    def change(self, removed: list[Array], added: list[Array], owners: int) -> Array:
        """Takes columns of owners, whose numbers are below `owners`. Returns those who are left with nothing."""
        self._counts = grown(self._counts, owners)
        for columns, change in (removed, -1), (added, +1):
            for column in columns:
                count_up(self._counts, frozen(column, np.uint32), change)
        losers = np.concatenate(removed)
        return distinct(losers[self._counts[losers] == 0])


@leaf
def count_up(counts: Array, owners: Array, change: int) -> int:
    """Adds `change` for each row. Returns by how many the owners with a count other than zero have grown."""
    more = 0
    for owner in owners:
        more += counts[owner] == 0
        counts[owner] += change
        more -= counts[owner] == 0
    return more
