"""Counts rows by their owner."""

from .arrays import Array
from .kernel import leaf


@leaf
def count_up(counts: Array, owners: Array, change: int) -> int:
    """Adds `change` for each row. Returns by how many the owners with a count other than zero have grown."""
    more = 0
    for owner in owners:
        more += counts[owner] == 0
        counts[owner] += change
        more -= counts[owner] == 0
    return more
