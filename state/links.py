"""Every distinct (user, item) pair at its earliest time, and the table that recognises a repeat."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, frozen, grown
from .errors import FirstlightError
from .events import Numbered
from .kernel import inline, leaf, prefetch

MOST_LINKS = 2_000_000_000
_BLOCK = 256  # events whose cache misses overlap
_AHEAD = 24  # how far ahead of the work a slot is fetched when the table is rebuilt


class Links(NamedTuple):
    """Columns by link number. A user's links form a chain from `latest[user]` back through `previous` to 0.

    Link 0 is unused, so that 0 can mean none.
    """

    user: Array
    item: Array
    time_ns: Array
    previous: Array
    latest: Array


class Added(NamedTuple):
    """What a tick did to the log."""

    new: slice
    moved: Array
    """Links of earlier ticks that now have an earlier time."""
    moved_from_ns: Array


class LinkLog:
    def __init__(self) -> None:
        kinds = (np.uint32, np.uint32, np.int64, np.uint32, np.uint32)
        self.links = Links(*(np.zeros(1, kind) for kind in kinds))
        self.end = 1
        """The number that the next link gets."""
        # Open addressing. A slot is a link's number in the low bits, and bits of its hash in what is left.
        self._slots = np.zeros(1024, np.uint32)

    def __len__(self) -> int:
        return self.end - 1

    def reserve(self, more: int) -> None:
        """Make room for `more` links at once."""
        end = self.end + more
        if end > MOST_LINKS:
            raise FirstlightError(f"a worker holds at most {MOST_LINKS:,} links; raise --workers")
        *columns, latest = self.links
        self.links = Links._make([*(grown(column, end) for column in columns), latest])
        if 3 * end > 2 * len(self._slots):
            self._slots = np.zeros(min(max(8 * end // 5, 2 * len(self._slots)), 2**32 - 1), np.uint32)
            _index(self._slots, self._number_mask, self.links.user, self.links.item, self.end)

    def spare(self, events: int) -> Numbered:
        """Room for events to wait in, just where their links will go, so that they take no memory of their own.

        Until the last is added, add no other events, and add these in order. Adding them overwrites them.
        """
        self.reserve(events)
        user, item, time_ns, *_ = self.links
        return Numbered(user, item, time_ns).take(slice(self.end, self.end + events))

    def add(self, events: Numbered, users: int) -> Added:
        """Fold in one tick's events. Their user numbers are below `users`."""
        self.reserve(len(events))
        self.links = links = self.links._replace(latest=grown(self.links.latest, users))
        moved, scratch = np.empty((len(events), 2), np.int64), np.empty((2, _BLOCK), np.uint64)
        columns = frozen(events.user, np.uint32), frozen(events.item, np.uint32), frozen(events.time_ns, np.int64)
        first = self.end
        self.end, moves = _add(self._slots, self._number_mask, links, first, *columns, scratch, moved)
        link, from_ns = moved[:moves].T
        if len(link):
            link, first_move = np.unique(link, return_index=True)
            from_ns = from_ns[first_move]
        return Added(slice(first, self.end), link.copy(), from_ns)

    def rows(self, links: Array | slice) -> Numbered:
        """These links as they stand now."""
        return Numbered(self.links.user[links], self.links.item[links], self.links.time_ns[links].copy())

    def of_users(self, users: Array, first_link: int = 1) -> Array:
        """The numbers of these users' links, from `first_link` on."""
        chains = self.links.latest[users], self.links.previous, first_link
        found = np.empty(_follow(*chains, np.empty(0, np.int64)), np.int64)
        _follow(*chains, found)
        return found

    @property
    def _number_mask(self) -> np.uint64:
        return np.uint64((1 << len(self._slots).bit_length()) - 1)


@inline
def _pair_hash(user: int, item: int) -> np.uint64:
    value = (np.uint64(item) << np.uint64(32) | np.uint64(user)) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ value >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)


# Indexes are unsigned below, as numba checks a signed one for a negative value at every use.


@inline
def _home(slots: Array, hashed: np.uint64) -> np.uint64:
    return (hashed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)


@inline
def _after(slots: Array, slot: np.uint64) -> np.uint64:
    return slot + np.uint64(1) if slot < np.uint64(len(slots) - 1) else np.uint64(0)


@inline
def _next_tagged(slots: Array, slot: np.uint64, hashed: np.uint64, number_mask: np.uint64) -> np.uint64:
    """From `slot` on, the first that is empty or shares this hash's tag."""
    while slots[slot] and np.uint32(slots[slot] ^ hashed) > number_mask:
        slot = _after(slots, slot)
    return slot


@leaf
def _add(
    slots: Array,
    number_mask: np.uint64,
    links: Links,
    first_of_tick: int,
    users: Array,
    items: Array,
    times_ns: Array,
    scratch: Array,
    moved: Array,
) -> tuple[int, int]:
    """Three passes over each block: two that fetch slots and likely repeats, and one that finds them in the cache."""
    link_user, link_item, link_time_ns, previous, latest = links
    hashes, nearest = scratch[0], scratch[1]
    end, moves = first_of_tick, 0
    for first in range(0, len(users), _BLOCK):
        block = slice(first, first + _BLOCK)
        user, item, time_ns = users[block], items[block], times_ns[block]
        for i in range(len(user)):
            hashes[i] = _pair_hash(user[i], item[i])
            prefetch(slots, _home(slots, hashes[i]))
        for i in range(len(user)):
            nearest[i] = _next_tagged(slots, _home(slots, hashes[i]), hashes[i], number_mask)
            link = slots[nearest[i]] & number_mask
            prefetch(link_user, link)
            prefetch(link_item, link)
            prefetch(link_time_ns, link)
            prefetch(latest, user[i])
        for i in range(len(user)):
            slot = nearest[i]
            link = slots[slot] & number_mask
            while link and not (link_user[link] == user[i] and link_item[link] == item[i]):
                slot = _next_tagged(slots, _after(slots, slot), hashes[i], number_mask)
                link = slots[slot] & number_mask
            if not link:
                link, end = np.uint64(end), end + 1
                slots[slot] = hashes[i] & ~number_mask | link
                link_user[link], link_item[link], link_time_ns[link] = user[i], item[i], time_ns[i]
                previous[link], latest[user[i]] = latest[user[i]], link
            elif time_ns[i] < link_time_ns[link]:
                if link < np.uint64(first_of_tick):
                    moved[moves, 0], moved[moves, 1] = link, link_time_ns[link]
                    moves += 1
                link_time_ns[link] = time_ns[i]
    return end, moves


@leaf
def _index(slots: Array, number_mask: np.uint64, user: Array, item: Array, end: int) -> None:
    for link in range(1, end):
        if link + _AHEAD < end:
            prefetch(slots, _home(slots, _pair_hash(user[link + _AHEAD], item[link + _AHEAD])))
        hashed = _pair_hash(user[link], item[link])
        slot = _home(slots, hashed)
        while slots[slot]:
            slot = _after(slots, slot)
        slots[slot] = hashed & ~number_mask | np.uint64(link)


@leaf
def _follow(heads: Array, previous: Array, first_link: int, found: Array) -> int:
    """Counts the links on these chains, and lists as many as `found` has room for."""
    count = 0
    for link in heads:
        while link >= first_link:
            if count < len(found):
                found[count] = link
            count += 1
            link = previous[link]
    return count
