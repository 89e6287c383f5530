"""The one yardstick for whatever names an item at a moment: did it then outgrow the items that were just as small?"""

from typing import NamedTuple

import numpy as np

from ..state.links.index import LinkIndex
from ..state.native.arrays import Array
from ..state.stats.shuffles import blocks_by_kind

TOP_SHARE = 0.1
PEERS = 200

_BAND_WIDTH = 1.25  # so the degrees up to 5 each have a band of their own
_BANDS = 100


class Grades(NamedTuple):
    hit: Array
    """Whether the item gained more within the horizon than all but a tenth of its peers."""
    chance: Array
    """The share of its peers that were hits. Ties keep it under a tenth, and it is 0 where there are no peers."""


class Peers:
    """Items as they stood at given times, grouped by degree, by time and, where it has enough, by category."""

    def __init__(self, index: LinkIndex, category: Array, items: Array, times_ns: Array, horizon_ns: int) -> None:
        """The times are ascending, and each has a whole horizon after it. `category` has a number for every item."""
        self._index, self._category, self._times_ns, self._horizon_ns = index, category, times_ns, horizon_ns
        kinds, gained = self._kinds_and_gains(items, times_ns)
        self._stands_alone = np.bincount(kinds, minlength=_BANDS * (category.max() + 1)) >= PEERS
        kinds = self._pooled(kinds)
        order, bounds = blocks_by_kind(kinds, times_ns, PEERS)
        sizes, firsts = np.diff(bounds), order[bounds[:-1]]
        group = np.arange(len(sizes)).repeat(sizes)
        ranked = np.sort(group << 32 | gained[order])
        bars = ranked[bounds[1:] - 1 - (sizes * TOP_SHARE).astype(int)]
        self._kind, self._start = kinds[firsts], self._keys(kinds[firsts], times_ns[firsts])
        self._bar, self._chance = bars & 0xFFFFFFFF, (bounds[1:] - np.searchsorted(ranked, bars, side="right")) / sizes
        self.own = Grades(np.empty(len(items), np.bool_), np.empty(len(items)))
        """The grades of the peers themselves."""
        self.own.hit[order], self.own.chance[order] = gained[order] > self._bar[group], self._chance[group]

    def grade(self, items: Array, times_ns: Array) -> Grades:
        kinds, gained = self._kinds_and_gains(items, times_ns)
        kinds = self._pooled(kinds)
        rows = np.flatnonzero(np.isin(kinds, self._kind))
        latest = np.searchsorted(self._start, self._keys(kinds[rows], times_ns[rows]), side="right") - 1
        group = np.maximum(latest, np.searchsorted(self._kind, kinds[rows]))  # or its kind's first, if it came before
        hit, chance = np.zeros(len(items), np.bool_), np.zeros(len(items))
        hit[rows], chance[rows] = gained[rows] > self._bar[group], self._chance[group]
        return Grades(hit & (chance > 0), chance)

    def _kinds_and_gains(self, items: Array, times_ns: Array) -> tuple[Array, Array]:
        """A kind is a category and a band of degrees."""
        degree = self._index.degree_at(items, times_ns)
        band = (np.log(np.maximum(degree, 1)) / np.log(_BAND_WIDTH)).astype(np.int64)
        gained = self._index.degree_at(items, times_ns + self._horizon_ns) - degree
        return self._category[items] * _BANDS + band, gained

    def _pooled(self, kinds: Array) -> Array:
        """Categories with too few in a band go together, with the items that have none."""
        return np.where(self._stands_alone[kinds], kinds, kinds % _BANDS)

    def _keys(self, kinds: Array, times_ns: Array) -> Array:
        """In order of kind and then of time."""
        keys: Array = kinds << 32 | np.searchsorted(self._times_ns, times_ns, side="right")
        return keys
