"""The tie-break hash, which orders links that share a timestamp by their ids alone and favours nobody."""

from typing import NamedTuple

import numpy as np

from ..links.events import Numbered
from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf, prefetch
from .interner import Interner, Store, text_span

_AHEAD = 8  # ids that are on their way to the cache


class Ids(NamedTuple):
    """The texts behind the numbers of users and items, for kernels."""

    users: Store
    items: Store


def tie_hashes(users: Interner, user: Array, items: Interner, item: Array) -> Array:
    hashes = np.empty(len(user), np.uint64)
    _hash_pairs(Ids(users.store, items.store), frozen(user, np.uint32), frozen(item, np.uint32), hashes)
    return hashes


def id_hashes(names: Interner, numbers: Array) -> Array:
    """A fixed hash of each id, which does not depend on its number."""
    return tie_hashes(names, numbers, names, numbers)


def in_order(links: Numbered, users: Interner, items: Interner) -> Numbered:
    """By time, and by tie-break hash where times are equal."""
    return ties_by_hash(links.by_time(), users, items)


def ties_by_hash(links: Numbered, users: Interner, items: Interner) -> Numbered:
    """Takes links in time order, and puts those that share a time in the order of their tie-break hashes."""
    repeats = links.time_ns[:-1] == links.time_ns[1:]
    if not repeats.any():
        return links
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    order, rows = np.arange(len(links)), tied.copy()
    _sort_each_time(links.time_ns[tied], tie_hashes(users, links.user[tied], items, links.item[tied]), rows)
    order[tied] = rows
    return links.take(order)


@inline
def tie_hash(ids: Ids, user: int, item: int) -> np.uint64:
    """Results depend on it, so it must never change."""
    return _mix(_fnv1a(ids.users, user) ^ _mix(_fnv1a(ids.items, item)))


@inline
def sort_by_hash(hashes: Array, rows: Array) -> None:
    """A Shell sort of both, in place. Most ties are of two links, but one may be of millions."""
    gap = len(rows)
    while gap > 1:
        gap = gap * 4 // 11 | 1
        for unsorted in range(gap, len(rows)):
            place, own_hash, own_row = unsorted, hashes[unsorted], rows[unsorted]
            while place >= gap and hashes[place - gap] > own_hash:
                hashes[place], rows[place] = hashes[place - gap], rows[place - gap]
                place -= gap
            hashes[place], rows[place] = own_hash, own_row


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
def _hash_pairs(ids: Ids, user: Array, item: Array, hashes: Array) -> None:
    users, items = ids
    for row in range(len(hashes)):
        if row + 2 * _AHEAD < len(hashes):
            prefetch(items.places, item[row + 2 * _AHEAD])
            prefetch(items.words, items.places[item[row + _AHEAD]] + 2)
            prefetch(users.places, user[row + 2 * _AHEAD])
            prefetch(users.words, users.places[user[row + _AHEAD]] + 1)
        hashes[row] = tie_hash(ids, user[row], item[row])


@leaf
def _sort_each_time(times_ns: Array, hashes: Array, rows: Array) -> None:
    start = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or times_ns[end] != times_ns[start]:
            sort_by_hash(hashes[start:end], rows[start:end])
            start = end
