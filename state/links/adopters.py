"""Each item's degree, and its first links in order."""

from typing import Any, NamedTuple

import numpy as np

from ..ids.tie_break import Ids, tie_hash
from ..native.arrays import Array, frozen, grown
from ..native.bisection import count_below
from ..native.kernel import inline, leaf, prefetch
from .chains import LATEST
from .events import EARLIEST_NS, Numbered
from .pairs import Pairs
from .store import LinkStore, Update

_AHEAD = 16
# No listed link is later than `latest_ns`, so most are turned away, or appended, without a look at the list.
_LIST = np.dtype([("latest_ns", np.int64), ("block", np.uint32), ("count", np.uint16), ("capacity", np.uint16)])
_EARLY, _LATE, _UNSETTLED, _LISTED = range(4)


class Lists(NamedTuple):
    """The arrays of an `Adopters`, for kernels. Item `i` has `pool[2 * of[i].block :][: of[i].count]`."""

    degree: Array
    of: Array
    pool: Array
    free_blocks: Array
    """By capacity, the first of a chain of free blocks. At 0, the first block that was never used."""
    place: Array
    """By entry, from 1, or 0 if it is not listed. Empty if places are not kept."""
    early_count: int
    length: int


class Adoptions(NamedTuple):
    """What an update of the store did to the items."""

    lost_degrees: Array
    """For each removed link, the degree that it took its item from."""
    gained_degrees: Array
    """For each added link, the degree that it brought its item to."""
    withdrawn: Numbered
    """The removed links that were early."""
    promoted: Array
    """The entries of older links that became early in their place."""
    made_early: Array
    made_late: Array
    """These two are the entries of added links that became early, and of the links that those pushed out."""
    unsettled: Array
    """Items that are or were above the cutoff, and that crossed it or whose early links changed. May repeat."""
    listed: Array
    """The entries that came onto a list, if places are kept."""


class _Found(NamedTuple):
    """Room for what a kernel finds, and how much it has."""

    entries: Array
    counts: Array

    @classmethod
    def room(cls, rows: int) -> "_Found":
        return cls(np.empty((4, rows), np.uint32), np.zeros(4, np.int64))

    def of(self, kind: int) -> Array:
        return self.entries[kind, : self.counts[kind]]


