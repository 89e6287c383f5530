"""Lots, which order the links that share a timestamp by their ids alone and favour nobody."""

from typing import NamedTuple

import numpy as np

from ..links.events import Numbered
from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf, prefetch
from .interner import Names, Store, text_span

_AHEAD = 8  # ids that are on their way to the cache


class Ids(NamedTuple):
    """The texts behind the numbers of users and items, for kernels."""

    users: Store
    items: Store


def lots(users: Names, user: Array, items: Names, item: Array) -> Array:
    drawn = np.empty(len(user), np.uint64)
    _draw_lots(Ids(users.store, items.store), frozen(user, np.uint32), frozen(item, np.uint32), drawn)
    return drawn


def own_lots(names: Names, numbers: Array) -> Array:
    """A fixed hash of each id, which does not depend on its number."""
    return lots(names, numbers, names, numbers)


def ties_by_lot(links: Numbered, users: Names, items: Names) -> Numbered:
    """Takes links in time order, and puts those that share a time in the order of their lots."""
    repeats = links.time_ns[:-1] == links.time_ns[1:]
    if not repeats.any():
        return links
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    order, rows = np.arange(len(links)), tied.copy()
    _sort_each_time(links.time_ns[tied], lots(users, links.user[tied], items, links.item[tied]), rows)
    order[tied] = rows
    return Numbered(links.user[order], links.item[order], links.time_ns)


@inline
def lot(ids: Ids, user: int, item: int) -> np.uint64:
    """Results depend on it, so it must never change."""
    return _mix(_fnv1a(ids.users, user) ^ _mix(_fnv1a(ids.items, item)))


@inline
def sort_by_lot(drawn: Array, rows: Array) -> None:
    """A Shell sort of both, in place. Most ties are of two links, but one may be of millions."""
    gap = len(rows)
    while gap > 1:
        gap = gap * 4 // 11 | 1
        for unsorted in range(gap, len(rows)):
            place, own_lot, own_row = unsorted, drawn[unsorted], rows[unsorted]
            while place >= gap and drawn[place - gap] > own_lot:
                drawn[place], rows[place] = drawn[place - gap], rows[place - gap]
                place -= gap
            drawn[place], rows[place] = own_lot, own_row


@inline
def _mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@inline
def _fnv1a(store: Store, number: int) -> np.uint64:
    first_word, length = text_span(store, number)
    value = np.uint64(0xCBF29CE484222325)
    for byte in range(length):
        word = store.words[first_word + (byte >> 3)]
        value = (value ^ (word >> np.uint64(8 * (byte & 7)) & np.uint64(0xFF))) * np.uint64(0x100000001B3)
    return value


@leaf
def _draw_lots(ids: Ids, user: Array, item: Array, drawn: Array) -> None:
    users, items = ids
    for row in range(len(drawn)):
        if row + 2 * _AHEAD < len(drawn):
            prefetch(items.places, item[row + 2 * _AHEAD])
            prefetch(items.words, items.places[item[row + _AHEAD]] + 2)
            prefetch(users.places, user[row + 2 * _AHEAD])
            prefetch(users.words, users.places[user[row + _AHEAD]] + 1)
        drawn[row] = lot(ids, user[row], item[row])


@leaf
def _sort_each_time(times_ns: Array, drawn: Array, rows: Array) -> None:
    start = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or times_ns[end] != times_ns[start]:
            sort_by_lot(drawn[start:end], rows[start:end])
            start = end
