"""A histogram of links and discoveries over time, which shards can make apart and add up."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..links.events import NO_CHANGES, Changes
from ..native.arrays import Array, frozen
from ..native.kernel import leaf

MOST_BINS = 1 << 14
_SLICE = 1 << 18  # times, so that few are sorted before the bins have widened
_KEY, _LINKS, _DISCOVERIES = range(3)


class Timeline(NamedTuple):
    """Bins are as narrow as `MOST_BINS` occupied ones allow, and never narrow again.

    Empty bins take no room, so one stray time costs no resolution.
    """

    shift: int = 0
    """A bin is 2**shift nanoseconds wide."""
    bins: Array = frozen(np.empty((0, 3)), np.int64)
    """Rows of `time_ns >> shift`, rising, and the links and discoveries there."""

    @classmethod
    def of(cls, links: Changes, discoveries: Changes = NO_CHANGES, shift: int = 0) -> "Timeline":
        """What these changes add to a timeline whose bins are at least so wide. Counts may be negative."""
        change = cls(shift)
        # What went is first, so that only bins which are sure to stay occupied can make them wider.
        change = change._counting(links.removed.time_ns, _LINKS, -1)
        change = change._counting(discoveries.removed.time_ns, _DISCOVERIES, -1)
        return change.with_links(links.added.time_ns)._counting(discoveries.added.time_ns, _DISCOVERIES, +1)

    def with_links(self, times_ns: Array) -> "Timeline":
        return self._counting(times_ns, _LINKS, +1)

    def changed_by(self, changes: Iterable["Timeline"]) -> "Timeline":
        """The result does not depend on how a tick's changes were divided among them."""
        change = Timeline(self.shift)
        for each in changes:
            change = change._plus(each)
        return self._plus(change)._fitted()

    def links(self, most_bins: int) -> tuple[Array, int, Array]:
        """The starts and the width of the narrowest bins of which at most this many hold a link, and their links."""
        keys, links, _ = self.bins.T
        keys, links, shift = keys[links > 0], links[links > 0], self.shift
        while np.count_nonzero(np.diff(keys)) >= most_bins:
            keys, shift = keys >> 1, shift + 1
        keys, firsts = np.unique(keys, return_index=True)
        return keys << shift, 1 << shift, np.add.reduceat(links, firsts)

    def _counting(self, times_ns: Array, column: int, sign: int) -> "Timeline":
        timeline = self
        for start in range(0, len(times_ns), _SLICE):
            keys, counts = _histogram(frozen(times_ns[start : start + _SLICE], np.int64), timeline.shift)
            bins = np.zeros((len(keys), 3), np.int64)
            bins[:, _KEY], bins[:, column] = keys, sign * counts
            timeline = timeline._plus(Timeline(timeline.shift, frozen(bins, np.int64)))._fitted()
        return timeline

    def _fitted(self) -> "Timeline":
        timeline = self
        while len(timeline.bins) > MOST_BINS and np.count_nonzero(timeline.bins[:, _LINKS] > 0) > MOST_BINS:
            timeline = timeline._plus(Timeline(timeline.shift + 1))
        return timeline

    def _plus(self, other: "Timeline") -> "Timeline":
        if self.shift == other.shift and not (len(self.bins) and len(other.bins)):
            return self if len(self.bins) else other
        shift, merged = max(self.shift, other.shift), np.empty((len(self.bins) + len(other.bins), 3), np.int64)
        # New links are mostly the latest, and the bins before theirs need only be copied.
        kept = int(self.bins[:, _KEY].searchsorted(other.bins[0, _KEY])) if self.shift == other.shift else 0
        merged[:kept] = self.bins[:kept]
        added = _merge(self.bins[kept:], shift - self.shift, other.bins, shift - other.shift, merged[kept:])
        return Timeline(shift, frozen(merged[: kept + added], np.int64))


def _histogram(times_ns: Array, shift: int) -> tuple[Array, Array]:
    first, last = int(times_ns.min()) >> shift, int(times_ns.max()) >> shift
    if last - first >= 4 * len(times_ns):
        return np.unique(times_ns >> shift, return_counts=True)
    counts = np.zeros(last - first + 1, np.int64)
    _count(times_ns, shift, first, counts)
    occupied = counts.nonzero()[0]
    return occupied + first, counts[occupied]


@leaf
def _count(times_ns: Array, shift: int, first: int, counts: Array) -> None:
    for time_ns in times_ns:
        counts[np.uint64((time_ns >> shift) - first)] += 1


@leaf
def _merge(one: Array, one_widening: int, other: Array, other_widening: int, merged: Array) -> int:
    """Leaves out the bins that add up to nothing, and returns how many are left."""
    i = j = end = 0
    while i < len(one) or j < len(other):
        is_one = j == len(other) or (i < len(one) and one[i, _KEY] >> one_widening < other[j, _KEY] >> other_widening)
        key = one[i, _KEY] >> one_widening if is_one else other[j, _KEY] >> other_widening
        links = discoveries = 0
        while i < len(one) and one[i, _KEY] >> one_widening == key:
            links, discoveries, i = links + one[i, _LINKS], discoveries + one[i, _DISCOVERIES], i + 1
        while j < len(other) and other[j, _KEY] >> other_widening == key:
            links, discoveries, j = links + other[j, _LINKS], discoveries + other[j, _DISCOVERIES], j + 1
        merged[end, _KEY], merged[end, _LINKS], merged[end, _DISCOVERIES] = key, links, discoveries
        end += links != 0 or discoveries != 0
    return end