class Adopters:
    """Lists each item's first `early_count` links, or its first `places` if that is more.

    With `places`, it also keeps the place of each listed link up to 255.
    """

    def __init__(self, store: LinkStore, early_count: int, places: int = 0) -> None:
        self._store, length = store, max(early_count, places)
        pool, free_blocks = np.zeros(2, np.uint32), np.zeros(length + 1, np.int64)
        free_blocks[0] = 1
        by_item, place = (np.zeros(0, np.uint32), np.zeros(0, _LIST)), np.zeros(int(places > 0), np.uint8)
        self.lists = Lists(*by_item, pool, free_blocks, place, early_count, length)

    @property
    def degree(self) -> Array:
        return self.lists.degree

    def follow(self, update: Update, ids: Ids, items: int, cutoff: int) -> Adoptions:
        """Call after each operation on the store. Item numbers are below `items`."""
        store, removed, added = self._store, update.links.removed, update.links.added
        self._make_room(items, len(added) + 3 * len(removed))
        lost, gained = np.empty(len(removed), np.uint32), np.empty(len(added), np.uint32)
        was_early, freed = np.zeros(len(removed), np.bool_), _Found.room(0)
        if len(removed):
            columns = frozen(update.removed_entries, np.uint32), frozen(removed.item, np.uint32)
            was_listed = np.zeros(len(removed), np.bool_)
            _strike(self.lists, *columns, lost, was_listed, was_early)
            # A link that only moved to an earlier time comes back by itself. Any other leaves a place to fill.
            entries = update.removed_entries
            gone = (store.pairs.unlinked[entries] > 0) | (store.pairs.time_ns[entries] > removed.time_ns)
            shortened, to_refill = (np.unique(removed.item[rows]) for rows in (was_listed, was_listed & gone))
            freed = _Found.room(int(was_listed.sum()))
            _close_up(self.lists, shortened, freed)
            chains = store.by_item.heads[to_refill, LATEST], store.by_item.previous
            _refill(
                self.lists,
                store.pairs,
                ids,
                to_refill,
                *chains,
                frozen(np.sort(update.added_entries), np.uint32),
                freed,
            )
        found = _Found.room(len(added))
        columns = frozen(update.added_entries, np.uint32), frozen(added.item, np.uint32)
        _adopt(self.lists, store.pairs, ids, *columns, cutoff, gained, found)
        unsettled, listed = found.of(_UNSETTLED), found.of(_LISTED)
        if len(removed):
            unsettled = np.append(unsettled, removed.item[lost > cutoff])
            listed = np.append(listed, freed.of(_LISTED))
        early = removed.take(was_early), freed.of(_EARLY), found.of(_EARLY), found.of(_LATE)
        return Adoptions(lost, gained, *early, unsettled, listed)

    def reach(self, item: int) -> tuple[int, int]:
        """Its degree, and a time that none of its listed links is later than."""
        degree = self.degree.item(item) if item < len(self.degree) else 0
        return degree, self.lists.of.item(item)[0] if degree else EARLIEST_NS

    def first(self, items: Array, count: int) -> Array:
        """For each of these items a row of the entries of its first `count` links, and then zeros."""
        own, places = self.lists.of[items], np.arange(count)
        listed = places < own["count"][:, None]
        rows: Array = self.lists.pool[(2 * own["block"].astype(np.int64)[:, None] + places) * listed]
        return rows

    def early_places(self, entries: Array) -> Array:
        """For each of these links its place from 1, or 0 if it is not early."""
        if len(self.lists.place) and self.lists.early_count < 255:
            listed = self.lists.place[entries].astype(np.int64)
            listed[listed > self.lists.early_count] = 0
            return listed
        matches = self.first(self._store.pairs.item[entries], self.lists.early_count) == entries[:, None]
        places: Array = (matches.argmax(axis=1) + 1) * matches.any(axis=1)
        return places

    def _make_room(self, items: int, offers: int) -> None:
        lists, entries = self.lists, len(self._store.pairs.user)
        # An item's blocks grow fourfold, so all of them together hold under six times its links.
        words = 2 * int(lists.free_blocks[0]) + min(offers * (lists.length + 1), 6 * entries)
        if items > len(lists.degree) or words > len(lists.pool) or 0 < len(lists.place) < entries:
            self.lists = lists._replace(
                degree=grown(lists.degree, items),
                of=grown(lists.of, items),
                pool=grown(lists.pool, words),
                place=grown(lists.place, entries if len(lists.place) else 0),
            )


@leaf
def _wins_tie(pairs: Pairs, ids: Ids, entry: int, other: int) -> bool:
    item = pairs.item[entry]
    return bool(tie_hash(ids, pairs.user[entry], item) < tie_hash(ids, pairs.user[other], item))


@inline
def _is_before(pairs: Pairs, ids: Ids, entry: int, other: int) -> bool:
    if pairs.time_ns[entry] == pairs.time_ns[other]:
        return _wins_tie(pairs, ids, np.int64(entry), np.int64(other))  # type: ignore[arg-type]
    return bool(pairs.time_ns[entry] < pairs.time_ns[other])


@inline
def _report(found: _Found, kind: int, number: int) -> None:
    found.entries[kind, found.counts[kind]] = number
    found.counts[kind] += 1


@inline
def _set(lists: Lists, start: int, position: int, entry: int) -> None:
    lists.pool[start + position] = entry
    if len(lists.place):
        lists.place[entry] = min(position + 1, 255)


@inline
def _free(lists: Lists, own: Any) -> None:
    lists.pool[2 * np.int64(own.block)], lists.free_blocks[own.capacity] = lists.free_blocks[own.capacity], own.block


@inline
def _enlarge(lists: Lists, own: Any) -> None:
    capacity = min(max(4 * int(own.capacity), 2), lists.length)
    block = lists.free_blocks[capacity]
    if block:
        lists.free_blocks[capacity] = lists.pool[2 * block]
    else:
        block = lists.free_blocks[0]
        lists.free_blocks[0] += (capacity + 1) // 2
    for position in range(own.count):
        lists.pool[2 * block + position] = lists.pool[2 * np.int64(own.block) + position]
    if own.capacity:
        _free(lists, own)
    own.block, own.capacity = block, capacity


