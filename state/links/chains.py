"""Each user's, or each item's, entries in the link store, newest first."""

import numpy as np

from ..native.arrays import Array, frozen, grown
from ..native.kernel import leaf, prefetch

LATEST, LENGTH = 0, 1
_AHEAD = 16
_PURGE_AT = 4  # a chain is purged when one entry in this many is deleted


class Chains:
    """An owner's entries run from `heads[owner, LATEST]` back through `previous[entry]` to 0.

    A chain has no links forward, so a deleted entry stays on it until there are enough to be worth a walk.
    """

    def __init__(self) -> None:
        self.heads = np.zeros((0, 2), np.uint32)
        self.previous = np.zeros(1, np.uint32)
        self._deleted = np.zeros(0, np.uint32)

    def make_room(self, owners: int, entries: int) -> None:
        self.heads, self._deleted = grown(self.heads, owners), grown(self._deleted, owners)
        self.previous = grown(self.previous, entries)

    def extend(self, entries: Array, owner_of: Array) -> None:
        _chain(frozen(entries, np.uint32), owner_of, self.heads, self.previous)

    def lengths(self, owners: Array) -> Array:
        """Deleted entries are counted, but a chain of nothing else is empty."""
        lengths: Array = self.heads[owners, LENGTH]
        return lengths

    def of(self, owners: Array, most: int = 2**32 - 1) -> Array:
        """These owners' entries, owner by owner, and of each only the `most` newest."""
        lengths = np.minimum(self.lengths(owners), most).astype(np.int64)
        found = np.empty(lengths.sum(), np.uint32)
        _follow(self.heads[owners, LATEST], lengths, self.previous, found)
        return found

    def from_entry(self, entry: int, most: int) -> Array:
        """This entry and those that follow it on its chain, up to `most` in all."""
        found = np.empty(most, np.uint32)
        return found[: _follow_one(int(entry), self.previous, found)]

    def drop(self, owners: Array, owner_of: Array) -> Array:
        """Note an entry of each of these owners that `owner_of` no longer gives them. Returns those taken off."""
        due = np.empty(len(owners), np.uint32)
        due = due[: _note_deleted(frozen(owners, np.uint32), self.heads, self._deleted, due)]
        purged = np.empty(self._deleted[due].sum(), np.uint32)
        _purge(due, owner_of, self.heads, self.previous, purged)
        self._deleted[due] = 0
        return purged


@leaf
def _chain(entries: Array, owner_of: Array, heads: Array, previous: Array) -> None:
    for row, entry in enumerate(entries):
        if row + _AHEAD < len(entries):
            prefetch(heads, 2 * np.int64(owner_of[entries[row + _AHEAD]]))
        owner = owner_of[entry]
        previous[entry], heads[owner, LATEST] = heads[owner, LATEST], entry
        heads[owner, LENGTH] += 1


@leaf
def _follow(latest: Array, lengths: Array, previous: Array, found: Array) -> None:
    count = 0
    for row, entry in enumerate(latest):
        for _ in range(lengths[row]):
            found[count], entry = entry, previous[entry]
            count += 1


@leaf
def _follow_one(entry: int, previous: Array, found: Array) -> int:
    count = 0
    while entry and count < len(found):
        found[count], entry = entry, previous[entry]
        count += 1
    return count


@leaf
def _note_deleted(owners: Array, heads: Array, deleted: Array, due: Array) -> int:
    """Lists each owner as it reaches the share at which it is purged."""
    count = 0
    for owner in owners:
        deleted[owner] += 1
        due[count] = owner
        count += deleted[owner] == (heads[owner, LENGTH] + _PURGE_AT - 1) // _PURGE_AT
    return count


@leaf
def _purge(owners: Array, owner_of: Array, heads: Array, previous: Array, purged: Array) -> None:
    count = 0
    for owner in owners:
        entry, newer = heads[owner, LATEST], 0
        while entry:
            if owner_of[entry] == owner:
                newer = entry
            else:
                purged[count] = entry
                count += 1
                heads[owner, LENGTH] -= 1
                if newer:
                    previous[newer] = previous[entry]
                else:
                    heads[owner, LATEST] = previous[entry]
            entry = previous[entry]
