"""Owns the records of a sweep through a log."""

import numpy as np

from ..links import pairs
from ..links.events import Numbered
from ..native.arrays import Array, frozen
from ..native.probing import empty_table
from . import steps
from .layout import ITEM, LINK, PAIR, PROGRESS, USER, Counts, Records, Rules, SortedLog

_BLOCK = 1 << 18


class Sweep:
    """Gives the counts that the engine would have after any beginning of a log, in one pass over it.

    `events` are by time and then by tie-break hash, and their numbers are below `users` and `items`.
    """

    def __init__(self, events: Numbered, users: int, items: int, rules: Rules, min_rating: float | None) -> None:
        removed = events.removals()
        liked = ~removed if min_rating is None else ~removed & (events.ratings() >= np.float32(min_rating))
        self._rules = rules
        self._log = SortedLog(*events.frozen(), _pair_numbers(events), liked, frozen(removed, np.bool_))
        self._records = Records(
            progress=np.zeros(1, PROGRESS),
            users=np.zeros(users, USER),
            items=np.zeros(items, ITEM),
            links=np.zeros(len(events) + 1, LINK),
            pairs=np.zeros(len(events) + 1, PAIR),
            by_degree=np.arange(items, dtype=np.uint32),
            above=np.zeros(users + 1, np.int64),
        )
        self._records.items["rank"] = self._records.by_degree

    def before(self, rows: Numbered) -> Counts:
        """For each row, from the events strictly before its time. Times must never fall."""
        found = Counts.zeros(len(rows), self._rules.early_count)
        steps.count(self._records, self._log, self._rules, *rows.frozen(), found)
        return found


def _pair_numbers(events: Numbered) -> Array:
    """For each event a number from 1, which it shares with the other events of its user and item."""
    numbers, slots = np.empty(len(events), np.uint32), empty_table(len(events) * 3 // 2 + 64, np.uint32)
    known = pairs.Pairs(*(np.zeros(len(events) + 1, dtype) for dtype in (np.uint32, np.uint32, np.int64, np.uint8)))
    repeated = pairs.RepeatedEvents(*(np.empty(_BLOCK, dtype) for dtype in (np.uint32, np.uint32, np.int64)))
    ring, end = np.empty(pairs.RING, np.uint64), 1
    for start in range(0, len(events), _BLOCK):
        block, own = events.take(slice(start, start + _BLOCK)), numbers[start : start + _BLOCK]
        new = np.arange(end, end + len(block), dtype=np.uint32)
        added = pairs.find_or_add(slots, pairs.entry_mask(slots), known, block.frozen(), new, ring, repeated)
        rows, is_new = repeated.row[: len(block) - added], np.ones(len(block), np.bool_)
        is_new[rows] = False
        own[is_new], own[rows] = new[:added], repeated.entry[: len(rows)]
        end += added
    return numbers