@inline
def _offer(lists: Lists, pairs: Pairs, ids: Ids, item: int, entry: int) -> int:
    """Puts a link that is not on its item's list in its position from 0, and returns that, or -1 if it is too late."""
    own, time_ns = lists.of[item], pairs.time_ns[entry]
    position = count = np.int64(own.count)
    if count and time_ns <= own.latest_ns:
        low = np.int64(0)
        while low < position:
            middle = (low + position) >> 1
            if _is_before(pairs, ids, entry, lists.pool[2 * np.int64(own.block) + middle]):
                position = middle
            else:
                low = middle + 1
    if position == lists.length:
        return -1
    if count == lists.length:
        count -= 1
        if len(lists.place):
            lists.place[lists.pool[2 * np.int64(own.block) + count]] = 0
    elif count == own.capacity:
        _enlarge(lists, own)
    start = 2 * np.int64(own.block)
    for later in range(count, position, -1):
        _set(lists, start, later, lists.pool[start + later - 1])  # type: ignore[arg-type]
    _set(lists, start, position, entry)  # type: ignore[arg-type]
    own.count, own.latest_ns = count + 1, time_ns if position == count else pairs.time_ns[lists.pool[start + count]]
    return int(position)


@leaf
def _adopt(
    lists: Lists, pairs: Pairs, ids: Ids, entries: Array, items: Array, cutoff: int, degrees: Array, found: _Found
) -> None:
    degree, early_count = lists.degree, lists.early_count
    for row, item in enumerate(items):
        if row + 2 * _AHEAD < len(items):
            prefetch(degree, items[row + 2 * _AHEAD])
            prefetch(lists.of, items[row + 2 * _AHEAD])
            coming = lists.of[items[row + _AHEAD]]
            prefetch(lists.pool, (2 * np.int64(coming.block) + coming.count) * (coming.count < lists.length))
        degree[item] += 1
        degrees[row], entry, own = degree[item], entries[row], lists.of[item]
        changed = degree[item] == cutoff + 1
        if own.count < lists.length or pairs.time_ns[entry] <= own.latest_ns:
            last_early = lists.pool[2 * np.int64(own.block) + early_count - 1] if own.count >= early_count else 0
            position = _offer(lists, pairs, ids, item, entry)
            if position >= 0 and len(lists.place):
                _report(found, _LISTED, entry)
            if 0 <= position < early_count:
                changed = degree[item] > cutoff
                _report(found, _EARLY, entry)
                if last_early:
                    _report(found, _LATE, last_early)
        if changed:
            _report(found, _UNSETTLED, item)


@leaf
def _strike(lists: Lists, entries: Array, items: Array, degrees: Array, was_listed: Array, was_early: Array) -> None:
    """Leaves a 0 where each of these links was listed."""
    for row, item in enumerate(items):
        degrees[row] = lists.degree[item]
        lists.degree[item] -= 1
        start = 2 * np.int64(lists.of[item].block)
        for position in range(lists.of[item].count):
            if lists.pool[start + position] == entries[row]:
                lists.pool[start + position] = 0
                was_listed[row], was_early[row] = True, position < lists.early_count
        if len(lists.place):
            lists.place[entries[row]] = 0


@leaf
def _close_up(lists: Lists, items: Array, found: _Found) -> None:
    for item in items:
        own, kept = lists.of[item], 0
        start = 2 * np.int64(own.block)
        for position in range(own.count):
            entry = lists.pool[start + position]
            if entry:
                if kept < lists.early_count and position >= lists.early_count:
                    _report(found, _EARLY, entry)
                _set(lists, start, kept, entry)  # type: ignore[arg-type]
                kept += 1
        own.count = kept
        if not kept:
            _free(lists, own)
            own.block = own.capacity = 0


@leaf
def _refill(
    lists: Lists, pairs: Pairs, ids: Ids, items: Array, latest: Array, previous: Array, added: Array, found: _Found
) -> None:
    """Walks each item's chain for the links that come next. The sorted `added` ones have their turn afterwards."""
    for row, item in enumerate(items):
        own = lists.of[item]
        kept, entry = np.int64(own.count), latest[row] if lists.degree[item] > own.count else 0
        last = lists.pool[2 * np.int64(own.block) + kept - 1] if kept else 0
        while entry:
            is_open = own.count < lists.length or pairs.time_ns[entry] <= own.latest_ns
            if is_open and not pairs.unlinked[entry] and (not last or _is_before(pairs, ids, last, entry)):
                among = count_below(added, entry)
                if among == len(added) or added[among] != entry:
                    _offer(lists, pairs, ids, item, entry)
            entry = previous[entry]
        for position in range(kept, own.count):
            entry = lists.pool[2 * np.int64(own.block) + position]
            _report(found, _LISTED, entry)
            if position < lists.early_count:
                _report(found, _EARLY, entry)
