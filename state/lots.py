"""The lots of many links at once, which order those that share a timestamp."""

import numpy as np

from .arrays import Array, frozen
from .kernel import leaf, prefetch
from .names import Names, Store, lot

_AHEAD = 8  # ids that are on their way to the cache


def lots(users: Names, user: Array, items: Names, item: Array) -> Array:
    drawn = np.empty(len(user), np.uint64)
    _draw_lots(users.store, frozen(user, np.uint32), items.store, frozen(item, np.uint32), drawn)
    return drawn


@leaf
def _draw_lots(users: Store, user: Array, items: Store, item: Array, drawn: Array) -> None:
    for row in range(len(drawn)):
        if row + 2 * _AHEAD < len(drawn):
            prefetch(items.places, item[row + 2 * _AHEAD])
            prefetch(items.words, items.places[item[row + _AHEAD]] + 2)
            prefetch(users.places, user[row + 2 * _AHEAD])
            prefetch(users.words, users.places[user[row + _AHEAD]] + 1)
        drawn[row] = lot(users, user[row], items, item[row])
