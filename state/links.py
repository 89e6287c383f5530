"""Every distinct (user, item) pair at its earliest time, and the table that recognises a repeat."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .arrays import Array, frozen, grown
from .errors import FirstlightError
from .events import Numbered
from .kernel import inline, leaf, prefetch

MOST_LINKS = 2**31 - 2
_AHEAD = 24  # how many events ahead of the work their slot is fetched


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
        end = min(self.end + more, MOST_LINKS + 1)
        *columns, latest = self.links
        self.links = Links._make([*(grown(column, end) for column in columns), latest])
        if 3 * end > 2 * len(self._slots):
            self._slots = np.zeros(min(max(2 * end, 2 * len(self._slots)), 2**32 - 1), np.uint32)
            _index(self._slots, self._number_mask, self.links.user, self.links.item, self.end)

    def add(self, batches: Iterable[Numbered], users: int) -> Added:
        """Fold in one tick's events. Their user numbers are below `users`."""
        first = self.end
        self.links = self.links._replace(latest=grown(self.links.latest, users))
        moves = [np.empty((0, 2), np.int64)]
        for batch in batches:
            if len(self) + len(batch) > MOST_LINKS:
                raise FirstlightError(f"a worker holds at most {MOST_LINKS:,} links; raise --workers")
            self.reserve(len(batch))
            moved = np.empty((len(batch), 2), np.int64)
            columns = frozen(batch.user, np.uint32), frozen(batch.item, np.uint32), frozen(batch.time_ns, np.int64)
            self.end, count = _add(self._slots, self._number_mask, *self.links, first, self.end, *columns, moved)
            if count:
                moves.append(moved[:count])
        link, from_ns = np.concatenate(moves).T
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
    def _number_mask(self) -> int:
        return (1 << len(self._slots).bit_length()) - 1


@inline
def _pair_hash(user: int, item: int) -> np.uint64:
    value = (np.uint64(item) << np.uint64(32) | np.uint64(user)) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ value >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)


@inline
def _home(slots: Array, hashed: np.uint64) -> np.int64:
    return np.int64((hashed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))


@inline
def _tag(hashed: np.uint64, number_mask: int) -> np.int64:
    return np.int64(np.uint32(hashed)) & ~number_mask


@leaf
def _add(
    slots: Array,
    number_mask: int,
    link_user: Array,
    link_item: Array,
    link_time_ns: Array,
    previous: Array,
    latest: Array,
    first_of_tick: int,
    end: int,
    users: Array,
    items: Array,
    times_ns: Array,
    moved: Array,
) -> tuple[int, int]:
    moves = 0
    for row in range(len(users)):
        if row + _AHEAD < len(users):
            prefetch(slots, _home(slots, _pair_hash(users[row + _AHEAD], items[row + _AHEAD])))
            prefetch(latest, users[row + _AHEAD])
        user, item, time_ns = users[row], items[row], times_ns[row]
        hashed = _pair_hash(user, item)
        slot, tag = _home(slots, hashed), _tag(hashed, number_mask)
        while slots[slot]:
            link = slots[slot] ^ tag
            if link <= number_mask and link_user[link] == user and link_item[link] == item:
                if time_ns < link_time_ns[link]:
                    if link < first_of_tick:
                        moved[moves, 0], moved[moves, 1] = link, link_time_ns[link]
                        moves += 1
                    link_time_ns[link] = time_ns
                break
            slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
        else:
            slots[slot] = tag | end
            link_user[end], link_item[end], link_time_ns[end] = user, item, time_ns
            previous[end], latest[user] = latest[user], end
            end += 1
    return end, moves


@leaf
def _index(slots: Array, number_mask: int, user: Array, item: Array, end: int) -> None:
    for link in range(1, end):
        if link + _AHEAD < end:
            prefetch(slots, _home(slots, _pair_hash(user[link + _AHEAD], item[link + _AHEAD])))
        hashed = _pair_hash(user[link], item[link])
        slot = _home(slots, hashed)
        while slots[slot]:
            slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
        slots[slot] = _tag(hashed, number_mask) | link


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
