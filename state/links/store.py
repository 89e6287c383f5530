"""Every distinct (user, item) pair at its earliest time, and the table that recognises a repeat."""

from typing import NamedTuple

import numpy as np

from ..errors import FirstlightError
from ..native.arrays import Array, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.probing import empty_table, home, insert, search
from .events import EARLIEST_NS, Numbered

MOST_LINKS = 2_000_000_000
_AHEAD = 16  # events between the fetch of some memory and its use
_RING = np.uint64(2 * _AHEAD)


class Links(NamedTuple):
    """Columns by link number. Link 0 is unused, so that 0 can mean none."""

    user: Array
    item: Array
    time_ns: Array


class Added(NamedTuple):
    """What a tick did to the log."""

    new: slice
    moved: Array
    """Links of earlier ticks that now have an earlier time."""
    moved_from_ns: Array


class LinkLog:
    def __init__(self) -> None:
        self.links = Links(np.zeros(1, np.uint32), np.zeros(1, np.uint32), np.array([EARLIEST_NS]))
        self.end = 1
        """The number that the next link gets."""
        self._slots = empty_table(1024, np.uint32)  # of link numbers

    def __len__(self) -> int:
        return self.end - 1

    def reserve(self, more: int) -> None:
        """Make room for `more` links at once."""
        end = self.end + more
        if end > MOST_LINKS:
            raise FirstlightError(f"a worker holds at most {MOST_LINKS:,} links; raise --workers")
        self.links = Links._make(grown(column, end) for column in self.links)
        if 3 * end > 2 * len(self._slots):
            self._slots = empty_table(min(max(8 * end // 5, 2 * len(self._slots)), 2**32 - 64), np.uint32)
            _index(self._slots, self._number_mask, self.links.user, self.links.item, self.end)

    def spare(self, events: int) -> Numbered:
        """Room for events to wait in, just where their links will go, so that they take no memory of their own.

        Until the last is added, add no other events, and add these in order. Adding them overwrites them.
        """
        self.reserve(events)
        return Numbered(*self.links).take(slice(self.end, self.end + events))

    def add(self, events: Numbered) -> Added:
        """Fold in one tick's events."""
        self.reserve(len(events))
        moved, scratch = np.empty((len(events), 2), np.int64), np.empty(_RING, np.uint64)
        columns = frozen(events.user, np.uint32), frozen(events.item, np.uint32), frozen(events.time_ns, np.int64)
        first = self.end
        end, moves = _add(self._slots, self._number_mask, self.links, first, *columns, scratch, moved)
        self.end = int(end)
        link, from_ns = moved[:moves].T
        if len(link):
            link, first_move = np.unique(link, return_index=True)
            from_ns = from_ns[first_move]
        return Added(slice(first, self.end), link.copy(), from_ns)

    def rows(self, links: Array | slice) -> Numbered:
        """These links as they stand now."""
        return Numbered(self.links.user[links], self.links.item[links], self.links.time_ns[links].copy())

    @property
    def _number_mask(self) -> np.uint64:
        return np.uint64((1 << len(self._slots).bit_length()) - 1)


@inline
def _pair_hash(user: int, item: int) -> np.uint64:
    value = (np.uint64(item) << np.uint64(32) | np.uint64(user)) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ value >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)


@leaf
def _add(
    slots: Array,
    number_mask: np.uint64,
    links: Links,
    first_of_tick: int,
    users: Array,
    items: Array,
    times_ns: Array,
    nearest: Array,
    moved: Array,
) -> tuple[np.uint64, int]:
    """Three events are under way at each turn: one's slots are fetched, one's likely repeat, and one is decided."""
    link_user, link_item, link_time_ns = links
    end, moves = np.uint64(first_of_tick), 0
    for turn in range(len(users) + 2 * _AHEAD):
        if turn < len(users):
            prefetch(slots, home(slots, _pair_hash(users[turn], items[turn])))

        if _AHEAD <= turn < len(users) + _AHEAD:
            row = np.uint64(turn - _AHEAD)
            hashed = _pair_hash(users[row], items[row])
            nearest[row % _RING] = search(slots, home(slots, hashed), hashed, number_mask)
            link = slots[nearest[row % _RING]] & number_mask
            prefetch(link_user, link)
            prefetch(link_item, link)
            prefetch(link_time_ns, link)

        if turn >= 2 * _AHEAD:
            row = np.uint64(turn - 2 * _AHEAD)
            user, item, time_ns, slot = users[row], items[row], times_ns[row], nearest[row % _RING]
            hashed, link = _pair_hash(user, item), slots[slot] & number_mask
            while min(link, np.uint64(link_user[link] ^ user | link_item[link] ^ item)):  # another pair's link
                slot = search(slots, slot + np.uint64(1), hashed, number_mask)
                link = slots[slot] & number_mask
            if time_ns < link_time_ns[link]:  # never so for link 0
                if link < np.uint64(first_of_tick):
                    moved[moves, 0], moved[moves, 1] = link, link_time_ns[link]
                    moves += 1
                link_time_ns[link] = time_ns
            # Written whether or not it is new, and kept only if it is: repeats come too irregularly for a branch.
            is_new = np.uint64(link == 0)
            link_user[end], link_item[end], link_time_ns[end] = user, item, time_ns
            slots[slot] = hashed & ~number_mask | link + is_new * end
            end += is_new
    return end, moves


@leaf
def _index(slots: Array, number_mask: np.uint64, user: Array, item: Array, end: int) -> None:
    for link in range(1, end):
        if link + _AHEAD < end:
            prefetch(slots, home(slots, _pair_hash(user[link + _AHEAD], item[link + _AHEAD])))
        insert(slots, _pair_hash(user[link], item[link]), number_mask, np.uint64(link))
