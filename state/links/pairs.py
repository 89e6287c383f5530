"""The columns of the link store, and the table that finds the entry of a user and an item."""

from typing import NamedTuple

import numpy as np

from ..ids.interner import MISSING
from ..native.arrays import Array
from ..native.kernel import inline, leaf, prefetch
from ..native.probing import home, insert, search

_AHEAD = 16  # events between the fetch of some memory and its use
RING = 2 * _AHEAD


class Pairs(NamedTuple):
    """Columns by entry, one for each pair of a user and an item. Entry 0 is unused, so that 0 can mean none."""

    user: Array
    item: Array
    """These two are `MISSING` in a deleted entry."""
    time_ns: Array
    unlinked: Array
    """Not 0 if the pair has no link: it was withdrawn, rated too low, or deleted."""


class RepeatedEvents(NamedTuple):
    """The events whose pair already had an entry."""

    row: Array
    entry: Array
    time_ns: Array


@inline
def _pair_hash(user: int, item: int) -> np.uint64:
    value = (np.uint64(item) << np.uint64(32) | np.uint64(user)) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ value >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)


def entry_mask(slots: Array) -> np.uint64:
    return np.uint64((1 << len(slots).bit_length()) - 1)


@leaf
def find_or_add(
    slots: Array,
    mask: np.uint64,
    pairs: Pairs,
    events: tuple[Array, Array, Array],
    new_entries: Array,
    nearest: Array,
    repeats: RepeatedEvents,
) -> int:
    """Gives the events of new pairs the `new_entries` in turn, and lists the others. Returns how many were new.

    Three events are under way at each turn: one's slots are fetched, one's likely repeat, and one is decided.
    """
    (pair_user, pair_item, pair_time_ns, _), (users, items, times_ns) = pairs, events
    added, ring = np.uint64(0), np.uint64(RING)
    for turn in range(len(users) + 2 * _AHEAD):
        if turn < len(users):
            prefetch(slots, home(slots, _pair_hash(users[turn], items[turn])))
        if _AHEAD <= turn < len(users) + _AHEAD:
            row = np.uint64(turn - _AHEAD)
            hashed = _pair_hash(users[row], items[row])
            nearest[row % ring] = search(slots, home(slots, hashed), hashed, mask)
            entry = slots[nearest[row % ring]] & mask
            prefetch(pair_user, entry)
            prefetch(pair_item, entry)
        if turn >= 2 * _AHEAD:
            row = np.uint64(turn - 2 * _AHEAD)
            user, item, time_ns, slot = users[row], items[row], times_ns[row], nearest[row % ring]
            hashed, entry = _pair_hash(user, item), slots[slot] & mask
            while min(entry, np.uint64(pair_user[entry] ^ user | pair_item[entry] ^ item)):  # another pair's
                slot = search(slots, slot + np.uint64(1), hashed, mask)
                entry = slots[slot] & mask
            # Both outcomes are written, one of them where it does no harm: repeats are too irregular for a branch.
            is_new, repeat = np.uint64(entry == 0), row - added
            new = is_new * np.uint64(new_entries[added])
            pair_user[new], pair_item[new], pair_time_ns[new] = user, item, time_ns
            repeats.row[repeat], repeats.entry[repeat], repeats.time_ns[repeat] = row, entry, time_ns
            slots[slot] = hashed & ~mask | entry + new
            added += is_new
    return int(added)


@leaf
def find(slots: Array, mask: np.uint64, pair_user: Array, pair_item: Array, user: int, item: int) -> int:
    """One pair's entry, or 0."""
    hashed = _pair_hash(user, item)
    slot = search(slots, home(slots, hashed), hashed, mask)
    entry = slots[slot] & mask
    while entry and (pair_user[entry] != user or pair_item[entry] != item):
        slot = search(slots, slot + np.uint64(1), hashed, mask)
        entry = slots[slot] & mask
    return int(entry)


@leaf
def index(slots: Array, mask: np.uint64, pairs: Pairs, entries: Array) -> None:
    user, item = pairs.user, pairs.item
    for row, entry in enumerate(entries):
        if row + _AHEAD < len(entries):
            coming = entries[row + _AHEAD]
            prefetch(slots, home(slots, _pair_hash(user[coming], item[coming])))
        if entry and user[entry] != MISSING:
            insert(slots, _pair_hash(user[entry], item[entry]), mask, np.uint64(entry))
