"""Sums and comparisons of signed change records."""

import numpy as np

from ..ids.interner import Interner
from ..ids.tie_break import in_order
from ..native.arrays import Array
from .events import Changes, Numbered, pair_keys


def netted(removed: Numbered, added: Numbered) -> Changes:
    """The joined halves of consecutive records, less the links that cancel out. Each half keeps its order."""
    rows = np.flatnonzero(rows_in(removed, added) >= 0)
    if not len(rows):
        return Changes(removed, added)
    both = Numbered.join([removed, added.take(rows)])
    columns = [both.user, both.item, both.time_ns, both.ratings().view(np.uint32)]
    order = np.lexsort(columns)
    starts = np.flatnonzero(np.append(True, np.any([np.diff(column[order]) != 0 for column in columns], axis=0)))
    sums = np.add.reduceat(np.where(order < len(removed), -1, 1), starts)
    # The sort is stable, so among equal links the removals come first and the additions last.
    still_removed, still_added = order[starts[sums < 0]], order[np.append(starts[1:], len(order))[sums > 0] - 1]
    kept = np.ones(len(added), np.bool_)
    kept[rows] = False
    kept[rows[still_added - len(removed)]] = True
    return Changes(removed.take(np.sort(still_removed)), added.take(kept))


def ordered(changes: Changes, users: Interner, items: Interner) -> Changes:
    """With each half by time and then by tie-break hash."""
    return Changes(in_order(changes.removed, users, items), in_order(changes.added, users, items))


def rows_in(links: Numbered, wanted: Numbered) -> Array:
    """For each of `wanted`, a row of `links` with the same user and item, or -1."""
    if not len(links) or not len(wanted):
        return np.full(len(wanted), -1, np.int32)
    pairs, wanted_pairs = pair_keys(links.user, links.item), pair_keys(wanted.user, wanted.item)
    order = np.argsort(pairs)
    rows = order[np.searchsorted(pairs[order], wanted_pairs).clip(max=len(links) - 1)]
    return np.where(pairs[rows] == wanted_pairs, rows, -1)
