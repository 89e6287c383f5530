"""Whether an item was born after the log began, as far as its first links or its release date tell."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..links.adopters import Adopters, Lists
from ..links.store import LinkStore
from ..native.arrays import Array, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.parallel import in_parallel, slices, threads_for
from .item_facts import UNDATED, ItemFacts

_FEW, _MANY = 10, 20  # first links, whose pace is looked at
_BLOCK = 128  # items whose cache misses overlap


class _Sources(NamedTuple):
    lists: Lists
    time_ns: Array
    released_ns: Array


class Births:
    def __init__(self, store: LinkStore, adopters: Adopters, facts: ItemFacts) -> None:
        self._store, self._adopters, self._facts = store, adopters, facts
        self._earliest_ns = np.zeros(0, np.int64)
        # The items to estimate again, once each however many links they get before an estimate is read.
        self._is_stale, self._stale, self._stale_count = np.zeros(0, np.bool_), np.zeros(0, np.uint32), 0

    @property
    def earliest_ns(self) -> Array:
        """By item with a link. It is new in a log that began before this, and no earlier link counts."""
        if count := self._stale_count:
            items, self._stale_count = self._stale[:count], 0
            items.sort()
            self._is_stale[items] = False
            sources = _Sources(self._adopters.lists, self._store.pairs.time_ns, self._facts.released_ns)
            shares = slices(count, threads_for(count))
            in_parallel(count, *(partial(_estimate, sources, items[share], self._earliest_ns) for share in shares))
        return self._earliest_ns

    def review(self, items: Array) -> None:
        """These have other first links, or other facts."""
        if len(items):
            known = len(self._adopters.degree)
            self._earliest_ns, self._is_stale = grown(self._earliest_ns, known), grown(self._is_stale, known)
            self._stale = grown(self._stale, known + 1)
            self._stale_count = _mark(frozen(items, np.uint32), self._is_stale, self._stale, self._stale_count)


@leaf
def _mark(items: Array, is_stale: Array, stale: Array, count: int) -> int:
    for item in items:
        stale[np.uint64(count)] = item
        count += not is_stale[item]
        is_stale[item] = True
    return count


@inline
def _earliest_ns(first: Array, degree: int, times_ns: Array) -> int:
    """An item that was alive all along, at the pace of its first links, would not have been silent for so long."""
    first_ns = times_ns[first[0]]
    silence_ns = 1.5 * (float(times_ns[first[min(degree, _FEW) - 1]]) - float(first_ns))
    if degree >= _MANY:
        silence_ns = min(silence_ns, (float(times_ns[first[_MANY - 1]]) - float(first_ns)) / 1.5)
    return int(first_ns - np.int64(min(silence_ns, 2.0**62)))


@leaf
def _estimate(sources: _Sources, items: Array, earliest_ns: Array) -> None:
    lists, times_ns, released_ns = sources
    for start in range(0, len(items), _BLOCK):
        block = items[start : start + _BLOCK]
        for item in block:
            prefetch(lists.of, item)
            prefetch(earliest_ns, item)
        for item in block:
            prefetch(lists.pool, 2 * np.int64(lists.of[item].block))
        for item in block:
            prefetch(times_ns, lists.pool[2 * np.int64(lists.of[item].block)])
        for item in block:
            own = lists.of[item]
            if len(released_ns) and released_ns[item] != UNDATED:
                earliest_ns[item] = released_ns[item]
            elif own.count:
                earliest_ns[item] = _earliest_ns(lists.pool[2 * np.int64(own.block) :], own.count, times_ns)
